"""One fault of a list of steps: it waits for its write, strikes, and is lifted at the next check."""

import contextlib
import threading
from collections.abc import Callable

from gpuconform.config.target import Target
from gpuconform.engine.plans import do
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_fixtures.faults.rules import Request, Rule

CHANGES = ("cordon", "fill", "remove")
"""The write is denied, and meanwhile this is done to the node that it is about."""
BLINDING = ("lag", "break")
"""Writes land, and news of the resource is kept back."""
PAIRS = ("lose-lag", "lose-break", "refuse-lag")
"""Two at once: the write meets the first, and news of its resource is kept back from just before it."""
AT_A_WRITE = ("refuse", "conflict", "lose", "deny", *CHANGES, *PAIRS)
AT_ANY_TIME = ("kill", *BLINDING)
STORM = "storm"
"""Each write to each object is first refused, then meets a conflict, and then lands with its reply lost."""
LISTEN = "none"
"""No fault. The writes are listed in the history."""
FAULT = do.fault(LISTEN)
"""Marks where the fault of a `Sweep` is armed."""
_ONCE = {"refuse": 500, "conflict": 409}
_DENIED = 422  # no client repeats this by itself, so each further attempt is a decision of the implementation's


@condition("the fault has struck", name="fault/has-struck")
def has_struck(view: View, since: int) -> Seen:
    struck = any(entry.get("step") and entry["seq"] > since for entry in view.notes("fault"))
    return seen(struck, f"the fault has {'' if struck else 'not '}struck")


def blinding_of(kind: str) -> str:
    """What a kind of fault does to the watches, if anything."""
    last = kind.rpartition("-")[2]
    return last if last in BLINDING else ""


def _unclaimed_recovery(target: Target, area: str, kind: str) -> str:
    """The feature that a target would have to claim to owe progress after this fault. Safety is owed all the same."""
    feature = "restart" if kind == "kill" else "api-faults"
    exists = any(each.name == area and feature in each.features for each in target.areas)
    return feature if exists and not target.tables.claims(area, feature) else ""


class Fault:
    def __init__(
        self,
        world: World,
        kind: str,
        at: str,
        nth: int,
        *,
        area: str,
        role: str,
        concerns: Callable[[Request], bool],
        node_of: Callable[[Request], str],
    ) -> None:
        if kind not in ((*AT_A_WRITE, *AT_ANY_TIME) if at else (*AT_ANY_TIME, STORM)) + (LISTEN,) or nth < 1:
            raise ValueError(
                f"a fault is {STORM} or one of {', '.join(AT_ANY_TIME)}. "
                f"With at='WRITE', it is one of the latter or of {', '.join(AT_A_WRITE)}"
            )
        self.kind = kind
        self.blinding = blinding_of(kind)
        self.hit: Request | None = None
        self.killed = ""
        """The role that has to be started again."""
        self.node = ""
        self._world, self._at, self._left, self._concerns, self._node_of = world, at, nth, concerns, node_of
        self._name = f"{kind} at {at} {nth}" if at else kind
        unclaimed = _unclaimed_recovery(world.target, area, kind)
        self._excuse = {"unclaimed": unclaimed} if unclaimed else {}
        self._heard: list[Request] = []
        self._lock = threading.RLock()
        self._lifted = False
        self._stack = contextlib.ExitStack()
        world.cleanup.callback(self.lift)
        self._since = world.state.entry["seq"]
        if kind == LISTEN:
            self._stack.enter_context(world.proxy.applying(Rule(self._listen)))
        elif kind == STORM:
            for rule in self._storm():
                self._stack.enter_context(world.proxy.applying(rule))
        elif at:
            self._stack.enter_context(world.proxy.applying(self._rule()))
        else:
            self._strike(Request(role, ""))

    @property
    def is_waiting(self) -> bool:
        return (bool(self._at) or self.kind == STORM) and self.hit is None

    @property
    def has_struck(self) -> Condition:
        return has_struck(self._since)

    def disarm(self) -> bool:
        """If it has not struck by now, it never will. Returns whether it has."""
        with self._lock:
            self._left = -1
            return self.hit is not None

    def lift(self) -> None:
        with self._lock:
            lifted, self._lifted, self._left = self._lifted, True, -1
            self._stack.close()
        if self.kind == LISTEN and not lifted:
            writes = [
                {
                    "write": each.what,
                    "name": each.name,
                    "node": bool(self._node_of(each)),
                    "watched": self._world.proxy.is_watched(each.resource, role=each.role),
                }
                for each in self._heard
            ]
            self._world.stage.journal.note("writes", writes=writes, text=f"{len(writes)} were made")

    def _listen(self, request: Request) -> bool:
        if self._concerns(request):
            self._heard.append(request)
        return False

    def _rule(self) -> Rule:
        if self.kind in PAIRS:
            lands = self.kind.startswith("lose")
            return Rule(self._matches, 0 if lands else _ONCE["refuse"], lands, first=self._strike)
        if self.kind in _ONCE:
            return Rule(self._matches, _ONCE[self.kind], then=self._strike)
        if self.kind in ("lose", "kill"):
            return Rule(self._matches, lands=True, then=self._strike)
        if self.kind in BLINDING:
            return Rule(self._matches, harmless=True, then=self._strike)
        return Rule(self._matches, _DENIED, times=None, then=self._strike)

    def _storm(self) -> list[Rule]:
        """The proxy takes the first rule that matches, and each matches a write once."""

        def once() -> Callable[[Request], bool]:
            taken: set[tuple[str, str, str]] = set()

            def matches(request: Request) -> bool:
                write = request.what, request.namespace, request.name
                if self._left < 0 or write in taken or not self._concerns(request):
                    return False
                taken.add(write)
                self.hit = self.hit or request
                return True

            return matches

        answers = [(status, False) for status in _ONCE.values()] + [(0, True)]
        return [Rule(once(), status, lands, times=None, then=self._strike) for status, lands in answers]

    def _matches(self, request: Request) -> bool:
        """Runs under the proxy's lock, so it takes no other."""
        if request.what != self._at or not self._concerns(request):
            return False
        if self.hit:
            return request.name == self.hit.name
        self._left -= 1
        if self._left == 0:
            self.hit = request
        return self.hit is not None

    def _strike(self, request: Request) -> None:
        with self._lock:
            if self._lifted or self._world.holds(self.has_struck):
                return
            self.hit, self.node = request, self._node_of(request)
            if self.kind == "kill":
                self._world.implementation.stop_role(request.role)
                self.killed = request.role
            elif self.blinding == "lag":
                self._stack.enter_context(self._world.proxy.delayed_watches(request.resource))
            elif self.blinding == "break":
                self._stack.enter_context(self._world.proxy.broken_watches(request.resource))
            self._world.stage.journal.note("fault", action="on", fault=self._name, step=True, **self._excuse)
