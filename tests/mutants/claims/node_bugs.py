"""Claim controllers that break a rule about troubled nodes."""

from dataclasses import replace

from gpuconform_reference.claims import health, placement, reading, sets
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Waiting
from gpuconform_reference.fields import dig
from mutants import mutant, replaces


def is_pinned_by_stay(draft, claim):
    return draft.nodes[claim.node].cordoned and draft.classes[claim.class_name].stays


@mutant("NODE-01", neighbour="NODE-02", cases=("taint",))
@replaces(health.serves)
def leaves_a_tainted_node(original, draft, node, gpu_class):
    return original(draft, node, gpu_class) and gpu_class.tolerates(node)


@mutant("NODE-01", neighbour="NODE-04", cases=("shortfall",))
@replaces(health.is_short)
def gives_a_shortfall_no_grace(original, draft, pool):
    return draft.allocatable(pool) < draft.held[pool]


@mutant("NODE-01", neighbour="NODE-02", cases=("outage",))
@replaces(health.is_down)
def gives_an_outage_no_grace(original, draft, node):
    return not node.ready


@mutant("NODE-02", neighbour="NODE-04", cases=("unselected",))
@replaces(health.node_state)
def stays_on_a_node_that_is_no_longer_selected(original, draft, claim):
    state, gpu_class = original(draft, claim), draft.classes.get(claim.class_name)
    is_deselected = state is NodeState.UNSERVED and gpu_class and not gpu_class.selects(draft.nodes[claim.node])
    return NodeState.FINE if is_deselected else state


@mutant("NODE-02", neighbour="NODE-04", cases=("down",))
@replaces(health.is_down)
def waits_for_a_dead_node_to_be_deleted(original, draft, node):
    return False


@replaces(health.is_short)
def judges_a_shortfall_once_in_a_pass(original, draft, pool):
    return vars(draft).setdefault("short", {}).setdefault(pool, original(draft, pool))


@mutant("NODE-03", neighbour="NODE-02", also=[judges_a_shortfall_once_in_a_pass])
@replaces(health._excess)
def sheds_every_unattached_claim_of_a_short_node(original, draft, pool):
    return [claim for claim in draft.claims.values() if draft.pool(claim) == pool and not claim.attached_to]


@mutant("NODE-04", neighbour="NODE-02")
@replaces(reading._class)
def treats_move_as_stay(original, names, obj):
    return replace(original(names, obj), stays=dig(obj, "spec", "onCordon") is not None)


@mutant("NODE-05", neighbour="NODE-04")
@replaces(placement.wait)
def loses_a_cordoned_set_that_fits_nowhere(original, draft, claims, reason):
    if reason == Waiting.CORDONED and all(map(sets.is_member, claims)):
        sets._lose(draft, claims)
    else:
        original(draft, claims, reason)


@mutant("NODE-06", neighbour="NODE-04")
@replaces(health.has_stay_pin)
def pins_only_a_set_of_nothing_but_stay_claims(original, draft, claims):
    return original(draft, claims) and all(is_pinned_by_stay(draft, claim) for claim in claims if claim.held)


@mutant("NODE-06", neighbour="NODE-04", cases=("passing_trouble",))
@replaces(health.has_stay_pin)
def drops_the_pin_on_a_tainted_node(original, draft, claims):
    return original(draft, claims) and any(
        health.node_state(draft, claim) is NodeState.CORDONED and is_pinned_by_stay(draft, claim)
        for claim in claims
        if claim.held
    )


@mutant("NODE-07", neighbour="NODE-06")
@replaces(sets._move)
def keeps_the_pin_on_a_down_node(original, draft, claims):
    if all(claim.node in draft.nodes for claim in claims) and any(is_pinned_by_stay(draft, each) for each in claims):
        placement.wait(draft, claims, "")
    else:
        original(draft, claims)
