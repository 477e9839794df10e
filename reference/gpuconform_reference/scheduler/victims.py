"""Choosing whom to evict for one pod.

Preemption takes pods of lower priority from the pod's own queue. Reclaim takes pods of any priority from a queue for
as long as it is above its share. A victim's gang keeps its minimums or goes as a whole, and no victim is taken that
the pod could do without. So the answer for one node depends on pods on others, and is never kept for a later round.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from gpuconform_reference import resources
from gpuconform_reference.scheduler import fitting, parts, queues
from gpuconform_reference.scheduler.cluster import NO_QUEUE, Cluster
from gpuconform_reference.scheduler.ledger import Assignment, NodeInfo, Placement, Stage
from gpuconform_reference.scheduler.objects import Pod

NODES_COMPARED = 8


class Eviction(NamedTuple):
    placement: Placement
    victims: list[Assignment]


def choose(cluster: Cluster, pod: Pod, *, rest: Sequence[Pod]) -> Eviction | None:
    """The cheapest eviction among a few nodes. `rest` is every member that still has to be placed, this one too."""
    if not cluster.class_of(pod).preempts:
        return None
    options = filter(None, map(Search(cluster, pod, rest).on, cluster.ledger.search_order()))
    return min(islice(options, NODES_COMPARED), key=_cost, default=None)


def _cost(eviction: Eviction) -> tuple[int, int]:
    return max(victim.priority for victim in eviction.victims), len(eviction.victims)


class Search:
    def __init__(self, cluster: Cluster, pod: Pod, rest: Sequence[Pod]) -> None:
        self.cluster, self.pod = cluster, pod
        self.priority, self.queue = cluster.class_of(pod).value, cluster.queue_of(pod)
        self.excess = queues.reclaimable(cluster, self.queue, rest)

    def on(self, info: NodeInfo) -> Eviction | None:
        """Add victims, cheapest first, until the pod fits. Then spare each one that turns out not to matter."""
        picks: list[Assignment] = []
        eviction = None
        for candidate in sorted(filter(self._is_eligible, info.assignments.values()), key=self._order):
            if self._may_add(candidate, picks):
                picks.append(candidate)
                if eviction := self._try(info, picks):
                    break
        if not eviction:
            return None
        for candidate in reversed(picks[:-1]):
            fewer = [pick for pick in picks if pick is not candidate]
            if cheaper := self._try(info, fewer):
                picks, eviction = fewer, cheaper
        return eviction

    def _is_eligible(self, victim: Assignment) -> bool:
        """A pod that is not bound is never deleted: it gives up its room by coming later in the next round."""
        if victim.stage is not Stage.BOUND or victim.leaving or victim.pod.protected:
            return False
        if victim.queue in (self.queue, NO_QUEUE):
            return victim.priority < self.priority and victim.pod.gang != self.pod.gang
        return victim.queue in self.excess

    def _order(self, victim: Assignment) -> tuple[int, int, str]:
        return victim.priority, len(self._with_gangs([victim])), victim.pod.uid

    def _may_add(self, victim: Assignment, picks: list[Assignment]) -> bool:
        if not all(map(self._is_eligible, self._with_gangs([*picks, victim]))):
            return False
        if victim.queue not in self.excess:
            return True
        taken = [each.pod.requests for each in self._with_gangs(picks) if each.queue == victim.queue]
        return any(
            resource in victim.pod.requests and sum(requests.get(resource, 0) for requests in taken) < beyond
            for resource, beyond in self.excess[victim.queue].items()
        )

    def _with_gangs(self, picks: list[Assignment]) -> list[Assignment]:
        """The picks, and the rest of each gang that they would leave short of its quorum, or of a part's minimum."""
        victims = {pick.pod.uid: pick for pick in picks}
        for key, count in Counter(pick.pod.gang for pick in picks).items():
            gang = self.cluster.gangs[key]
            placed = self.cluster.placed(gang)
            left = [each.pod for each in placed if each.pod.uid not in victims]
            if len(placed) - count < self.cluster.quorum(gang) or parts.lacking(self.cluster, gang, left):
                victims.update((each.pod.uid, each) for each in placed)
        return list(victims.values())

    def _try(self, info: NodeInfo, picks: list[Assignment]) -> Eviction | None:
        victims = self._with_gangs(picks)
        if queues.obstacle(self.cluster, self.pod, later=True, victims=victims):
            return None
        freed: resources.Amounts = {}
        for victim in victims:
            if victim.node == info.node.name:
                resources.add(freed, victim.charge)
        result = fitting.fit(self.cluster, self.pod, info.node, lambda name: info.free_later(name) + freed.get(name, 0))
        return Eviction(result, victims) if isinstance(result, Placement) else None
