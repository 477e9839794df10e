"""Checks, after each start, that each part of the implementation does anything at all."""

import contextlib
from collections.abc import Iterable

from gpuconform.engine.diagnosis import why_unresponsive
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.harness import Harness
from gpuconform.engine.waiting import ScenarioOver
from gpuconform.engine.world import Unsupported, World
from gpuconform.engine.worlds import open_world, tear_down
from gpuconform.judge.conditions import all_of
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures.stage import KitError


def send_first_probes(harness: Harness, fixtures: Iterable[type[Fixture]]) -> None:
    """It fills `harness.unresponsive`."""
    world = _open(harness, "first contact")
    try:
        harness.unresponsive |= _unserved(world, fixtures)
    finally:
        with contextlib.closing(world.stage.journal):
            tear_down(world)


def await_service(harness: Harness, fixtures: Iterable[type[Fixture]]) -> None:
    """Returns when each of their roles has served a probe, and so has dealt with all before it. Raises StartError.

    Where they can, the probes stay until the next teardown. Or a crash at their removal would be no scenario's.
    """
    responsive = [
        each for each in fixtures if each.role not in NODE_ROLES and each.fixture_name not in harness.unresponsive
    ]
    world = _open(harness, "between scenarios")
    harness.left_standing.append(world.stage)
    world.nodes.leave_standing()
    with contextlib.closing(world.stage.journal), world.cleanup:
        for diagnosis in _unserved(world, {each.role: each for each in reversed(responsive)}.values()).values():
            raise StartError(f"It was started again. {diagnosis}")
    if not all(each.probe_may_stay for each in responsive):
        harness.remove_what_is_left_standing()


def see_teardown_through(harness: Harness, fixtures: Iterable[type[Fixture]]) -> bool:
    """Returns whether the implementation still serves. A crash that the teardown causes has then happened."""
    try:
        await_service(harness, fixtures)
    except (ApiError, KitError, StartError):
        harness.require_restart()
        return False
    return True


def _open(harness: Harness, name: str) -> World:
    path = harness.cluster.workspace.logs / f"{name.replace(' ', '-')}-{harness.id}.jsonl"
    return open_world(harness, path, "", name)[0]


def _unserved(world: World, fixtures: Iterable[type[Fixture]]) -> dict[str, str]:
    """What to tell the user, by fixture. All are sent at once, so that a dead implementation costs one deadline."""
    harness, sent, refused = world.harness, {}, {}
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
    if problem := harness.cluster.trouble() or world.stage.journal.lost or harness.implementation.crashed():
        raise StartError(problem)
    with world.frozen():
        unserved = {fixture: seen.text for fixture, served in sent.items() if not (seen := served(world.state))}
    return {
        fixture.fixture_name: SECRETS.blank(why_unresponsive(world, fixture, what, fixture in refused))
        for fixture, what in (unserved | refused).items()
    }
