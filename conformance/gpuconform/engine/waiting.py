"""How a scenario waits: fairly to a slow implementation, and with every check written into the history."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator

from gpuconform.config.timing import Timing
from gpuconform.judge.conditions import Condition, before
from gpuconform.judge.judge import Judge, Mode
from gpuconform_clusters import interrupts
from gpuconform_clusters.base import Implementation
from gpuconform_clusters.kinds import POD
from gpuconform_fixtures.heartbeat import Heartbeat
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import is_probe, uid_of
from gpuconform_fixtures.stage import Stage
from gpuconform_fixtures.state import Change

_TICK = 0.1

Probe = Callable[[], Condition]
"""Sends something small through the implementation, and returns the condition that it was served."""


class ScenarioOver(BaseException):
    """The verdict is already certain. Not an Exception, so that a scenario's own handlers let it through."""


class Waiting:
    def __init__(
        self, stage: Stage, judge: Judge, timing: Timing, heartbeat: Heartbeat, implementation: Implementation
    ) -> None:
        self.stage = stage
        self.timing = timing
        self.implementation = implementation
        self.state = judge.view
        """Read it inside `with world.frozen():` if the implementation may be writing."""
        self.probes: list[Probe] = []
        """What `settle` sends. Each fixture adds its own."""
        self.traffic: list[Callable[[], None]] = []
        """Called about ten times a second during every wait."""
        self.progress_kinds: set[str] = set()
        """Keys of kinds other than pods whose change of phase or node is progress."""
        self.probes_may_block = False
        self.is_starting = False
        """The implementation has just been restarted, and has done nothing yet. A wait then allows for `startup`."""
        self._judge = judge
        self._journal = stage.journal
        self._heartbeat = heartbeat
        self._began = time.monotonic()
        self._checks = itertools.count()
        self._progress = 0.0
        self._settled = -1.0
        self._probe_latency: float | None = None
        self._ticked = 0.0
        self._journal.listeners.append(self._note_progress)

    @contextlib.contextmanager
    def never(
        self,
        condition: Condition,
        *,
        settle: bool = True,
        controlled: bool = False,
        requirement: str = "",
    ) -> Iterator[None]:
        """Fails if the condition holds at any moment of the block, or before the implementation has gone quiet.

        The block ends with a settle, unless it has just had one or `settle` is off. A control has to follow, unless
        the block itself shows the implementation at work and says so with `controlled`. To forbid something for a
        limited time, combine it with `within`.
        """
        check = self._open("never", condition, requirement)
        self._raise_if_over()
        yield
        if settle and self._settled < self.stage.last_write:
            self.settle()
        self.wait_for_quiet()
        self._journal.note("close", check=check, controlled=controlled)

    def within(self, seconds: float, what: str) -> Condition:
        """Holds for so long from now. With it, a `never` forbids only what comes too early, however slow the kit is."""
        return before(round(self._journal.now() + seconds, 4), what)

    def eventually(self, condition: Condition, *, extra: float = 0, requirement: str = "") -> None:
        """Fails unless the condition holds at some moment by the deadline, plus `extra` seconds. Sends no probe."""
        self._wait("eventually", condition, self.timing.deadline + extra, requirement)

    def at_rest(self, condition: Condition, *, extra: float = 0, requirement: str = "") -> None:
        """Fails unless the condition comes to hold, and still does after a settle and a quiet time."""
        check, start = self._open("rest", condition, requirement), self._journal.now()
        deadline = self.timing.deadline + extra
        while self._until(lambda: self._judge.is_met(check), start, deadline):
            self.settle()
            self.wait_for_quiet()
            with self.frozen():
                if self._judge.is_met(check) or self._journal.now() > start + max(self.timing.cap, deadline):
                    break
        self._close(check, start, deadline)

    def expect(self, condition: Condition, *, requirement: str = "") -> None:
        """Fails unless the condition holds now. Only for what waiting cannot change, such as a grant already made."""
        self._journal.note("close", check=self._open("rest", condition, requirement))
        self._raise_if_over()

    def control(
        self, condition: Condition, *, extra: float = 0, fallback: Callable[[], Condition] | None = None
    ) -> None:
        """Shows that the implementation was waiting, not dead. A miss is inconclusive.

        `fallback` makes a fresh, identical submission, for an implementation that does not wake up for the first.
        """
        deadline = self.timing.deadline + extra
        if fallback and not self._wait("attempt", condition, min(deadline, 3 + extra + 3 * self._quiet_time)):
            condition = fallback()
        self._wait("control", condition, deadline)

    def given(self, condition: Condition, *, extra: float = 0) -> None:
        """Waits for a step of the preparation that is up to the implementation. A miss is inconclusive."""
        self._wait("given", condition, self.timing.deadline + extra)

    def happens(self, condition: Condition, *, deadline: float | None = None) -> bool:
        """Waits, and tells whether the condition came to hold. Either way is allowed."""
        return self._wait("attempt", condition, self.timing.deadline if deadline is None else deadline)

    def holds(self, condition: Condition) -> bool:
        with self.frozen():
            return condition(self.state).holds

    def frozen(self) -> contextlib.AbstractContextManager[object]:
        """Keeps `state` still while it is read. Write nothing inside."""
        return self._journal.changed

    def settle(self) -> None:
        """Returns when the implementation has seen everything so far and has had a turn at it."""
        start = self._journal.now()
        self._journal.note("settling")
        self.sleep(self.stage.last_node_write + self.timing.inventory_lag - start)
        served = self._send_probes() and self._send_probes()
        self._journal.note("settled", by="probes" if served else "time")
        self._settled = start

    def wait_for_quiet(self) -> None:
        """Returns when nothing has progressed for a while, and the history has caught up."""
        self._until(lambda: False, self._journal.now(), self._quiet_time)
        self.stage.drain()
        self._raise_if_over()

    def sleep(self, seconds: float) -> None:
        """Lets a grace or a timeout run out."""
        if seconds > 0:
            end = self._journal.now() + seconds
            self._until(lambda: self._journal.now() >= end, end, 0)

    def mark_progress(self) -> None:
        """For progress that is not a change of an object, such as a grant."""
        self._progress, self.is_starting = self._journal.now(), False

    def note_crash(self) -> None:
        """The kit's own trouble comes first, since a program may well exit when its API server does."""
        crash = None if self._judge.has_crashed else self.implementation.crashed()
        if trouble := self.stage.cluster.trouble() or self._journal.lost:
            if not self.state.notes("disturbance"):
                self._journal.append("disturbance", message=trouble)
        elif crash:
            self._journal.append("crash", message=crash, stalled=self._stalled())

    @property
    def _quiet_time(self) -> float:
        return max(self.timing.quiet, self._probe_latency or 0)

    def _send_probes(self) -> bool:
        """Once a probe was served, a later one that is not is taken to be behind a strict queue."""
        if not self.probes:
            return True
        sent = [probe() for probe in self.probes]
        start = self._journal.now()
        for served in sent:
            if self._probe_latency is None:
                self._wait("given", served, self.timing.first_contact)
            elif not self.happens(served, deadline=self.timing.blocked_probe if self.probes_may_block else None):
                if self._stalled():
                    self._journal.note("trouble", message="The cluster stalled while a probe was under way.")
                    raise ScenarioOver
                return False
        self._probe_latency, self.is_starting = self._journal.now() - start, False
        return True

    def _wait(self, mode: Mode, condition: Condition, deadline: float, requirement: str = "") -> bool:
        if self.is_starting and mode != "attempt":
            deadline = max(deadline, self.timing.startup)
        check, start = self._open(mode, condition, requirement), self._journal.now()
        self._until(lambda: self._judge.is_met(check), start, deadline)
        return self._close(check, start, deadline)

    def _open(self, mode: Mode, condition: Condition, requirement: str) -> int:
        if not isinstance(condition, Condition):
            raise TypeError(f"expected a condition, such as gang.is_admitted, and got {condition!r}")
        check = next(self._checks)
        self._journal.note("open", check=check, mode=mode, condition=vars(condition), requirement=requirement)
        self._raise_if_over()
        return check

    def _close(self, check: int, start: float, deadline: float) -> bool:
        if not self._judge.is_met(check):
            self.stage.drain()
            self.note_crash()
        with self.frozen():
            met, now = self._judge.is_met(check), self._journal.now()
            miss = {"deadline": deadline, "waited": now - start, "stalled": 0 if met else self._stalled()}
            capped = now - start >= max(self.timing.cap, deadline) and now - self._progress < deadline
            self._journal.note("close", check=check, **({} if met else {**miss, "capped": capped}))
        self._raise_if_over()
        return met

    def _until(self, ready: Callable[[], bool], start: float, deadline: float) -> bool:
        """The deadline counts from the last progress, up to the cap."""
        while True:
            with self.frozen():
                self._raise_if_over()
                if ready():
                    return True
                end = min(max(start, self._progress) + deadline, start + max(self.timing.cap, deadline))
                if (left := end - self._journal.now()) <= 0:
                    return False
                self._journal.changed.wait_for(lambda: ready() or self._judge.is_decided, min(left, _TICK))
            if self._journal.now() - self._ticked >= _TICK:
                self._ticked = self._journal.now()
                interrupts.check()
                self.note_crash()
                for send in self.traffic:
                    send()

    def _raise_if_over(self) -> None:
        if self._judge.is_decided:
            raise ScenarioOver

    def _stalled(self) -> float:
        longest = self._heartbeat.longest_stall(self._began)
        return round(longest, 2) if longest > self.timing.stall else 0

    def _note_progress(self, entry: Entry) -> None:
        change = self.state.change
        if change and not is_probe(change.new) and self._is_progress(change):
            self._progress, self.is_starting = entry["at"], False

    def _is_progress(self, change: Change) -> bool:
        old, new = change.old or {}, change.new
        if change.kind == POD.key:
            ungated = old and old["spec"].get("schedulingGates") != new["spec"].get("schedulingGates")
            return change.is_bind or bool(ungated) or (self.state.is_evicted(uid_of(new)) and change.starts_deletion)
        before, after = old.get("status") or {}, new.get("status") or {}
        return change.kind in self.progress_kinds and any(before.get(k) != after.get(k) for k in ("phase", "nodeName"))
