"""Queues' shares of the cluster: each resource is divided by weight, and what one does not want goes to the others."""

from collections.abc import Sequence
from fractions import Fraction

from gpuconform_reference.scheduler import amounts
from gpuconform_reference.scheduler.cluster import NO_QUEUE, Cluster
from gpuconform_reference.scheduler.objects import Pod, Queue
from gpuconform_reference.scheduler.styles import DEFAULT_QUEUE

UNDECLARED = Queue(weight=1, open=True, reclaimable=True, capability={})


def queue(cluster: Cluster, name: str) -> Queue:
    return cluster.queues.get(name, UNDECLARED)


def is_open(cluster: Cluster, name: str) -> bool:
    return (name in cluster.queues or name == DEFAULT_QUEUE) and queue(cluster, name).open


def shares(cluster: Cluster, resource: str) -> dict[str, Fraction]:
    wanted = {
        name: min(demand[resource], queue(cluster, name).capability.get(resource, demand[resource]))
        for name, demand in cluster.demand.items()
        if resource in demand
    }
    left = Fraction(cluster.ledger.total.get(resource, 0) - used(cluster, NO_QUEUE, resource))
    weights = sum(queue(cluster, name).weight for name in wanted)
    result = {}
    for name in sorted(wanted, key=lambda name: Fraction(wanted[name], queue(cluster, name).weight)):
        weight = queue(cluster, name).weight
        result[name] = min(Fraction(wanted[name]), left * weight / weights)
        left, weights = left - result[name], weights - weight
    return result


def used(cluster: Cluster, name: str, resource: str) -> int:
    return cluster.ledger.used.get(name, {}).get(resource, 0)


def is_over_capability(cluster: Cluster, pod: Pod) -> bool:
    """Whether the pod's queue has more than it may of something that the pod asks for."""
    name = cluster.queue_of(pod)
    limits = queue(cluster, name).capability.items()
    return any(resource in pod.requests and used(cluster, name, resource) > limit for resource, limit in limits)


def reclaimable(cluster: Cluster, name: str, pods: Sequence[Pod]) -> dict[str, dict[str, Fraction]]:
    """By queue and resource, what is held beyond a share. Empty unless these pods keep their own queue within its."""
    if len(cluster.demand) < 2:
        return {}
    more: amounts.Amounts = {}
    for pod in pods:
        amounts.add(more, pod.requests)
    excess: dict[str, dict[str, Fraction]] = {}
    for resource, amount in more.items():
        for other, share in shares(cluster, resource).items():
            beyond = used(cluster, other, resource) - share
            if other == name and beyond + amount > 0:
                return {}
            if other != name and beyond > 0 and queue(cluster, other).reclaimable:
                excess.setdefault(other, {})[resource] = beyond
    return excess
