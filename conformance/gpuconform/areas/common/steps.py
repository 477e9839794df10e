"""What all steps share: faults, nodes, and the check that the implementation comes to rest owing nothing."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

from gpuconform.areas.common.faults import CHANGES, LISTEN, STORM, Fault
from gpuconform.areas.common.outages import TAINT
from gpuconform.engine.plans import RESTS, Step
from gpuconform.engine.registry import requirements
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.faults.rules import Request
from gpuconform_fixtures.objects import name_of, node_of

P = ParamSpec("P")
S = TypeVar("S", bound="Steps")


def step(method: Callable[Concatenate[S, P], None]) -> Callable[Concatenate[S, P], None]:
    """Puts the call into the history, unless another step made it."""

    @functools.wraps(method)
    def noted(self: S, /, *args: P.args, **kwargs: P.kwargs) -> None:
        if not self._depth:
            self.world.stage.journal.note("step", text=str(Step(method.__name__, args, kwargs)))
        self._depth += 1
        try:
            method(self, *args, **kwargs)
        finally:
            self._depth -= 1
        self._is_at_rest = method.__name__ in RESTS

    return noted


class Steps:
    """Use as a context manager. The end of the block is a `check`."""

    area: ClassVar[str] = ""
    """Its features `restart` and `api-faults` say whether progress is owed after a fault."""
    always_recovers: ClassVar[bool] = False
    """Progress is owed after every fault, whatever the features."""
    role: ClassVar[str] = "scheduler"
    restart_rule: ClassVar[str] = ""
    """The requirement that a step `restart` judges, where there is one."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.is_hasty = False
        """A rule that takes a deadline even to hold is only glanced at, and accuses nobody."""
        self.needs_patience = False
        """Such a glance has seen something, so the steps have to be run again with no haste."""
        self.levels: Collection[str] = ("MUST", "SHOULD")
        """Of the rules of progress that are waited for."""
        self.waived: Collection[str] = ()
        """Rules whose first miss is a finding that ends nothing. Unless it is seen, its waiver would look stale."""
        self._missed: set[str] = set()
        self._fault: Fault | None = None
        self._depth = 0
        self._is_at_rest = True
        self._names: set[str] = set()

    def __enter__(self) -> Self:
        self._begin()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self._rest()

    @step
    def fault(self, kind: str, *, at: str = "", nth: int = 1) -> None:
        """Begins with a check, and lasts until the next. It strikes now, or `at` the nth write of a kind."""
        self._rest()
        self._fault = Fault(
            self.world,
            kind,
            at,
            nth,
            role=self.role,
            area="" if self.always_recovers else self.area,
            concerns=self._concerns,
            node_of=self._node_of,
        )

    @step
    def check(self) -> None:
        """Lifts the fault, and waits until the implementation is at rest and owes nothing."""
        self._rest()

    def _rest(self) -> None:
        if self._fault or not self._is_at_rest:
            self._come_to_rest()
            self._is_at_rest = True

    def _take(self, name: str) -> str:
        if name in self._names or not re.fullmatch(r"[a-z][a-z0-9]{0,19}", name):
            raise ValueError(f"{name!r} is taken, or is not a short name of lower-case letters and digits")
        self._names.add(name)
        return name

    def _begin(self) -> None:
        """Runs before the first step."""

    def _come_to_rest(self) -> None:
        """Lifts the fault, and checks that the implementation has done all that the steps so far call for."""
        raise NotImplementedError

    def _concerns(self, request: Request) -> bool:
        """Whether a write is about what the steps made, and not about a probe, an event or a lease."""
        raise NotImplementedError

    def _node_of(self, request: Request) -> str:
        return ""


