"""Placement as a transaction: evict, pipeline, allocate, volume and device steps, committed or undone together.

Each step changes the ledger at once, so later steps see it, and they are undone newest first. No write is
asked for before `commit`.
"""

from collections.abc import Callable
from functools import partial

from gpuconform_reference.scheduler import volumes
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.devices import claims
from gpuconform_reference.scheduler.devices.objects import Allocation
from gpuconform_reference.scheduler.ledger import Assignment, Placement, Stage
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.storage import Choice


class Transaction:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._undo: list[Callable[[], object]] = []
        self.victims: list[Assignment] = []
        self.assignments: list[Assignment] = []
        self.volumes: dict[str, Choice] = {}
        """By claim, for those that are not bound yet."""

    @property
    def must_wait(self) -> bool:
        return any(each.stage is Stage.PIPELINED for each in self.assignments)

    @property
    def has_devices(self) -> bool:
        return all(claims.are_reserved(self._cluster, each.pod) for each in self.assignments)

    def evict(self, victim: Assignment) -> None:
        self.victims.append(self._step(victim._replace(leaving=True)))

    def pipeline(self, pod: Pod, placement: Placement) -> None:
        """Claim room that is being freed."""
        self._place(pod, placement, Stage.PIPELINED)

    def allocate(self, pod: Pod, placement: Placement) -> None:
        """Claim room that is free."""
        self._place(pod, placement, Stage.RESERVED)

    def assume(self, choice: Choice) -> None:
        """Claim a volume, or the node for which one is to be made."""
        ledger = self._cluster.ledger
        self._undo.append(partial(ledger.assume, choice.claim, ledger.assume(choice.claim, choice)))
        self.volumes[choice.claim] = choice

    def assume_devices(self, claim: str, allocation: Allocation) -> None:
        ledger = self._cluster.ledger
        self._undo.append(partial(ledger.allocate, claim, ledger.allocate(claim, allocation)))

    def absorb(self, later: "Transaction") -> None:
        """Its steps are committed or undone with these."""
        self._undo += later._undo
        self.victims += later.victims
        self.assignments += later.assignments
        self.volumes |= later.volumes

    def discard(self) -> None:
        for undo in reversed(self._undo):
            undo()

    def commit(self) -> None:
        """Evict the victims, gang by gang. Once no pod waits for room, take volumes and devices. With those, bind."""
        for gang in dict.fromkeys(victim.pod.gang for victim in self.victims):
            pods = [victim.pod for victim in self.victims if victim.pod.gang == gang]
            self._cluster.delete(pods, "Evict", f"evicted to make room for {self.assignments[0].pod.name}")
        if not self.must_wait:
            self.take_volumes()
            self.take_devices()
            for each in self.assignments if self.has_devices and not self.volumes else ():
                self._cluster.ledger.put(each.pod.uid, each._replace(stage=Stage.QUEUED))

    def take_volumes(self) -> None:
        for choice in self.volumes.values():
            if choice.version:
                self._cluster.writes.append(write := volumes.write(self._cluster, choice))
                self._cluster.sent_volumes[write.path] = choice

    def take_devices(self) -> None:
        """They are written at the round's end, since pods of several transactions may share a claim."""
        for each in self.assignments:
            for claim in each.pod.resource_claims:
                self._cluster.consumers.setdefault(claim, {})[each.pod.uid] = each.pod

    def _place(self, pod: Pod, placement: Placement, stage: Stage) -> None:
        self.assignments.append(self._step(self._cluster.assignment(pod, placement, stage)))
        for choice in placement.volumes:
            self.assume(choice)
        for claim, allocation in placement.allocations.items():
            self.assume_devices(claim, allocation)

    def _step(self, assignment: Assignment) -> Assignment:
        ledger, uid = self._cluster.ledger, assignment.pod.uid
        self._undo.append(partial(ledger.put, uid, ledger.put(uid, assignment)))
        return assignment
