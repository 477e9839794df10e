"""How a node stands with a class, and with a claim that it holds."""

from collections.abc import Iterable
from enum import Enum, auto

from gpuconform_reference.claims import matching
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.model import Claim, GpuClass, Node, Pool


class Standing(Enum):
    GONE = auto()
    """The node is deleted, or down for the whole grace."""
    EXCESS = auto()
    """The node has been short for the whole grace, and this claim is one of those that go."""
    UNSERVED = auto()
    """The class no longer has the node to itself."""
    TROUBLED = auto()
    """Something is wrong that moves no claim: a taint, a brief outage, or a shortfall that others make up."""
    CORDONED = auto()
    FINE = auto()

    @property
    def must_leave(self) -> bool:
        return self in (Standing.GONE, Standing.EXCESS, Standing.UNSERVED)


def is_down(draft: Draft, node: Node) -> bool:
    return not node.ready and draft.has_passed(node.ready_changed + draft.graces.lost)


def is_short(draft: Draft, pool: Pool) -> bool:
    return draft.allocatable(pool) < draft.held[pool] and draft.has_lasted(pool, draft.graces.lost)


def is_contested(draft: Draft, node: Node, gpu_class: GpuClass) -> bool:
    return any(
        other is not gpu_class and other.resource == gpu_class.resource and matching.selects(other.selector, node)
        for other in draft.classes.values()
    )


def serves(draft: Draft, node: Node, gpu_class: GpuClass) -> bool:
    return matching.selects(gpu_class.selector, node) and not is_contested(draft, node, gpu_class)


def is_usable(draft: Draft, node: Node, gpu_class: GpuClass) -> bool:
    return (
        node.ready
        and not node.cordoned
        and serves(draft, node, gpu_class)
        and not matching.repels(node, gpu_class)
        and not is_short(draft, (node.name, gpu_class.resource))
    )


def standing(draft: Draft, claim: Claim) -> Standing:
    """The first rule that matches a held claim."""
    node, gpu_class = draft.nodes.get(claim.node), draft.classes.get(claim.class_name)
    if node is None or is_down(draft, node):
        return Standing.GONE
    if gpu_class is None:
        return Standing.UNSERVED
    if is_short(draft, draft.pool(claim)):
        return Standing.EXCESS if claim in _excess(draft, draft.pool(claim)) else Standing.TROUBLED
    if not serves(draft, node, gpu_class):
        return Standing.UNSERVED
    if not node.ready or matching.repels(node, gpu_class):
        return Standing.TROUBLED
    return Standing.CORDONED if node.cordoned else Standing.FINE


def _excess(draft: Draft, pool: Pool) -> list[Claim]:
    """Just enough claims to end a shortfall: unattached ones first, and never a scheduled VMI's."""
    here = [claim for claim in draft.claims.values() if claim.held and draft.pool(claim) == pool]
    idle = [claim for claim in here if not claim.attached_to]
    starting = [claim for claim in here if (vmi := draft.vmi_of(claim)) and vmi.unscheduled]
    leaving = idle + starting
    spare = sum(claim.count for claim in leaving) - (draft.held[pool] - draft.allocatable(pool))
    for claim in starting + sorted(idle, key=lambda claim: claim.deleting):
        if claim.count <= spare:
            leaving.remove(claim)
            spare -= claim.count
    return leaving


def has_stay_pin(draft: Draft, claims: Iterable[Claim]) -> bool:
    """Whether a `Stay` claim on a cordoned node keeps these claims where they are."""
    held = [claim for claim in claims if claim.held]
    if any(standing(draft, claim).must_leave for claim in held):
        return False
    return any(draft.nodes[claim.node].cordoned and draft.classes[claim.class_name].stays for claim in held)
