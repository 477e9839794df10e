"""Measures how long a scheduler takes over GPU work, which may be far longer than it takes over a probe.

In some scenarios a probe cannot ask for a GPU. A scheduler that serves such pods at once, and GPU pods in cycles of
seconds, would otherwise pass a `never` that ended before its next cycle.
"""

import contextlib

from gpuconform.engine.crashes import CrashWatch
from gpuconform.engine.first_probes import see_teardown_through
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.harness import Harness
from gpuconform.engine.waiting import ScenarioOver
from gpuconform.engine.world import Unsupported, World
from gpuconform.engine.worlds import open_world, tear_down
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import CannotStage

_SAMPLES = 3
_MARGIN = 1.5


def measure_pace(harness: Harness, fixture: type[Fixture], crashes: CrashWatch) -> None:
    """Stretches `quiet`. No rule is judged, since the scenarios ask for the same. A crash is kept for the next one."""
    path = harness.cluster.workspace.logs / f"pace-{fixture.area}-{harness.id}.jsonl"
    world, judge = open_world(harness, path, "", "pace")
    try:
        with contextlib.suppress(ScenarioOver, ApiError, CannotStage, Unsupported):
            if crashes.is_accounted_for:
                harness.prepare()
            if (turn := _time_for_a_turn(world, world.fixture(fixture))) is not None:
                harness.gpu_pace[fixture.fixture_name] = turn
                harness.timing = harness.timing.model_copy(update={"quiet": round(max(harness.timing.quiet, turn), 2)})
    finally:
        with contextlib.closing(world.stage.journal):
            tear_down(world)
            if not judge.has_crashed and not harness.cluster.trouble():
                see_teardown_through(harness, [fixture])
                world.note_crash()
    crashes.is_accounted_for = judge.has_crashed
    for crash in (each for each in judge.findings if each.kind == "crash"):
        crashes.before_first_scenario[fixture.sample_requirement] = f"On its first GPU work, {crash.message}"
    if judge.findings:
        harness.require_restart()


def _time_for_a_turn(world: World, fixture: Fixture) -> float | None:
    """After so long without progress, the scheduler has had a turn at GPU work. Zero if a settle shows that already."""
    submit, clock = fixture.sample_work(_SAMPLES), world.stage.journal.now
    if submit is None:
        return None
    world.settle()
    waits: list[float] = []
    for _ in range(_SAMPLES):
        is_served, start = submit(), clock()
        if not world.happens(is_served):
            return None
        waits.append(clock() - start)
        # The first arrives at any moment of a cycle. Each later one arrives as a cycle ends, and waits a whole one.
        if waits[1:] and waits[-1] < world.timing.quiet:
            return 0
    start = clock()
    world.settle()
    return _MARGIN * min(waits[1:]) if min(waits[1:]) > clock() - start else 0
