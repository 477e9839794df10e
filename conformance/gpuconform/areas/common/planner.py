"""The usual shape of a generated plan: some nodes, and then rounds of a fault or a check and a few steps.

Each plan uses only some kinds of step. Bugs that need the same kind several times are found sooner that way than when
every plan has a little of everything.
"""

import itertools
from collections.abc import Callable
from typing import Any

from gpuconform.areas.common.faults import AT_ANY_TIME, CHANGES, PAIRS, STORM
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Planner, Step, do
from gpuconform.engine.registry import requirements

Made = Step | list[Step] | None
Move = Callable[[], Made]
BASIC_FAULTS = ("refuse", "conflict", "lose", "lag", "break", "kill", *PAIRS)


class NodePlanner(Planner):
    """It knows what it has named so far, and nothing of what the implementation will have done."""

    steps_module = "gpuconform.steps"
    has_faults_at_any_time = True
    """Otherwise each waits for a write."""

    def __init__(self, pick: Pick, target: Target) -> None:
        super().__init__(pick, target)
        self.nodes: list[str] = []
        self.most_nodes = 4
        self.kinds_of_fault: list[str] = []
        """Those that this plan may have."""
        self._serial = itertools.count(1)

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        """Every target meets failed writes and restarts. Its features decide only whether it owes progress after."""
        return [*BASIC_FAULTS, "deny", *CHANGES]

    def write(self) -> list[Step]:
        steps = [*self.opening()]
        moves = [*self.usual_moves(), *(move for move in self.other_moves() if self.chance(40))]
        if self.chance(65) and self.has_proxy(self.target):
            self.kinds_of_fault = self.faults(self.target)
        for _ in range(self.number(2, 3)):
            steps.append(self.fault(self.kinds_of_fault) if self.kinds_of_fault and self.chance(60) else do.check())
            steps += [self.pick(self.usual_moves())(), *(self.pick(moves)() for _ in range(self.number(1, 4)))]
        if self.is_about_restarts and (trips := self.round_trips()):
            steps += [do.check(), self.for_a_while(*self.pick(trips))(), do.check()]
        steps += [*self.closing(), *self.restart()]
        return [step for each in steps if each for step in _listed(each)]

    def number(self, least: int, most: int) -> int:
        return self.pick(range(least, most + 1))

    def chance(self, percent: int) -> bool:
        return self.number(0, 19) * 5 >= 100 - percent

    def new_name(self, letter: str) -> str:
        return f"{letter}{next(self._serial)}"

    def node(self) -> Step | None:
        if len(self.nodes) >= self.most_nodes:
            return None
        self.nodes.append(f"n{len(self.nodes) + 1}")
        return Step("node", (self.nodes[-1], *self.node_size()), self.node_traits())

    def on_node(self, *verbs: str) -> Move:
        return lambda: Step(self.pick(verbs), (self.pick(self.nodes),))

    def for_a_while(self, verb: str, undoing: str) -> Move:
        """Something befalls a node, has time to be noticed, and is undone."""

        def move() -> list[Step]:
            node = self.pick(self.nodes)
            return [Step(verb, (node,)), do.check(), Step(undoing, (node,))]

        return move

    def round_trips(self) -> list[tuple[str, str]]:
        """A step and its undoing. A false memory is most often of something that came and went."""
        return [("down", "up"), ("down", "up"), ("remove", "rejoin")]

    def restart(self) -> list[Step]:
        """Now and then, where the target claims that it changes nothing."""
        is_claimed = bool(self.restart_rule) and not self.target.why_unsupported(requirements()[self.restart_rule])
        is_due = self.chance(15) and is_claimed and self.has_proxy(self.target)
        return [do.restart()] * (is_due or self.is_about_restarts)

    def opening(self) -> list[Made]:
        return [self.node() for _ in range(self.pick((1, 1, 2, 2, 3)))]

    def closing(self) -> list[Step]:
        return []

    def node_size(self) -> list[int]:
        raise NotImplementedError

    def node_traits(self) -> dict[str, Any]:
        return {}

    def usual_moves(self) -> list[Move]:
        """One of these follows each fault, since they call for writes."""
        raise NotImplementedError

    def other_moves(self) -> list[Move]:
        raise NotImplementedError

    def writes(self) -> list[str]:
        """The kinds of write that a fault may wait for."""
        raise NotImplementedError

    def fault(self, kinds: list[str]) -> Step:
        kind = self.pick([*kinds, *(each for each in kinds if each in AT_ANY_TIME)])
        if kind == STORM or (kind in AT_ANY_TIME and self.has_faults_at_any_time and self.chance(50)):
            return Step("fault", (kind,))
        return Step("fault", (kind,), without_defaults(at=self.pick(self.writes()), nth=self.pick((0, 0, 2, 3))))


def _listed(made: Step | list[Step]) -> list[Step]:
    return made if isinstance(made, list) else [made]


def without_defaults(**keywords: Any) -> dict[str, Any]:
    """Leaves out what stands for a default, so that a saved scenario is short."""
    return {key: value for key, value in keywords.items() if value}
