"""Checks, before any scenario, that each part of the implementation does anything at all."""

import contextlib
from collections.abc import Iterable

from gpuconform.engine.diagnosis import why_unresponsive
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.harness import Harness
from gpuconform.engine.waiting import ScenarioOver
from gpuconform.engine.world import Unsupported
from gpuconform.engine.worlds import open_world, tear_down
from gpuconform.judge.conditions import all_of
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.redaction import SECRETS


def send_first_probes(harness: Harness, fixtures: Iterable[type[Fixture]]) -> None:
    """All at once, so that a dead implementation costs one deadline. It fills `harness.unresponsive`."""
    cluster = harness.cluster
    world, _ = open_world(harness, cluster.workspace.logs / f"first-contact-{harness.id}.jsonl", "", "first contact")
    sent, refused = {}, {}
    try:
        for fixture in fixtures:
            try:
                if (served := world.fixture(fixture).first_probe()) is not None:
                    sent[fixture] = served
            except ApiError as error:
                refused[fixture] = str(error)
            except (CannotStage, Unsupported):
                continue
        with contextlib.suppress(ScenarioOver):
            if sent:
                world.happens(all_of(*sent.values()), deadline=harness.timing.first_contact)
        if problem := cluster.trouble() or world.stage.journal.lost or harness.implementation.crashed():
            raise StartError(problem)
        with world.frozen():
            unserved = {fixture: seen.text for fixture, served in sent.items() if not (seen := served(world.state))}
        for fixture, what in (unserved | refused).items():
            diagnosis = why_unresponsive(world, fixture.role, what, fixture in refused)
            harness.unresponsive[fixture.fixture_name] = SECRETS.blank(diagnosis)
    finally:
        with contextlib.closing(world.stage.journal):
            tear_down(world)
