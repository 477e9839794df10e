"""A scenario's faults. None is lifted before the implementation has run into it."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator

from gpuconform.engine.harness import Harness
from gpuconform.engine.waiting import Waiting
from gpuconform.judge.conditions import Condition, struck
from gpuconform.judge.judge import Judge
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.faults.admission import Refusals, Verb, describe
from gpuconform_fixtures.faults.proxy import FaultProxy
from gpuconform_fixtures.faults.rules import Rule
from gpuconform_fixtures.stage import KitError, Stage

_BACK_OFF = 2
"""Once it has run into a fault, the implementation may back off for so many more deadlines."""


class Fault:
    """One that is on."""

    def __init__(self, world: "Faulting", number: int, what: str, count: Callable[[], int], pause: float) -> None:
        """`count` tells how often it has been run into, and is asked no more often than every `pause` seconds."""
        self._world, self._number, self._what, self._count, self._pause = world, number, what, count, pause
        self._noted = 0
        self._is_awaited = False
        self._next_look = 0.0

    def await_hit(self, *, unless: Condition | None = None) -> None:
        """Waits until the implementation has run into the fault, or has shown by `unless` that it has no need to."""
        if not self._is_awaited:
            self._is_awaited = True
            self._await(1, unless)

    def await_another_hit(self) -> None:
        self._await(self._count() + 1, None)

    def _await(self, times: int, unless: Condition | None) -> None:
        world, hit = self._world, struck(self._number, self._what, times)
        self._look()
        world.traffic.append(self._look)
        world.wait("fault", hit if unless is None else hit | unless, world.timing.deadline + world.allowance)
        world.traffic.remove(self._look)
        world.allowance = 0 if world.is_own else _BACK_OFF * world.timing.deadline

    def _look(self) -> None:
        journal = self._world.stage.journal
        if journal.now() >= self._next_look:
            if (count := self._count()) > self._noted:
                self._noted = count
                journal.note("struck", fault=self._number, times=count, text=f"{self._what}, {count} time(s) so far")
            self._next_look = journal.now() + self._pause


class Faulting(Waiting):
    def __init__(self, harness: Harness, stage: Stage, judge: Judge) -> None:
        super().__init__(stage, judge, harness.timing, harness.heartbeat, harness.implementation)
        self.harness = harness
        self.faults: list[Fault] = []
        """Those that are on."""
        self.refusals = Refusals(stage, harness.policies, self.timing.kit)
        """For steps, which judge by themselves what came of one."""
        self._numbers = itertools.count(1)

    @contextlib.contextmanager
    def refusing(self, obj: Obj, *verbs: Verb) -> Iterator[Fault]:
        """Refuses the implementation's `bind`, `delete`, `update`, `status` or `create` of one object.

        The end of the block waits, up to the deadline, until it has tried.
        """
        policies = self.harness.policies
        policies.install()
        earlier = policies.denials()
        with (
            self.refusals.refuse(obj, *verbs),
            self.injected(describe(obj, verbs), lambda: policies.denials() - earlier, pause=0.3) as fault,
        ):
            yield fault

    @contextlib.contextmanager
    def failing(self, rule: Rule, what: str) -> Iterator[Fault]:
        """Applies a rule of the fault proxy."""
        with self.proxy.applying(rule), self.injected(what, lambda: len(rule.hits)) as fault:
            yield fault

    @contextlib.contextmanager
    def delaying(self, resource: str, process: str) -> Iterator[None]:
        """News of a resource reaches a process only when the block ends. One with no watch cannot be made late."""
        what, watches = f"delay what {process} hears of {resource}", self.proxy.is_watched(resource, process=process)
        with (
            self.proxy.delayed_watches(resource, process) as hold,
            self.injected(what, lambda: hold.hits) if watches else contextlib.nullcontext(),
        ):
            yield

    @contextlib.contextmanager
    def breaking(self, resource: str) -> Iterator[Fault]:
        """Watches of a resource end, and what happens to it in the block shows only in a new list."""
        what = f"break the watches of {resource}"
        with self.proxy.broken_watches(resource) as hold, self.injected(what, lambda: hold.hits) as fault:
            yield fault

    @property
    def proxy(self) -> FaultProxy:
        """For steps, which judge by themselves whether a fault struck. It needs a scenario with `proxy=True`."""
        if not self.harness.is_proxied:
            raise KitError("The scenario uses the fault proxy, so it has to be declared with proxy=True.")
        return self.harness.proxy

    @contextlib.contextmanager
    def stopped(self, role: str) -> Iterator[None]:
        """Kills the programs of a role, and starts them again when the block ends."""
        with self._starting_again(role, f"stop the {role}"):
            self.implementation.stop_role(role)
            with self.blocking_probes():
                yield
        self.implementation.start_role(role)

    def add_replica(self, role: str) -> list[str]:
        """Runs a second copy until the scenario ends, and returns the names of its processes."""
        self.harness.is_serving = False  # the next scenario may find the copy's lease
        return self.implementation.add_replica(role)

    def restart(self, role: str) -> None:
        """Kills the programs of a role, and starts them again."""
        with self._starting_again(role, f"restart the {role}"):
            self.implementation.restart_role(role)

    @contextlib.contextmanager
    def _starting_again(self, role: str, what: str) -> Iterator[None]:
        note = functools.partial(self.stage.journal.note, "fault", fault=what)
        self.note_crash()  # or the restart would hide it
        self.harness.is_serving = False
        note(action="on", starts=role)
        yield
        note(action="off", starts=role)
        self.starts += 1
        self._probe_latency = None  # the next probe may take as long as a first one

    @contextlib.contextmanager
    def injected(self, what: str, count: Callable[[], int], *, pause: float = 0) -> Iterator[Fault]:
        """For a fault that is on during the block. `count` tells how often it has been run into."""
        self.faults.append(fault := Fault(self, next(self._numbers), what, count, pause))
        with self.blocking_probes():
            yield fault
            fault.await_hit()
        self.faults.remove(fault)
