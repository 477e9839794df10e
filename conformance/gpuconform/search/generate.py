"""Seeded plans: the drills, and then drafts that are steered towards the pairs of steps that have come up least."""

import itertools
import random
from collections.abc import Iterator

from gpuconform.config.target import Target
from gpuconform.engine.plans import RESTS, Plan, Planner
from gpuconform.search.coverage import Coverage

_CANDIDATES = (1, 8)
"""Each plan is the most novel of so many, in turn. Steering alone would crowd out plain plans."""
_MOST_REPEATS = 200


def drafts(target: Target, planner: type[Planner], seed: int, *, about_restarts: bool = False) -> Iterator[Plan]:
    """With no plan twice, and the same for the same seed. It ends only if the planner has nothing new to offer."""
    pick, seen, repeats = random.Random(f"{seed}/{planner.name}").choice, set[str](), 0
    while repeats < _MOST_REPEATS:
        writer = planner(pick, target)
        writer.is_about_restarts = about_restarts
        plan = Plan(planner).of(writer.write())
        repeats += 1
        if str(plan) not in seen:
            seen.add(str(plan))
            repeats = 0
            yield plan


def plans(target: Target, planner: type[Planner], seed: int, *, about_restarts: bool = False) -> Iterator[Plan]:
    """What they are steered by is what was made up, and not what has run, so that no seed depends on a worker."""
    source = drafts(target, planner, seed, about_restarts=about_restarts)
    coverage, candidates = Coverage(), list[Plan]()
    pick = random.Random(f"{seed}/{planner.name}/drills").choice
    for steps in () if about_restarts else planner.drills(pick, target):
        coverage.add(drill := Plan(planner).of(steps))
        yield drill
    for count in itertools.cycle(_CANDIDATES):
        candidates = list(itertools.islice(source, count)) or candidates
        if not candidates:
            return
        best = max(candidates, key=lambda plan: coverage.novelty(plan) / cost_of(plan))
        candidates.remove(best)
        coverage.add(best)
        yield best


def cost_of(plan: Plan) -> int:
    """In rests, which take most of a scenario's time."""
    return 3 + sum(each.verb in RESTS for each in plan.steps)