class ClusterSteps(Steps):
    """For a scheduler or a controller. Between two checks, steps follow each other with no pause."""

    expected: Mapping[str, str]
    """The rules of progress, by requirement."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._nodes: dict[str, Obj] = {}
        self._taints: dict[str, list[Obj]] = {}
        self._turn = 0.0
        self._has_changed = False
        self._serial = itertools.count(1)

    @step
    def cordon(self, node: str) -> None:
        """Until `reopen`."""
        self._change(node, self.world.nodes.cordon)

    @step
    def taint(self, node: str) -> None:
        """With a taint that no pod tolerates, until `reopen`."""
        self._change(node, lambda obj: self.world.nodes.set_taints(obj, self._tainted(node, TAINT, True)))

    @step
    def reopen(self, node: str) -> None:
        """Lifts the cordon and the taint."""
        if obj := self._nodes.get(node):
            self._announce_change("nodes")
            taints = [self.world.nodes.taint, *self._tainted(node, TAINT, False)]
            self.world.stage.patch(obj, {"spec": {"unschedulable": None, "taints": taints}})

    @step
    def remove(self, node: str) -> None:
        """The node is deleted."""
        self._change(node, lambda _: self.world.nodes.delete(self._nodes.pop(node)))

    @step
    def rejoin(self, node: str) -> None:
        """The node is deleted, unless it was removed before, and registers again at once as it first was."""
        if node not in self._names:
            raise ValueError(f"there is no node {node!r}")
        if self._may_rejoin(node):
            self._announce_change("nodes")
            self.world.nodes.simulated.add(self.world.stage.name(node))  # a pod that is bound meanwhile is run
            self._before_rejoining(node)
            if obj := self._nodes.pop(node, None):
                self.world.stage.delete(obj)
            self._names.remove(node)
            self._taints.pop(node, None)
            self._add_like(node, node)

    def _may_rejoin(self, node: str) -> bool:
        return self._may_lose_room()

    def _before_rejoining(self, node: str) -> None:
        """Its old object is about to be deleted, if it is still there."""

    def _tainted(self, node: str, taint: Obj, has_it: bool) -> list[Obj]:
        """The taints that the steps give a node from now on."""
        self._taints[node] = [each for each in self._taints.get(node, ()) if each != taint] + [taint] * has_it
        return self._taints[node]

    def _change(self, node: str, change: Callable[[Obj], object]) -> None:
        """The change is settled at the next check, and until then the implementation may act without knowing it."""
        if node not in self._names:
            raise ValueError(f"there is no node {node!r}")
        if node in self._nodes and self._may_lose_room():
            self._announce_change("nodes")
            change(self._nodes[node])

    def _may_lose_room(self) -> bool:
        return True

    def _announce_change(self, what: str) -> None:
        """Tells the rules that the kit is about to change `nodes` or `sets`."""
        self._has_changed = True
        self.world.stage.journal.note("shake", what=what, text=f"the kit changes {what}")

    def _concerns(self, request: Request) -> bool:
        if request.resource == "nodes":
            return request.name.removeprefix(f"{self.world.stage.id}-") in self._names
        if request.namespace not in self.world.stage.namespaces or request.resource == "events":
            return False
        return not request.name or request.name.removeprefix("launcher-").partition("-")[0] in self._names

    def _node_of(self, request: Request) -> str:
        """Names are plain text in protobuf too, so the body shows which node was chosen."""
        text = request.name.encode() + b" " + request.body
        for name, node in list(self._nodes.items()):
            if re.search(re.escape(name_of(node).encode()) + rb"(?![0-9])", text):
                return name
        with self.world.frozen():
            pod = self.world.state.get(POD, request.name, request.namespace) if request.resource == "pods" else None
        return next((name for name, node in list(self._nodes.items()) if pod and node_of(pod) == name_of(node)), "")

    # Coming to rest

    def _come_to_rest(self) -> None:
        with contextlib.ExitStack() as restore:
            changed = self._play_out_fault(restore)
            self._before_judging()
            self._judge_progress()
        if changed:
            self._judge_progress()
        self._judge_waived()
        if self._fault:  # one that only listens
            self._fault.lift()
            self._fault = None
        self._after_judging()

    def _play_out_fault(self, restore: contextlib.ExitStack) -> bool:
        """Returns whether the world was changed. Closing `restore` gives the room back."""
        fault, world, changed = self._fault, self.world, False
        if fault is None or fault.kind == LISTEN:
            return False
        if fault.is_waiting:
            world.happens(fault.has_struck | all_of(*self._rules().values()), deadline=self._patience)
            world.happens(fault.has_struck, deadline=max(world.timing.quiet, self._turn / 2))
        if fault.kind == STORM and fault.hit:  # time for its further tries
            world.happens(all_of(*self._rules().values()), deadline=self._patience)
        if fault.disarm():
            world.given(fault.has_struck)
            if fault.blinding:
                self._touch_nodes()
            elif fault.kind in ("deny", *CHANGES):
                if changed := fault.kind in CHANGES and fault.node in self._nodes:
                    self._announce_change("nodes")
                    restore.enter_context(self._made_unusable(fault.node, fault.kind))
                world.wait_for_quiet()
                self._turn_under_denial(fault)
        fault.lift()
        self._fault = None
        if fault.killed:
            if world.harness.is_proxied:
                world.proxy.wait_for_writes(world.timing.kit)
            world.restart(fault.killed)
            self._await_return()
        return changed

    @contextlib.contextmanager
    def _made_unusable(self, node: str, how: str) -> Iterator[None]:
        obj, nodes = self._nodes[node], self.world.nodes
        if how == "cordon":
            nodes.cordon(obj)
            yield
            self._announce_change("nodes")
            nodes.cordon(obj, False)
        elif how == "fill":
            self.world.wait_for_quiet()  # with the other binds still on their way, the kit would overfill the node
            fillers = self._fill(node)
            yield
            self._announce_change("nodes")
            for pod in fillers:
                self.world.stage.delete(pod, grace=0)
        else:
            nodes.delete(self._nodes.pop(node))
            yield
            self._add_like(node, f"spare{next(self._serial)}")

    def _touch_nodes(self) -> None:
        """Gives the implementation a reason, and time, to decide again on what it has seen so far."""
        for _ in range(2):
            self.world.wait_for_quiet()
            for node in self._nodes.values():
                self.world.nodes.label(node, {"gpuconform.io/touched": str(next(self._serial))})
        self.world.wait_for_quiet()

    def _judge_progress(self) -> None:
        """Waits without a probe first, which would hide a missed wake-up.

        A scenario of the rule about restarts leaves all progress to that rule.
        """
        world, rules = self.world, self._rules()
        may_accuse = world.state.header["requirement"] != self.restart_rule
        end = world.stage.journal.now() + world.timing.cap
        while world.stage.journal.now() < end:
            owed = next((id_ for id_, rule in rules.items() if not world.holds(rule)), None)
            if owed and not may_accuse:
                world.happens(all_of(*rules.values()), deadline=self._patience)
            elif owed:
                grace, extra = self._allowance(owed)
                if grace > world.timing.longest_wait and not world.happens(rules[owed]):
                    world.need_wait(grace, "a grace or a timeout")
                world.eventually(rules[owed], extra=grace + extra, requirement=owed)
                continue
            if self._has_changed:  # what was decided before the change has to land before the change counts as known
                world.wait_for_quiet()
                self._has_changed = False
            self._settle()
            world.wait_for_quiet()
            with world.frozen():
                if is_done := world.holds(everything := all_of(*rules.values())):
                    world.expect(everything)
                if is_done or not may_accuse:
                    text = "nothing is owed" if is_done else "nothing more happens"
                    world.stage.journal.note("rest", text=text, **self._facts_at_rest())
                    return
        world.stage.journal.note("trouble", message=f"The steps did not come to rest in {world.timing.cap:g} s.")
        world.wait_for_quiet()

    def _judge_waived(self) -> None:
        world = self.world
        for id_, rule in self._claimed_rules().items():
            if id_ in self.waived and id_ not in self._missed and not world.holds(rule):
                grace, extra = self._allowance(id_)
                if grace > world.timing.longest_wait:
                    continue
                if world.wait("waived", rule, world.timing.deadline + grace + extra, id_):
                    self._judge_progress()
                else:
                    self._missed.add(id_)

    def _rules(self) -> dict[str, Condition]:
        """A failure that the target file expects does not end the scenario, unless that is about it."""
        expected = {*self.world.target.file.expected_failures, *self.waived}
        own = self.world.state.header["requirement"]
        return {id_: rule for id_, rule in self._claimed_rules().items() if id_ == own or id_ not in expected}

    def _claimed_rules(self) -> dict[str, Condition]:
        return {
            id_: self._rule(id_, what)
            for id_, what in self.expected.items()
            if not self.world.target.why_unsupported(requirements()[id_]) and requirements()[id_].level in self.levels
        }

    @property
    def _patience(self) -> float:
        """How long to wait for a write that may never come."""
        return min(self.world.timing.deadline, max(2, 3 * self._turn))

    def _settle(self) -> None:
        start = self.world.stage.journal.now()
        self.world.settle()
        self._turn = self.world.stage.journal.now() - start

    def _turn_under_denial(self, fault: Fault) -> None:
        raise NotImplementedError

    def _await_return(self) -> None:
        self.world.settle()

    def _before_judging(self) -> None:
        """The fault has been lifted."""

    def _after_judging(self) -> None:
        """All is at rest."""

    def _facts_at_rest(self) -> dict[str, Any]:
        return {}

    def _rule(self, requirement: str, what: str) -> Condition:
        raise NotImplementedError

    def _allowance(self, requirement: str) -> tuple[float, float]:
        """What a rule may take beyond the deadline: a grace that the target sets, and how late that may be noticed."""
        raise NotImplementedError

    def _fill(self, node: str) -> list[Obj]:
        """Plants pods in all the free room of a node."""
        raise NotImplementedError

    def _add_like(self, node: str, name: str) -> None:
        raise NotImplementedError
