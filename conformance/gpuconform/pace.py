"""Measures how long a scheduler takes over GPU work, which may be far longer than it takes over a probe.

A probe asks for no GPU. A scheduler that serves such pods at once, and GPU pods in cycles of seconds, would otherwise
pass a `never` that ended before its next cycle.
"""

from gpuconform.drivers import Driver
from gpuconform.world import World

_SAMPLES = 3
_MARGIN = 1.5


def quiet_time_for(world: World, driver: Driver) -> float:
    """The silence that shows that the scheduler has had a turn at GPU work. Zero if a settle shows that already."""
    submit, clock = driver.sample_work(_SAMPLES), world.stage.journal.now
    if submit is None:
        return 0
    world.settle()
    waits: list[float] = []
    for _ in range(_SAMPLES):
        is_served, start = submit(), clock()
        if not world.happens(is_served):
            return 0
        waits.append(clock() - start)
        # The first arrives at any moment of a cycle. Each later one arrives as a cycle ends, and waits a whole one.
        if waits[1:] and waits[-1] < world.timing.quiet:
            return 0
    start = clock()
    world.settle()
    return _MARGIN * min(waits[1:]) if min(waits[1:]) > clock() - start else 0
