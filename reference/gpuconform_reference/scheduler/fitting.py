"""Finding a node, and cards or devices on it, for one pod. The first node that fits wins: policy is not the point."""

from collections.abc import Callable
from itertools import chain

from gpuconform_reference import affinity
from gpuconform_reference.scheduler import queues, volumes
from gpuconform_reference.scheduler.cards import model as cards
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.devices import claims
from gpuconform_reference.scheduler.ledger import Placement
from gpuconform_reference.scheduler.objects import Node, Pod


def find(cluster: Cluster, pod: Pod, *, later: bool) -> Placement | None:
    """Room that is free now or, with `later`, once the terminating pods have gone. A nominated node comes first."""
    if queues.obstacle(cluster, pod, later=later):
        return None
    nominated = cluster.ledger.nodes.get(cluster.gangs[pod.gang].memory.nominations.get(pod.uid, pod.nominated))
    for info in chain([nominated] if nominated else [], cluster.ledger.search_order()):
        result = fit(cluster, pod, info.node, info.free_later if later else info.free_now)
        if isinstance(result, Placement):
            return result
    return None


def fit(cluster: Cluster, pod: Pod, node: Node, free: Callable[[str], int]) -> Placement | str:
    """A placement on this node, or the reason why there is none."""
    for name, amount in pod.requests.items():
        if amount > free(name):
            return f"too little {name} is free"
    for name in pod.ports:
        if free(name) < 0:
            return f"the {name} is taken"
    if not affinity.selects(pod.selector, node.labels):
        return "the node selector does not match"
    if not affinity.allows(pod.affinity, node.name, node.labels):
        return "the node affinity does not match"
    if taints := affinity.untolerated(node.taints, pod.tolerations):
        return f"the taint {taints[0]} is not tolerated"
    if pod.within is not None and node.name not in pod.within:
        return "the node is outside the gang's domain"
    if isinstance(choices := volumes.choose(cluster, pod, node), str):
        return choices
    if pod.ask and cluster.is_locked_by_another(node):
        return "the node is locked"
    decision = cards.place(pod.ask, node.cards, free) if pod.ask else ()
    if decision is None:
        return "no healthy card has room"
    allocations = claims.choose(cluster, pod, node) if pod.resource_claims else {}
    return allocations if isinstance(allocations, str) else Placement(node.name, decision, choices, allocations)
