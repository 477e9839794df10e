"""Choosing whom to evict for one pod.

Preemption takes pods of lower priority from the pod's own queue. Reclaim takes pods of any priority from a queue for
as long as it is above its share. A victim's gang keeps its quorum or goes as a whole, and no victim is taken that the
pod could do without.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpuconform_reference.scheduler import amounts, fitting, queues
from gpuconform_reference.scheduler.cluster import NO_QUEUE, Cluster
from gpuconform_reference.scheduler.fitting import Spot
from gpuconform_reference.scheduler.ledger import Host, Seat
from gpuconform_reference.scheduler.objects import Pod

NODES_COMPARED = 8


class Eviction(NamedTuple):
    spot: Spot
    victims: list[Seat]


def choose(cluster: Cluster, pod: Pod, *, rest: Sequence[Pod]) -> Eviction | None:
    """The cheapest eviction among a few nodes. `rest` is every member that still has to be placed, this one too."""
    if not cluster.class_of(pod).preempts:
        return None
    search = _Search(cluster, pod, rest)
    if not search.excess and all(priority >= search.priority for priority in cluster.ledger.priorities):
        return None
    question = pod.shape, search.priority, search.queue, repr(search.excess)
    options = cluster.ledger.search(question, search.on, NODES_COMPARED)
    return min(options, key=_cost, default=None)


def _cost(eviction: Eviction) -> tuple[int, int]:
    return max((seat.priority for seat in eviction.victims), default=0), len(eviction.victims)


class _Search:
    def __init__(self, cluster: Cluster, pod: Pod, rest: Sequence[Pod]) -> None:
        self.cluster, self.pod = cluster, pod
        self.priority, self.queue = cluster.class_of(pod).value, cluster.queue_of(pod)
        self.excess = queues.reclaimable(cluster, self.queue, rest)

    def on(self, host: Host) -> Eviction | None:
        """Add victims, cheapest first, until the pod fits. Then spare each one that turns out not to matter."""
        if fitting.barrier(self.cluster, self.pod, host):
            return None
        picks: list[Seat] = []
        eviction = None
        for seat in sorted(filter(self._is_eligible, host.seats.values()), key=self._order):
            if self._may_add(seat, picks):
                picks.append(seat)
                if eviction := self._try(host, picks):
                    break
        if not eviction:
            return None
        for seat in reversed(picks[:-1]):
            fewer = [pick for pick in picks if pick is not seat]
            if cheaper := self._try(host, fewer):
                picks, eviction = fewer, cheaper
        return eviction

    def _is_eligible(self, seat: Seat) -> bool:
        if seat.leaving or seat.tentative or seat.pod.protected or seat.pod.gang == self.pod.gang:
            return False
        if seat.queue in (self.queue, NO_QUEUE):
            return seat.priority < self.priority
        return seat.queue in self.excess

    def _order(self, seat: Seat) -> tuple[int, int, str]:
        return seat.priority, len(self._with_gangs([seat])), seat.pod.uid

    def _may_add(self, seat: Seat, picks: list[Seat]) -> bool:
        if not all(map(self._is_eligible, self._with_gangs([*picks, seat]))):
            return False
        if seat.queue not in self.excess:
            return True
        taken = [victim.pod.requests for victim in self._with_gangs(picks) if victim.queue == seat.queue]
        return any(
            resource in seat.pod.requests and sum(requests.get(resource, 0) for requests in taken) < beyond
            for resource, beyond in self.excess[seat.queue].items()
        )

    def _with_gangs(self, picks: list[Seat]) -> list[Seat]:
        """The picks, and the rest of each gang that they would leave short of its quorum."""
        victims = {seat.pod.uid: seat for seat in picks}
        for key, count in Counter(seat.pod.gang for seat in picks).items():
            gang = self.cluster.gangs[key]
            placed = self.cluster.placed(gang)
            if len(placed) - count < self.cluster.quorum(gang):
                victims.update((seat.pod.uid, seat) for seat in placed)
        return list(victims.values())

    def _try(self, host: Host, picks: list[Seat]) -> Eviction | None:
        victims = self._with_gangs(picks)
        freed: amounts.Amounts = {}
        for seat in victims:
            if seat.node == host.name:
                amounts.add(freed, seat.charge)
        spot = fitting.fit(self.cluster, self.pod, host, lambda name: host.free_later(name) + freed.get(name, 0))
        return Eviction(spot, victims) if isinstance(spot, Spot) else None
