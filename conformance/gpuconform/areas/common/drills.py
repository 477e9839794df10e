"""Drills: plain, tight worlds, over which the faults and events of an area are dealt like cards.

In a plan of random steps, most meet nothing: a node is cordoned when it is full, or a pod ends that never ran.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from gpuconform.areas.common.faults import AT_ANY_TIME, STORM
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Planner, Step, do

T = TypeVar("T")
Event = Callable[[str, str], list[Step]]
"""What befalls a node, or the work that runs on it. It gets the names of both."""


def on_node(*verbs: str) -> Event:
    """With time for each to be noticed before the next."""
    return lambda node, _: [each for verb in verbs for each in (do.check(), Step(verb, (node,)))][1:]


def on_work(verb: str, *args: str) -> Event:
    return lambda _, work: [Step(verb, (work, *args))]


def shuffled(pick: Pick, things: Sequence[T]) -> list[T]:
    left = list(things)
    return [left.pop(pick(range(len(left)))) for _ in things]


def deal(
    planner: type[Planner], pick: Pick, target: Target, events: Sequence[T], most: int
) -> Iterator[tuple[list[Step], list[T]]]:
    """For each drill, at most one fault and `most` events. The faults are those that wait for no particular write."""
    kinds = [each for each in (STORM, *AT_ANY_TIME) if each in planner.faults(target) and planner.has_proxy(target)]
    faults, deck = [[do.fault(each)] for each in shuffled(pick, kinds)], shuffled(pick, events)
    count = max(len(faults), -(-len(deck) // most))
    return zip(itertools.chain(faults, itertools.repeat([])), (deck[n::count] for n in range(count)), strict=False)
