"""Queues' limits, and their shares of the cluster.

A resource that any queue has a guarantee of is shared by those. Any other is divided by weight, and what one queue does
not want goes to the others.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from gpuconform_reference.scheduler.cluster import NO_QUEUE, Cluster
from gpuconform_reference.scheduler.gang_dialects import DEFAULT_QUEUE
from gpuconform_reference.scheduler.ledger import Assignment
from gpuconform_reference.scheduler.objects import Pod, Queue


def is_open(cluster: Cluster, name: str) -> bool:
    known = cluster.snapshot.queues
    return all(
        (each in known or each == DEFAULT_QUEUE) and _queue(cluster, each).open for each in lineage(cluster, name)
    )


def lineage(cluster: Cluster, name: str) -> list[str]:
    """The queue, and those above it."""
    names = [name]
    while (parent := _queue(cluster, names[-1]).parent) and parent not in names:
        names.append(parent)
    return names


def obstacle(cluster: Cluster, pod: Pod, *, later: bool, victims: Sequence[Assignment] = ()) -> str:
    """Why the pod's queue may not have it. A pod whose deletion the watch has not shown counts, unless `later`."""
    if not cluster.has_quotas:
        return ""
    unseen = (cluster.ledger.assignments.get(uid) for uid in (() if later else cluster.deleting))
    corrections = [(each, +1) for each in unseen if each and not each.pod.terminating] + [(v, -1) for v in victims]
    own = lineage(cluster, cluster.queue_of(pod))
    for resource, more in pod.requests.items():
        uses = Counter({name: used.get(resource, 0) for name, used in cluster.ledger.used.items()})
        for each, sign in corrections:
            uses[each.queue] += sign * each.pod.requests.get(resource, 0)
        for name in own:
            limit = _queue(cluster, name).limit.get(resource)
            if limit is not None and use_under(cluster, name, uses) + more > limit:
                return f"queue {name} is at its limit of {resource}"
        idle = sum(idle_reserves(cluster, resource, uses, own))
        if idle and uses.total() + idle + more > _total(cluster, resource):
            return f"the rest of {resource} is reserved for other queues"
    return ""


def use_under(cluster: Cluster, name: str, uses: Counter[str]) -> int:
    return sum(use for queue, use in uses.items() if name in lineage(cluster, queue))


def idle_reserves(cluster: Cluster, resource: str, uses: Counter[str], own: list[str]) -> Iterator[int]:
    """Of the queues that branch off from a lineage. A parent's reserve includes those of the queues under it."""
    for name, queue in cluster.snapshot.queues.items():
        above = lineage(cluster, name)[1:]
        is_included = any(each not in own and resource in _queue(cluster, each).reserved for each in above)
        if name not in own and resource in queue.reserved and not is_included:
            yield max(queue.reserved[resource] - use_under(cluster, name, uses), 0)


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
    if any(resource in _queue(cluster, name).guarantee for name in wanted):
        return {name: Fraction(_queue(cluster, name).guarantee.get(resource, 0)) for name in wanted}
    left = Fraction(_total(cluster, resource) - cluster.ledger.used[NO_QUEUE].get(resource, 0))
    weights = {name: _queue(cluster, name).weight for name in wanted}
    shares = {}
    for name in sorted(wanted, key=lambda name: Fraction(wanted[name], weights[name])):
        shares[name] = min(Fraction(wanted[name]), left * weights[name] / sum(weights.values()))
        left -= shares[name]
        del weights[name]
    return shares


def _total(cluster: Cluster, resource: str) -> int:
    return sum(node.allocatable.get(resource, 0) for node in cluster.snapshot.nodes)


def _queue(cluster: Cluster, name: str) -> Queue:
    return cluster.snapshot.queues.get(name, Queue())
