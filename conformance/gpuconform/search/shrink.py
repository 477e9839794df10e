"""Cuts a failing plan down. A try takes seconds, so several are under way at once."""

import itertools
from collections.abc import Iterator

from gpuconform.engine.plans import RESTS, Plan, Step

_UNTRIED, _FAILED = 1, 2


def cuts(plan: Plan) -> Iterator[tuple[str, Plan]]:
    """Each smaller plan, the boldest first, under a name that means the same cut in a plan that is cut further."""
    steps = plan.steps
    rests = [n for n, each in enumerate(steps) if each.verb in RESTS]
    for start, end in itertools.pairwise([*rests, len(steps)]):
        if end - start > 2:
            yield f"from {steps[start + 1]} on", plan.of(steps[:start] + steps[end:])
    for n in (n for n in rests if steps[n].verb == "fault"):
        yield f"a check for {steps[n]}", plan.of((*steps[:n], Step("check"), *steps[n + 1 :]))
    without = [plan.of(steps[:n] + steps[n + 1 :]) for n in range(len(steps))]  # with all that is about what it makes
    for n, step in sorted(
        enumerate(steps), key=lambda pair: (pair[1].verb == "check", len(without[pair[0]].steps), -pair[0])
    ):
        yield f"no {step} after {steps[n - 1] if step.verb == 'check' else ''}", without[n]
    for n, step in enumerate(steps):
        for simpler in plan.planner.simpler(step):
            yield f"just {simpler}", plan.of((*steps[:n], simpler, *steps[n + 1 :]))


def size_of(plan: Plan) -> tuple[int, int, int]:
    numbers = sum(value for step in plan.steps for value in step.args if isinstance(value, int))
    return len(plan.steps), sum(len(step.args) + len(step.keywords) for step in plan.steps), numbers


class Shrinker:
    """Ask `candidate` for a plan to try, and tell `learn` how it went, in any order."""

    def __init__(self, plan: Plan) -> None:
        self.failing = [plan]
        """Each smaller than the one before."""
        self._cut_of: dict[str, str] = {}
        self._ranks: dict[str, int] = {}

    def candidate(self) -> Plan | None:
        """A cut that worked on a larger plan comes first, and one that did not comes last."""
        best = self.failing[-1]
        fresh = [
            (cut, plan)
            for cut, plan in cuts(best)
            if plan.steps and str(plan) not in self._cut_of and size_of(plan) < size_of(best)
            if not (cut.startswith("just") and self._ranks.get(cut) == _FAILED)
        ]
        if not fresh:
            return None
        cut, plan = min(fresh, key=lambda pair: self._ranks.get(pair[0], _UNTRIED))
        self._cut_of[str(plan)], self._ranks[cut] = cut, _FAILED
        return plan

    def learn(self, plan: Plan, ran: Plan | None) -> None:
        """`ran` is the part of the plan that led to the failure, or None if there was none."""
        if ran:
            self._ranks[self._cut_of[str(plan)]] = 0
            if size_of(ran) < size_of(self.failing[-1]):
                self.failing.append(ran)
