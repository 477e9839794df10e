"""Whether a node can serve a class, and whether a claim that it holds has to leave."""

from collections.abc import Iterable
from enum import Enum, auto

from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.model import Claim, GpuClass, Node, Pool


class NodeState(Enum):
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
        return self in (NodeState.GONE, NodeState.EXCESS, NodeState.UNSERVED)


def is_down(draft: Draft, node: Node) -> bool:
    return not node.ready and draft.has_passed(node.ready_changed + draft.graces.lost)


def is_short(draft: Draft, pool: Pool) -> bool:
    return draft.allocatable(pool) < draft.held[pool] and draft.has_lasted(pool, draft.graces.lost)


def is_contested(draft: Draft, node: Node, gpu_class: GpuClass) -> bool:
    return any(
        other is not gpu_class and other.resource == gpu_class.resource and other.selects(node)
        for other in draft.classes.values()
    )


def serves(draft: Draft, node: Node, gpu_class: GpuClass) -> bool:
    return gpu_class.selects(node) and not is_contested(draft, node, gpu_class)


def is_usable(draft: Draft, node: Node, gpu_class: GpuClass) -> bool:
    return (
        node.ready
        and not node.cordoned
        and serves(draft, node, gpu_class)
        and gpu_class.tolerates(node)
        and not is_short(draft, (node.name, gpu_class.resource))
    )


def node_state(draft: Draft, claim: Claim) -> NodeState:
    """The first rule that matches a held claim."""
    node, gpu_class = draft.nodes.get(claim.node), draft.classes.get(claim.class_name)
    if node is None or is_down(draft, node):
        return NodeState.GONE
    if gpu_class is None:
        return NodeState.UNSERVED
    if is_short(draft, draft.pool(claim)):
        return NodeState.EXCESS if claim in _excess(draft, draft.pool(claim)) else NodeState.TROUBLED
    if not serves(draft, node, gpu_class):
        return NodeState.UNSERVED
    if not node.ready or not gpu_class.tolerates(node):
        return NodeState.TROUBLED
    return NodeState.CORDONED if node.cordoned else NodeState.FINE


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
    if any(node_state(draft, claim).must_leave for claim in held):
        return False
    return any(draft.nodes[claim.node].cordoned and draft.classes[claim.class_name].stays for claim in held)
