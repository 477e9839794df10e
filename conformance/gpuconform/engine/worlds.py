"""Opens a world with its history and its judge, and tears it down."""

from pathlib import Path

from gpuconform.engine.harness import Harness
from gpuconform.engine.registry import areas_of, installed_areas
from gpuconform.engine.world import World
from gpuconform.judge.judge import Judge
from gpuconform_fixtures.history import SCHEMA, Journal


def open_world(harness: Harness, path: Path, requirement: str, name: str, *, own: bool = True) -> tuple[World, Judge]:
    judge, target, seed = Judge(installed_areas()), harness.target, harness.options.seed
    journal = Journal(path, judge.feed)
    journal.note(
        "header",
        schema=SCHEMA,
        requirement=requirement,
        scenario=name,
        own=own,
        target=target.file.name,
        cluster=harness.cluster.name,
        seed=seed,
        quiet=harness.timing.quiet,
        started=journal.started,
        expected_failures=sorted(target.file.expected_failures),
        self_accounted=target.file.self_accounted_resources,
        areas=target.tables.for_header(),
    )
    stage, pod_hooks = harness.new_stage(journal, judge.view), [area.adapt_pod for area in areas_of(target)]
    return World(harness, stage, judge, f"{seed}/{requirement}/{name}", pod_hooks), judge


def tear_down(world: World) -> None:
    """The history stays open, for the crash and the log lines that may follow."""
    harness = world.harness
    harness.left_standing.append(world.stage)
    try:
        world.stage.journal.seal()
        world.cleanup.close()
    finally:
        world.implementation.end_scenario()
        harness.remove_what_is_left_standing()
