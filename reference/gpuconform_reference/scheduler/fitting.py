"""Finding a node, and cards on it, for one pod. The first node that fits wins: policy is not the point here."""

from collections.abc import Callable
from typing import NamedTuple

from gpuconform_reference.scheduler import constraints
from gpuconform_reference.scheduler.cards import model as cards
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Host
from gpuconform_reference.scheduler.objects import Pod


class Spot(NamedTuple):
    node: str
    decision: cards.Decision


def barrier(cluster: Cluster, pod: Pod, host: Host) -> str:
    """Why no amount of free room would let the pod onto the node, or nothing."""
    if host.node is None:
        return "the node is gone"
    if pod.ask and cluster.is_locked_by_another(host):
        return "the node is locked"
    return constraints.objection(pod.constraints, host.name, host.node)


def fit(cluster: Cluster, pod: Pod, host: Host, free: Callable[[str], int]) -> Spot | str:
    """A spot on this node, or the reason why there is none."""
    if reason := barrier(cluster, pod, host):
        return reason
    for name, amount in pod.requests.items():
        if amount > free(name):
            return f"too little {name} is free"
    decision = cards.place(pod.ask, host.node.cards, free) if pod.ask and host.node else ()
    return "no healthy card has room" if decision is None else Spot(host.name, decision)


def find(cluster: Cluster, pod: Pod, *, later: bool) -> Spot | None:
    """A spot that is free now or, with `later`, once the terminating pods have gone. A nominated node comes first."""

    def spot_on(host: Host) -> Spot | None:
        spot = fit(cluster, pod, host, host.free_later if later else host.free_now)
        return spot if isinstance(spot, Spot) else None

    nominated = cluster.ledger.hosts.get(cluster.gangs[pod.gang].nominations.get(pod.uid, pod.nominated))
    if nominated and (spot := spot_on(nominated)):
        return spot
    return next(iter(cluster.ledger.search((pod.shape, later), spot_on)), None)
