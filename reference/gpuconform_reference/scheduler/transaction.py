"""Placement as a transaction: evict, pipeline and allocate steps, committed together or undone newest first.

Each step changes the ledger at once, so later steps see it. Nothing leaves the process before `commit`.
"""

from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.fitting import Spot
from gpuconform_reference.scheduler.ledger import Seat, Stage
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.writes import Delete


class Transaction:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._undo: list[tuple[str, Seat | None]] = []
        self._victims: dict[str, list[Pod]] = {}
        self.seats: list[Seat] = []

    @property
    def must_wait(self) -> bool:
        return any(seat.stage is Stage.PIPELINED for seat in self.seats)

    def evict(self, victim: Seat) -> None:
        self._step(victim._replace(leaving=True))
        self._victims.setdefault(victim.pod.gang, []).append(victim.pod)

    def pipeline(self, pod: Pod, spot: Spot) -> None:
        """Claim room that is being freed."""
        self.seats.append(self._step(self._cluster.seat_for(pod, spot.node, spot.decision, Stage.PIPELINED)))

    def allocate(self, pod: Pod, spot: Spot) -> None:
        """Claim room that is free."""
        self.seats.append(self._step(self._cluster.seat_for(pod, spot.node, spot.decision, Stage.HELD)))

    def discard(self) -> None:
        for uid, before in reversed(self._undo):
            self._cluster.ledger.put(uid, before)

    def commit(self) -> list[Delete]:
        """Evict the victims. Queue the binds too, unless some pod has to wait: then all the room is only held."""
        cluster = self._cluster
        if not self.must_wait:
            for seat in self.seats:
                cluster.ledger.put(seat.pod.uid, seat._replace(stage=Stage.QUEUED))
                cluster.stirred.add(seat.node)
        return [
            doom(cluster, pods, "Evict", f"evicted to make room for {self.seats[0].pod.name}")
            for pods in self._victims.values()
        ]

    def _step(self, seat: Seat) -> Seat:
        self._undo.append((seat.pod.uid, self._cluster.ledger.put(seat.pod.uid, seat)))
        return seat


def doom(cluster: Cluster, pods: list[Pod], reason: str, message: str) -> Delete:
    for pod in pods:
        cluster.set_doomed(pod.uid, True)
    return Delete(tuple(sorted(pods, key=lambda pod: (bool(pod.disbanding), pod.name))), reason, message)
