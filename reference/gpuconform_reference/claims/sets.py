"""Claims that no VMI uses: the sets that VMs make of them, and new orders.

The invariant: a set is all `Lost` or all held, and a set that had a `Lost` member is held on one node.
"""

from collections.abc import Sequence

from gpuconform_reference.claims import health, placement
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Claim, Key, Phase, Waiting


def is_member(claim: Claim) -> bool:
    return claim.placed and not claim.attached_to and not claim.deleting and claim.template_of is None


def is_order(claim: Claim) -> bool:
    return not claim.placed and not claim.attached_to and not claim.deleting and claim.template_of is None


def find_sets(draft: Draft) -> list[list[Claim]]:
    """Every set, oldest first. VMs that share a member share a set."""
    members = {key: claim for key, claim in draft.claims.items() if is_member(claim)}
    together = {key: frozenset([key]) for key in members}
    for vm in draft.vms.values():
        named = [(vm.namespace, name) for name in vm.references if isinstance(name, str)]
        merged = frozenset[Key]().union(*(together[key] for key in named if key in members))
        together.update(dict.fromkeys(merged, merged))
    sets: dict[frozenset[Key], list[Claim]] = {}
    for key, claim in members.items():
        sets.setdefault(together[key], []).append(claim)
    return list(sets.values())


def repair_mixed(draft: Draft) -> None:
    for claims in find_sets(draft):
        if any(claim.lost for claim in claims) and any(claim.held for claim in claims):
            _gather_or_lose(draft, claims)


def move_held(draft: Draft) -> None:
    for claims in find_sets(draft):
        if all(claim.held for claim in claims):
            _move(draft, claims)


def rebind_lost(draft: Draft) -> None:
    for claims in find_sets(draft):
        if all(claim.lost for claim in claims):
            _gather_or_lose(draft, claims)


def bind_orders(draft: Draft) -> None:
    for claim in list(filter(is_order, draft.claims.values())):
        obstacle = placement.class_obstacle(draft, claim)
        if not obstacle and (node := placement.choose(draft, [claim])):
            placement.gather(draft, [claim], node)
        else:
            placement.wait(draft, [claim], obstacle or Waiting.CAPACITY)


def _gather_or_lose(draft: Draft, claims: Sequence[Claim]) -> None:
    if node := placement.choose(draft, claims):
        placement.gather(draft, claims, node)
    else:
        _lose(draft, claims)


def _lose(draft: Draft, claims: Sequence[Claim]) -> None:
    for claim in claims:
        draft.update(claim, phase=Phase.LOST, waiting=Waiting.CAPACITY)


def _move(draft: Draft, claims: Sequence[Claim]) -> None:
    states = {health.node_state(draft, claim) for claim in claims}
    if any(state.must_leave for state in states):
        _gather_or_lose(draft, claims)
        return
    reason = "" if health.has_stay_pin(draft, claims) else _wish_to_move(claims, states)
    if reason and (node := placement.choose(draft, claims)):
        placement.gather(draft, claims, node)
    else:
        placement.wait(draft, claims, reason)


def _wish_to_move(claims: Sequence[Claim], states: set[NodeState]) -> str:
    """Why a set that may stay would sooner go, if it would."""
    split = len({claim.node for claim in claims}) > 1
    if split and any(claim.waiting == Waiting.CAPACITY for claim in claims):
        return Waiting.CAPACITY  # the mark that `placement.gather` leaves on a move that it has not finished
    return Waiting.CORDONED if NodeState.CORDONED in states else ""
