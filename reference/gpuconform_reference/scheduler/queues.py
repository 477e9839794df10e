"""Queues' shares of the cluster: each resource is divided by weight, and what one does not want goes to the others."""

from collections.abc import Sequence
from fractions import Fraction

from gpuconform_reference.scheduler.cluster import NO_QUEUE, Cluster
from gpuconform_reference.scheduler.gang_dialects import DEFAULT_QUEUE
from gpuconform_reference.scheduler.objects import Pod, Queue


def is_open(cluster: Cluster, name: str) -> bool:
    return (name in cluster.snapshot.queues or name == DEFAULT_QUEUE) and _queue(cluster, name).open


def reclaimable(cluster: Cluster, name: str, pods: Sequence[Pod]) -> dict[str, dict[str, Fraction]]:
    """By queue and resource, what is held beyond a share. Empty unless these pods keep their own queue within its."""
    excess: dict[str, dict[str, Fraction]] = {}
    for resource in {resource for pod in pods for resource in pod.requests}:
        more = sum(pod.requests.get(resource, 0) for pod in pods)
        for other, share in _shares(cluster, resource).items():
            used = cluster.ledger.used[other].get(resource, 0)
            if other == name and not _stays_within(share, used, more):
                return {}
            if other != name and used > share and _queue(cluster, other).reclaimable:
                excess.setdefault(other, {})[resource] = used - share
    return excess


def _stays_within(share: Fraction, used: int, more: int) -> bool:
    """A queue that reclaimed its way above its share would be reclaimed from in turn, for ever."""
    return used + more <= share


def _shares(cluster: Cluster, resource: str) -> dict[str, Fraction]:
    wanted = {name: demand[resource] for name, demand in cluster.demand.items() if resource in demand}
    total = sum(node.allocatable.get(resource, 0) for node in cluster.snapshot.nodes)
    left = Fraction(total - cluster.ledger.used[NO_QUEUE].get(resource, 0))
    weights = {name: _queue(cluster, name).weight for name in wanted}
    shares = {}
    for name in sorted(wanted, key=lambda name: Fraction(wanted[name], weights[name])):
        shares[name] = min(Fraction(wanted[name]), left * weights[name] / sum(weights.values()))
        left -= shares[name]
        del weights[name]
    return shares


def _queue(cluster: Cluster, name: str) -> Queue:
    return cluster.snapshot.queues.get(name, Queue())
