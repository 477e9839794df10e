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
        self.before_probes: list[Callable[[], None]] = []
        """Called as a settle begins."""
        self.on_unserved_probe: Callable[[Condition], None] = lambda _: None
        """For a scenario that can tell which rule that breaks. Otherwise it is `inconclusive`."""
        self.traffic: list[Callable[[], None]] = []
        """Called about ten times a second during every wait."""
        self.progress_kinds: set[str] = set()
        """Keys of kinds other than pods whose change of phase or node is progress."""
        self.probes_may_block = False
        """The target serves in a strict order, so a probe may wait behind the scenario's own work."""
        self.is_own = bool(judge.view.header.get("own"))
        """The scenario is a user's, or is made of steps."""
        self.starts = 0
        """How often the scenario has started a role again."""
        self.allowance = 0.0
        """Added to every deadline of a promise or a control."""
        self.on_failure: Callable[[], None] = lambda: None
        """Called once something has gone wrong, before any block of the scenario is left."""
        self._judge = judge
        self._journal = stage.journal
        self._heartbeat = heartbeat
        self._began = time.monotonic()
        self._checks = itertools.count()
        self._progress = 0.0
        self._settled = -1.0
        self._probe_latency: float | None = None
        self._ticked = 0.0
        self._blocks = 0
        self._unserved: Condition | None = None
        self._journal.listeners.append(self._note_progress)

    @contextlib.contextmanager
    def never(self, condition: Condition, *, settle: bool = True, requirement: str = "") -> Iterator[None]:
        """Fails if the condition holds at any moment of the block, or before the implementation has gone quiet.

        The block ends with a settle, unless it has just had one or `settle` is off. A control has to follow. To
        forbid something for a limited time, combine it with `within`.
        """
        check, opened = self._open("never", condition, requirement), self._journal.now()
        yield
        if settle and self._settled < max(opened, self.stage.last_write):
            self.settle()
        self.wait_for_quiet()
        self._journal.note("close", check=check)

    def within(self, seconds: float, what: str) -> Condition:
        """Holds for so long from now. With it, a `never` forbids only what comes too early, however slow the kit is."""
        return before(round(self._journal.now() + seconds, 4), what)

    def eventually(self, condition: Condition, *, extra: float = 0, requirement: str = "") -> None:
        """Fails unless the condition holds at some moment by the deadline, plus `extra` seconds. Sends no probe."""
        self.wait("eventually", condition, self.timing.deadline + extra + self.allowance, requirement)

    def at_rest(self, condition: Condition, *, extra: float = 0, requirement: str = "") -> None:
        """Fails unless the condition comes to hold, and still does after a settle and a quiet time."""
        check, start = self._open("rest", condition, requirement), self._journal.now()
        deadline = self.timing.deadline + extra + self.allowance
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
        if fallback and not self.happens(condition, deadline=min(self.timing.deadline, self.patience) + extra):
            condition = fallback()
        self.wait("control", condition, self.timing.deadline + extra + self.allowance)

    def given(self, condition: Condition, *, extra: float = 0) -> None:
        """Waits for a step of the preparation that is up to the implementation. A miss is inconclusive."""
        self.wait("given", condition, self.timing.deadline + extra + self.allowance)

    def happens(self, condition: Condition, *, deadline: float | None = None) -> bool:
        """Waits, and tells whether the condition came to hold. Either way is allowed."""
        return self.wait("attempt", condition, self.timing.deadline if deadline is None else deadline)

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
        for prepare in self.before_probes:
            prepare()
        known = self.stage.last_node_change + self.timing.inventory_lag
        self.sleep(max(known, self.stage.last_new_node + self.timing.until_a_node_is_known) - self._journal.now())
        served = self._send_probes() and self._send_probes()
        self._journal.note("settled", by="probes" if served else "time" if self._is_blocked else "nobody")
        self._settled = start

    def await_probe(self, served: Condition) -> bool:
        """The first one after a start is a step of the preparation. A later one that is not served ends nothing."""
        may_be_starting = self._probe_latency is None and not self._blocks
        if may_be_starting and not (self.probes_may_block and self.starts):
            return self.wait("given", served, self.timing.first_contact)
        blocked = self.timing.first_contact if may_be_starting else self._blocked_time
        if self.wait("probe", served, blocked if self._is_blocked else self.timing.deadline):
            return True
        if self._stalled():
            self._journal.note("trouble", message="The cluster stalled while a probe was under way.")
            raise ScenarioOver
        if not self._is_blocked:
            self._unserved = served
            self.on_unserved_probe(served)
        return False

    @contextlib.contextmanager
    def blocking_probes(self) -> Iterator[None]:
        """The kit itself may be keeping the implementation from serving them, so time stands in."""
        self._blocks += 1
        try:
            yield
        finally:
            self._blocks -= 1

    @property
    def patience(self) -> float:
        """Time for a few turns of the implementation, where no probe can tell and no failure rests on it."""
        return self.timing.blocked_probe + 3 * self._quiet_time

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

    def next_second(self) -> None:
        """What is created from now on is younger than all before it. Creation times are whole seconds."""
        self.sleep(1)

    def outlast(self, seconds: float, what: str) -> None:
        """As `sleep`, and the history shows that it did."""
        running = self.within(seconds, what)
        self.sleep(seconds)
        self.given(~running)

    def mark_progress(self) -> None:
        """For progress that is not a change of an object, such as a grant."""
        self._progress = self._journal.now()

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

    @property
    def _is_blocked(self) -> bool:
        return self.probes_may_block or self._blocks > 0

    @property
    def _blocked_time(self) -> float:
        return max(self.timing.blocked_probe, 2 * self._quiet_time)

    def _send_probes(self) -> bool:
        sent = [probe() for probe in self.probes]
        start = self._journal.now()
        if not all(map(self.await_probe, sent)):
            return False
        self._probe_latency = self._journal.now() - start if sent else self._probe_latency
        return True

    def wait(self, mode: Mode, condition: Condition, deadline: float, requirement: str = "") -> bool:
        """A wait that can fail nobody is cut short once it is hopeless, or while an earlier probe is unserved."""
        check, start = self._open(mode, condition, requirement), self._journal.now()

        def is_met() -> bool:
            return self._judge.is_met(check)

        def is_in_vain() -> bool:
            is_stuck = self._unserved is not None and not self._unserved(self.state)
            return mode not in ("eventually", "waived") and (is_stuck or self._judge.is_hopeless(check))

        if self._until(lambda: is_met() or is_in_vain(), start, deadline):
            shortened = min(deadline, self.patience)
            self._until(lambda: is_met() or not is_in_vain(), start, shortened)
            with self.frozen():
                deadline = shortened if is_in_vain() else deadline
            self._until(is_met, start, deadline)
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
                for send in list(self.traffic):
                    send()

    def _raise_if_over(self) -> None:
        if self._judge.findings or self._judge.is_decided:
            self.on_failure()
        if self._judge.is_decided:
            raise ScenarioOver

    def _stalled(self) -> float:
        longest = self._heartbeat.longest_stall(self._began)
        return round(longest, 2) if longest > self.timing.stall else 0

    def _note_progress(self, entry: Entry) -> None:
        change = self.state.change
        if change and not is_probe(change.new) and self._is_progress(change):
            self._progress = entry["at"]

    def _is_progress(self, change: Change) -> bool:
        old, new = change.old or {}, change.new
        if change.kind == POD.key:
            ungated = old and old["spec"].get("schedulingGates") != new["spec"].get("schedulingGates")
            return change.is_bind or bool(ungated) or (self.state.is_evicted(uid_of(new)) and change.starts_deletion)
        before, after = old.get("status") or {}, new.get("status") or {}
        return change.kind in self.progress_kinds and any(before.get(k) != after.get(k) for k in ("phase", "nodeName"))
