"""Placement as a transaction: evict, pipeline and allocate steps, committed together or undone newest first.

Each step changes the ledger at once, so later steps see it. No write is asked for before `commit`.
"""

from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Assignment, Placement, Stage
from gpuconform_reference.scheduler.objects import Pod


class Transaction:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._undo: list[tuple[str, Assignment | None]] = []
        self.victims: list[Assignment] = []
        self.assignments: list[Assignment] = []

    @property
    def must_wait(self) -> bool:
        return any(each.stage is Stage.PIPELINED for each in self.assignments)

    def evict(self, victim: Assignment) -> None:
        self.victims.append(self._step(victim._replace(leaving=True)))

    def pipeline(self, pod: Pod, placement: Placement) -> None:
        """Claim room that is being freed."""
        self.assignments.append(self._step(self._cluster.assignment(pod, placement, Stage.PIPELINED)))

    def allocate(self, pod: Pod, placement: Placement) -> None:
        """Claim room that is free."""
        self.assignments.append(self._step(self._cluster.assignment(pod, placement, Stage.RESERVED)))

    def discard(self) -> None:
        for uid, before in reversed(self._undo):
            self._cluster.ledger.put(uid, before)

    def commit(self) -> None:
        """Evict the victims, gang by gang. Queue the binds too, unless some pod has to wait: then room is only held."""
        for gang in dict.fromkeys(victim.pod.gang for victim in self.victims):
            pods = [victim.pod for victim in self.victims if victim.pod.gang == gang]
            self._cluster.delete(pods, "Evict", f"evicted to make room for {self.assignments[0].pod.name}")
        if not self.must_wait:
            for each in self.assignments:
                self._cluster.ledger.put(each.pod.uid, each._replace(stage=Stage.QUEUED))

    def _step(self, assignment: Assignment) -> Assignment:
        self._undo.append((assignment.pod.uid, self._cluster.ledger.put(assignment.pod.uid, assignment)))
        return assignment
