"""Which scenario a worker runs next, so that all of them finish together."""

import collections
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

LONG = 10
_HEAD_START = 3
_CHANGE_SECONDS = 5


class Work(NamedTuple):
    seconds: float
    set_up: Hashable = ()
    """To go from one to another, a worker has to restart something. It begins with the empty one."""


def in_order(work: Sequence[Work], workers: int) -> list[int]:
    """The given order, with each moved forward by the share of the run that it takes.

    With all long ones first the cores would idle at the start, and with one at the end the other workers would.
    """
    run = sum(each.seconds for each in work) / workers or 1

    def place(n: int) -> float:
        lead = _HEAD_START * work[n].seconds / run
        return n * (1 - lead) if lead < 1 else -lead

    return sorted(range(len(work)), key=place)


def choose(waiting: Sequence[Work], last: Work, others: Collection[Work]) -> int:
    """The position of a worker's next one. `last` is what it was given before, and `others` what the others were.

    Each set-up with enough to do gets a worker. Beyond that, one keeps its set-up until another has twice as much left
    for each. It is given its next scenario before it begins the last one, so the shortest has to sit behind a long one.
    """
    left, staff = collections.defaultdict[Hashable, float](float), collections.Counter(each.set_up for each in others)
    for each in waiting:
        left[each.set_up] += each.seconds

    def need(set_up: Hashable) -> tuple[bool, float]:
        seconds = left[set_up] / (staff[set_up] + 1)
        if set_up == last.set_up:
            return not staff[set_up], 2 * seconds + _CHANGE_SECONDS
        return not staff[set_up] and seconds >= LONG, seconds

    chosen = max(left, key=need)
    positions = (n for n, each in enumerate(waiting) if each.set_up == chosen)
    return min(positions, key=lambda n: waiting[n].seconds) if last.seconds >= LONG else next(positions)
