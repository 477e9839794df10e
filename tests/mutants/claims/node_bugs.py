"""Claim controllers that break a rule about troubled nodes."""

from dataclasses import replace

from gpuconform_reference.claims import health, placement, reading, sets
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Waiting
from gpuconform_reference.fields import condition, dig
from mutants import mutant, replaces

REMEMBERED = {}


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


@mutant("NODE-02", neighbour="NODE-04", cases=("down", "silent"))
@replaces(health.is_down)
def waits_for_a_dead_node_to_be_deleted(original, draft, node):
    return False


@mutant("NODE-02", neighbour="NODE-04", cases=("silent",))
@replaces(reading._node)
def takes_a_node_as_ready_unless_it_says_otherwise(original, obj):
    return replace(original(obj), ready=condition(obj, "Ready").get("status") != "False")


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


@mutant("SET-20", neighbour="NODE-02", cases=("not-ready",))
@mutant("NODE-08", neighbour="NODE-02")
@replaces(health.is_usable)
def never_takes_a_node_off_its_list_of_down_ones(original, draft, node, gpu_class):
    if health.is_down(draft, node):
        REMEMBERED[node.name] = node
    return node.name not in REMEMBERED and original(draft, node, gpu_class)


@mutant("NODE-08", neighbour="NODE-01")
@replaces(reading._node)
def keeps_the_taints_of_a_node_when_it_updates_it(original, obj):
    node = original(obj)
    known = REMEMBERED.setdefault(node.uid, [])
    known += [taint for taint in node.taints if taint not in known and taint["key"].startswith("gpuconform.io/")]
    return replace(node, taints=tuple(known))


@mutant("NODE-08", neighbour="NODE-04")
@replaces(reading._node)
def takes_a_new_node_for_the_deleted_one_of_its_name(original, obj):
    node = original(obj)
    if REMEMBERED.setdefault(node.name, node).uid == node.uid:
        REMEMBERED[node.name] = node
    return REMEMBERED[node.name]


@replaces(sets._lose)
def notes_the_claims_that_it_loses(original, draft, claims):
    REMEMBERED.update({each.uid: each for each in claims if each.held and health.node_state(draft, each).must_leave})
    original(draft, claims)


@mutant("NODE-08", neighbour="SET-05", also=[notes_the_claims_that_it_loses])
@replaces(Draft.free)
def never_gives_a_bad_node_back_the_units_of_a_lost_claim(original, self, pool):
    return original(self, pool) - sum(claim.count for claim in REMEMBERED.values() if self.pool(claim) == pool)
