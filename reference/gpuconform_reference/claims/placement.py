"""Choosing one node for a set of claims, and the order in which the set is written there."""

from collections import Counter
from collections.abc import Callable, Sequence

from gpuconform_reference.claims import health
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.model import Claim, Node, Phase, Pool, Waiting


def is_on(claim: Claim, node: str) -> bool:
    return claim.held and claim.node == node


def has_room(draft: Draft, claims: Sequence[Claim], node: Node) -> bool:
    classes = [draft.classes.get(claim.class_name) for claim in claims]
    if not all(gpu_class and health.is_usable(draft, node, gpu_class) for gpu_class in classes):
        return False
    needed = Counter[Pool]()
    for claim in claims:
        if not is_on(claim, node.name):
            needed[draft.pool(claim, node.name)] += claim.count
    return all(units <= draft.free(pool) for pool, units in needed.items())


def is_rejected(claims: Sequence[Claim], node: Node) -> bool:
    return any(rejection.node == node.name for claim in claims for rejection in claim.rejections)


def choose(draft: Draft, claims: Sequence[Claim], allows: Callable[[Node], bool] = lambda _: True) -> str | None:
    """Of the nodes that fit: the one that holds most of the set already, then the fullest, then the first by name."""
    candidates = [node for node in draft.nodes.values() if allows(node) and not is_rejected(claims, node)]
    fitting = [node for node in candidates if has_room(draft, claims, node)]
    return min(fitting, key=lambda node: _preference(draft, claims, node)).name if fitting else None


def _preference(draft: Draft, claims: Sequence[Claim], node: Node) -> tuple[int, int, str]:
    already_here = sum(claim.count for claim in claims if is_on(claim, node.name))
    free = sum(draft.free(pool) for pool in {draft.pool(claim, node.name) for claim in claims})
    return -already_here, free, node.name


def gather(draft: Draft, claims: Sequence[Claim], node: str) -> None:
    """Write a set onto a node so that, wherever the writes stop, the next pass still sees a reason to finish.

    `Lost` members go last, and those that must leave just before them. A reason can also pass by itself: the first
    claim to leave a short node ends the shortfall. So in a move, each claim but the last arrives `Waiting`.
    """
    movers = sorted((claim for claim in claims if not is_on(claim, node)), key=lambda claim: _write_order(draft, claim))
    for claim in movers:
        waiting = Waiting.CAPACITY if movers[-1].held and claim is not movers[-1] else ""
        phase = claim.phase if claim.held else Phase.BOUND
        draft.update(claim, phase=phase, node=node, bound_at=draft.now, waiting=waiting)
    wait(draft, claims, "")


def _write_order(draft: Draft, claim: Claim) -> tuple[bool, bool]:
    return claim.lost, claim.held and health.node_state(draft, claim).must_leave


def wait(draft: Draft, claims: Sequence[Claim], reason: str) -> None:
    """Say why claims wait. An empty reason says that they do not."""
    for claim in claims:
        draft.update(claim, phase=draft.claims[claim.key].phase or Phase.PENDING, waiting=reason)


def class_obstacle(draft: Draft, claim: Claim) -> Waiting | None:
    gpu_class = draft.classes.get(claim.class_name)
    if gpu_class is None:
        return Waiting.CLASS_NOT_FOUND
    return Waiting.CLASS_DELETED if gpu_class.deleting and not claim.placed else None
