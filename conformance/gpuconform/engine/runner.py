"""Runs scenarios, one after another, on one worker's cluster."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Self

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine.clusters import make_cluster
from gpuconform.engine.crashes import CrashWatch
from gpuconform.engine.first_probes import send_first_probes
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.harness import Harness
from gpuconform.engine.installation import account_for_images, route_registered_webhooks, unstartable
from gpuconform.engine.pace import measure_pace
from gpuconform.engine.registry import fixtures, needs_of
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.scenario_run import ScenarioRun
from gpuconform.engine.waiting import ScenarioOver
from gpuconform.judge.results import Attempt
from gpuconform.judge.verdicts import Verdict
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Cluster
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_fixtures.nvml.host import host_driver
from gpuconform_fixtures.stage import KitError


@contextlib.contextmanager
def started_cluster(options: Options, target: Target, worker: str = "main") -> Iterator[Cluster]:
    """With no `worker` there is no report, and the logs are private."""
    with contextlib.closing(Workspace(options.out / "logs" / worker if worker else None)) as workspace:
        cluster = make_cluster(options, target, needs_of(target), workspace)
        try:
            try:
                cluster.start()
                cluster.kubernetes = cluster.version()
            except (ApiError, OSError) as error:
                raise StartError(workspace.lack_of_room() or str(error)) from None
            yield cluster
        finally:
            cluster.stop()


def need_programs(options: Options, target: Target) -> None:
    """Raises StartError for a missing one, before a cluster is started for it."""
    if options.nvml == "real":
        host_driver()
    if options.cluster != "existing" and (problems := list(unstartable(target))):
        raise StartError("\n".join(problems))


def with_retry(attempt: Callable[[str], Attempt]) -> list[Attempt]:
    """The one rule for repeating a scenario. `attempt` runs it, and is given a label for its history's file.

    Only an inconclusive attempt is repeated, once. One that a failed check or a crash cut short is not: a second could
    only hide that. A broken invariant cuts nothing short, and counts in whichever attempt it was found.
    """
    first = attempt("")
    was_cut_short = any(each.kind != "invariant" and not each.scenario for each in first.findings)
    if first.verdict != Verdict.INCONCLUSIVE or first.is_final or was_cut_short:
        return [first]
    return [first, attempt("retry")]


def _with_implied(named: list[type[Fixture]], target: Target) -> list[type[Fixture]]:
    """A scenario may go through the scheduler with another fixture of its area, or with none at all."""
    areas = {each.area for each in named} or set(target.tables.sections)
    implied = [each for each in fixtures().values() if each.role == "scheduler" and each.area in areas]
    return list(dict.fromkeys(named + implied * ("scheduler" in target.roles)))


class ScenarioRunner:
    """Use as a context manager. Entering raises StartError if the implementation will not start."""

    def __init__(self, options: Options, target: Target, cluster: Cluster, fixture_names: Collection[str]) -> None:
        """`fixture_names` are those that its scenarios will use."""
        self.harness = Harness(options, target, cluster, needs_of(target))
        self._fixtures = _with_implied([each for name, each in fixtures().items() if name in fixture_names], target)
        self._crashes = CrashWatch(self.harness)

    def __enter__(self) -> Self:
        harness = self.harness
        try:
            harness.start()
            route_registered_webhooks(harness.target, harness.cluster)
            account_for_images(harness.target, harness.cluster, harness.implementation)
            send_first_probes(harness, self._fixtures)
            for fixture in self._fixtures:
                if fixture.role == "scheduler" and not harness.unresponsive:
                    measure_pace(harness, fixture, self._crashes)
        except BaseException as error:
            harness.close()
            if isinstance(error, ApiError | KitError | OSError | StartError):
                raise StartError(harness.cluster.trouble() or str(error)) from None
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.harness.close()

    def run(self, scenario: Scenario, *, label: str = "") -> list[Attempt]:
        """Runs a scenario outside pytest. Its arguments can only be `world`, `case` and the areas' fixtures."""
        return with_retry(lambda retry: self.run_once(scenario, label=f"{label}.{retry}".strip(".")))

    def run_once(self, scenario: Scenario, *, label: str = "") -> Attempt:
        run = self.begin(scenario, label=label)
        try:
            run.call()
        except (Exception, ScenarioOver) as error:
            return run.end(error)
        except BaseException as error:
            run.end(error)
            raise
        return run.end(None)

    def begin(self, scenario: Scenario, *, label: str = "") -> ScenarioRun:
        """`label` tells this history's file from those of other attempts. Raises StartError if the cluster is lost."""
        if lost := self.harness.cluster.api.lost:
            raise StartError(lost)
        return ScenarioRun(self.harness, self._crashes, self._fixtures, scenario, label)
