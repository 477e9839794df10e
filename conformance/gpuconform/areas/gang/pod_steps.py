"""What the steps for all schedulers share: work, which is a gang or some single pods, and how it ends."""

import contextlib
from typing import Any

from gpuconform.areas.common.devices import accountings
from gpuconform.areas.common.faults import Fault
from gpuconform.areas.common.pods import is_gone, is_in_phase
from gpuconform.areas.common.steps import ClusterSteps, step
from gpuconform.areas.gang import progress
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.areas.gang.room import admits
from gpuconform.areas.gang.table import GangTiming
from gpuconform.areas.gang.work import works_of
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.objects import is_terminating, name_of, node_of

PRIORITIES = (10, 40, 70)
"""Below 100, from where some schedulers treat a pod as not preemptible."""
FILLER_PRIORITY = 90
_ENDINGS = {"delete": None, "force": None, "succeed": "Succeeded", "fail": "Failed"}


class PodSteps(ClusterSteps):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        devices = {id_: what for each in accountings(world.state) for id_, what in each.progress_rules.items()}
        self.expected = progress.EXPECTED | devices
        self._gangs: dict[str, Gang] = {}
        self._made: dict[str, tuple[int, Any]] = {}
        """By work: how many pods it should have, and what makes one more."""
        self._lingering = contextlib.ExitStack()
        self._lingers = False
        self._preempts = world.target.tables.claims(self.area, "preemption")
        self._hold = 0.0
        world.traffic.append(self._collect_orphans)

    @step
    def end(self, work: str, how: str = "delete", *, pods: int = 0) -> None:
        """`delete` or `force` all of its pods, or only so many. Those that run can also `succeed` or `fail`."""
        world, phase = self.world, _ENDINGS[how]
        if phase and not self._is_at_rest:
            self._rest()
        with world.frozen():
            record = works_of(world.state)[work]
            chosen = sorted(record.bound if phase else record.live, key=lambda pod: (not node_of(pod), name_of(pod)))
        for pod in chosen[: pods or None]:
            if phase:
                world.given(is_in_phase(pod, "Running") | is_gone(pod))
                with ignoring(404):
                    world.kubelet.finish(pod, phase)
            else:
                world.stage.delete(pod, grace=0 if how == "force" else None)
        if not (pods or phase):
            self._made.pop(work, None)
            if gang := self._gangs.pop(work, None):
                gang.members = []
                gang.delete()

    @step
    def replace(self, work: str) -> None:
        """Creates a new pod for each that the work lacks, as a controller would."""
        size, make = self._made.get(work, (0, None))
        with self.world.frozen():
            lacking = size - len(works_of(self.world.state)[work].live)
        for _ in range(lacking):
            make()

    @step
    def linger(self) -> None:
        """Until the implementation has had its turn at the next check, deleted pods stay terminating."""
        self._lingering.enter_context(self.world.kubelet.lingering())
        self._lingers = True

    @step
    def top_up(self) -> None:
        """Asks for exactly the room that is free, then for a little more, so a wrong account of either kind shows."""
        self._rest()
        serial = next(self._serial)
        if self._ask_for_the_rest(f"rest{serial}"):
            self._come_to_rest()
        self._ask_for_more(f"more{serial}")

    def _begin(self) -> None:
        self.world.stage.journal.note("steps", text=f"steps for {self.area}s begin")
        for value in (*PRIORITIES, FILLER_PRIORITY) if self._preempts else ():
            self.world.priority_class(value)
        if self.world.target.tables.claims(self.area, "preemption-policy"):
            self.world.priority_class(PRIORITIES[-1], preempts=False)
        self.world.settle()

    def _declare(self, name: str, quorum: int, priority: int, *, preempts: bool = True, alone: bool) -> None:
        text = f"{name} is " + ("single pods" if alone else f"a gang with a quorum of {quorum}")
        facts = {"quorum": quorum, "priority": priority * self._preempts, "preempts": preempts, "alone": alone}
        self.world.stage.journal.note("work", name=self._take(name), **facts, text=text)

    def _submit(self, name: str, size: int, present: int, quorum: int, priority: int, **shape: Any) -> None:
        """With a quorum of 0, the pods are no gang."""
        gangs = self.world.fixture(Gangs)
        self._declare(name, quorum or 1, priority, preempts=shape.get("preempts", True), alone=not quorum)
        gang = self._gangs[name] = gangs.declare(
            quorum or size,
            name=name,
            alone=not quorum,
            priority=priority if self._preempts else None,
            short_timeout=gangs.claims("retry-after-timeout"),
            **shape,
        )
        if quorum and gang.shape.timeout:
            self._hold = max(self._hold, 2 * gang.shape.timeout + gangs.dialect.timeout.slack)
        self._made[name] = size, gang.add
        gang.add(present or size)

    def _pinned(self, node: str) -> Obj:
        return {"spec": {"nodeSelector": {"kubernetes.io/hostname": self.world.stage.name(node)}}} if node else {}

    def _open_nodes(self) -> dict[str, tuple[Obj, list[Obj]]]:
        """The nodes that take pods, each as it is now and with the pods that are staying on it."""
        sample = self.world.pod("sample")
        return {name: now for name in self._nodes if admits((now := self._now(name))[0], sample)}

    def _now(self, node: str) -> tuple[Obj, list[Obj]]:
        state, full = self.world.state, name_of(self._nodes[node])
        with self.world.frozen():
            return state.get(NODE, full) or {}, [pod for pod in state.pods_on(full) if not is_terminating(pod)]

    def _collect_orphans(self) -> None:
        """As the pod garbage collector does with the pods of a deleted node."""
        with self.world.frozen():
            gone = {name_of(node) for node in self.world.state.gone(NODE)}
            orphans = [pod for pod in self.world.state.all(POD) if node_of(pod) in gone] if gone else []
        for pod in orphans:
            self.world.stage.delete(pod, grace=0)

    def _may_lose_room(self) -> bool:
        """A dialect with timeouts holds room for a waiting gang, and may bind to it much later."""
        with self.world.frozen():
            waits = any(each.pending and not each.alone for each in works_of(self.world.state).values())
        return not (waits and self._hold)

    def _turn_under_denial(self, fault: Fault) -> None:
        if fault.hit and fault.hit.name:  # a denied creation has no name, so that of a probe may be denied too
            self._settle()
            self.world.wait_for_quiet()

    def _await_return(self) -> None:
        if not self.world.probes_may_block:
            self.world.settle()

    def _before_judging(self) -> None:
        self._collect_orphans()
        if self._lingers:
            self.world.wait_for_quiet()
            self._settle()
            self.world.wait_for_quiet()
            self._lingering.close()
            self._lingers = False

    def _rule(self, requirement: str, what: str) -> Condition:
        return progress.owes_nothing(requirement, what)

    def _allowance(self, requirement: str) -> tuple[float, float]:
        timing, rolls_back = self.world.timing, self.world.target.tables.claims("gang", "rollback")
        grace = (
            timing.of(GangTiming).rollback_grace if rolls_back and requirement in ("TXN-11", "TXN-15", "TXN-16") else 0
        )
        return max(grace, self._hold), timing.inventory_lag + timing.startup * self.world.probes_may_block

    def _ask_for_the_rest(self, name: str) -> bool:
        raise NotImplementedError

    def _ask_for_more(self, name: str) -> None:
        raise NotImplementedError
