"""What the steps for all schedulers share: what befalls their nodes, and how they come to rest."""

import contextlib

from gpuconform.areas.common.devices import accountings
from gpuconform.areas.common.faults import Fault
from gpuconform.areas.common.outages import NOT_READY
from gpuconform.areas.common.probes import SchedulerProbes
from gpuconform.areas.common.steps import step
from gpuconform.areas.gang import progress
from gpuconform.areas.gang.restart import WorkRestartSteps
from gpuconform.areas.gang.table import GangTiming
from gpuconform.areas.gang.work import works_of
from gpuconform.areas.gang.work_steps import PRIORITIES
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.objects import is_terminating, name_of, node_of
from gpuconform_fixtures.placement import may_be_scheduled

FILLER_PRIORITY = 90


class PodSteps(WorkRestartSteps):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        devices = {id_: what for each in accountings(world.state) for id_, what in each.progress_rules.items()}
        self.expected = progress.EXPECTED | devices
        self._lingering = contextlib.ExitStack()
        self._lingers = False
        world.traffic.append(self._collect_orphans)

    @step
    def down(self, node: str) -> None:
        """The node is not Ready, and has the taint that the node controller then gives it. Its pods stay."""

        def take_down(obj: Obj) -> None:
            self._note_outage(node)
            self.world.nodes.set_ready(obj, False)
            self.world.nodes.set_taints(obj, self._tainted(node, NOT_READY, True))

        self._change(node, take_down)

    @step
    def up(self, node: str) -> None:
        """The node is Ready again."""
        if obj := self._nodes.get(node):
            self._announce_change("nodes")
            self.world.nodes.set_ready(obj, True)
            self.world.nodes.set_taints(obj, self._tainted(node, NOT_READY, False))

    @step
    def linger(self) -> None:
        """Until the implementation has had its turn at the next check, deleted pods stay terminating."""
        self._lingering.enter_context(self.world.kubelet.lingering())
        self._lingers = True

    @step
    def top_up(self, *, alone: bool = False) -> None:
        """Asks for exactly the room that is free, then for a little more, so a wrong account of either kind shows.

        With `alone`, it first deletes what waits, but for pods that are refused. Then nothing excuses a miss.
        """
        self._rest()
        if alone:
            self._withdraw()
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
        self.world.fixture(SchedulerProbes).ask_for_no_gpu()
        self.world.settle()

    def _before_rejoining(self, node: str) -> None:
        """The pods of a node that returns at once stay, since the garbage collector waits before it takes any."""
        self._note_outage(node)
        self.world.stage.drain()
        self._collect_orphans()

    def _note_outage(self, node: str) -> None:
        self.world.stage.journal.note("outage", node=self.world.stage.name(node), text=f"{node} is about to fail")

    def _pinned(self, node: str) -> Obj:
        return {"spec": {"nodeSelector": {"kubernetes.io/hostname": self.world.stage.name(node)}}} if node else {}

    def _open_nodes(self) -> dict[str, tuple[Obj, list[Obj]]]:
        """The nodes that take pods, each as it is now and with the pods that are staying on it."""
        sample = self.world.pod("sample")
        return {name: now for name in self._nodes if may_be_scheduled((now := self._now(name))[0], sample)}

    def _now(self, node: str) -> tuple[Obj, list[Obj]]:
        state, full = self.world.state, name_of(self._nodes[node])
        with self.world.frozen():
            return state.get(NODE, full) or {}, [pod for pod in state.pods_on(full) if not is_terminating(pod)]

    def _collect_orphans(self) -> None:
        """As the pod garbage collector does with the pods of a deleted node."""
        with self.world.frozen():
            gone = {name_of(node) for node in self.world.state.gone(NODE)} - set(map(name_of, self._nodes.values()))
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
