"""One worker's cluster and implementation, and the frame around each scenario that it runs there."""

import contextlib
import functools
import itertools
import secrets
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuconform import sites
from gpuconform.drivers import DRIVERS, Driver, driver_class
from gpuconform.judge.conditions import all_of
from gpuconform.judge.judge import Judge
from gpuconform.judge.verdicts import Verdict
from gpuconform.options import Options
from gpuconform.pace import quiet_time_for
from gpuconform.report.model import Try
from gpuconform.scenario import Scenario
from gpuconform.silence import explain_silence
from gpuconform.target.model import Target
from gpuconform.trial import Trial
from gpuconform.waiting import ScenarioOver
from gpuconform.world import Unsupported, World
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Cluster, Implementation
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.processes import Processes
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures.faults.admission import Policies
from gpuconform_fixtures.faults.proxy import FaultProxy
from gpuconform_fixtures.heartbeat import Heartbeat
from gpuconform_fixtures.history import SCHEMA, Journal
from gpuconform_fixtures.recorder import Recorder
from gpuconform_fixtures.stage import KitError, Site, Stage


@contextlib.contextmanager
def started_cluster(options: Options, target: Target, worker: str = "main") -> Iterator[Cluster]:
    with contextlib.closing(Workspace(options.out / "logs" / worker)) as workspace:
        cluster = sites.make_cluster(options, target, workspace)
        try:
            try:
                cluster.start()
                cluster.kubernetes = cluster.version()
            except (ApiError, OSError) as error:
                raise StartError(workspace.lack_of_room() or str(error)) from None
            yield cluster
        finally:
            cluster.stop()


class Lab(contextlib.ExitStack):
    """Use as a context manager. Entering raises StartError if the implementation will not start."""

    implementation: Implementation
    heartbeat: Heartbeat

    def __init__(self, options: Options, target: Target, cluster: Cluster, drivers: Iterable[str]) -> None:
        super().__init__()
        self.options = options
        self.target = target
        self.timing = target.timing
        """The target's, with `quiet` stretched to the scheduler's pace."""
        self.cluster = cluster
        self.id = f"gc-{secrets.token_hex(3)}"
        self.policies = Policies(cluster.api, self.id, self.id)
        self.silent: dict[type[Driver], str] = {}
        """The drivers whose part of the implementation gave no sign of life, with what to tell the user."""
        self.is_proxied = False
        self.tears_down = True
        """Off for a last scenario on a cluster that is thrown away."""
        self.previous: Scenario | None = None
        self.crash_is_known = False
        """A program that is not running now has been accounted for in the last scenario."""
        self.early_crashes: dict[str, str] = {}
        """By requirement: those before the first scenario, which no history has yet."""
        self.prepared_at = time.monotonic()
        self._drivers = [driver_class(name) for name in DRIVERS if name in set(drivers)]
        self._serial = itertools.count()
        self._needs_restart = False
        patch = target.file.patch
        patches = {"Node": patch.node, "Pod": patch.pod, "Namespace": patch.namespace}
        self._site = Site(cluster, Recorder(cluster.api), self.id, patches, target.timing.kit)

    def __enter__(self) -> "Lab":
        try:
            self._start()
        except BaseException as error:
            self.close()
            if isinstance(error, ApiError | KitError | OSError | StartError):
                raise StartError(self.cluster.trouble() or str(error)) from None
            raise
        return self

    @functools.cached_property
    def proxy(self) -> FaultProxy:
        if not isinstance(self.implementation, Processes) or not self.implementation.programs:
            raise CannotStage("It needs the fault proxy, which works only where the kit starts the processes.")
        proxy = FaultProxy(self.cluster, self.implementation.role_of)
        self.callback(proxy.stop)
        return proxy

    def decide(self, scenario: Scenario, *, label: str = "") -> list[Try]:
        """As `run`, but an inconclusive scenario is tried a second time."""
        tries = [self.run(scenario, label=label)]
        if self.may_repeat(scenario, tries[0]):
            tries.append(self.run(scenario, label=f"{label}.again".lstrip(".")))
        return tries

    def may_repeat(self, scenario: Scenario, first: Try) -> bool:
        return first.verdict == Verdict.INCONCLUSIVE and not any(kind.role in scenario.roles for kind in self.silent)

    def run(self, scenario: Scenario, *, label: str = "") -> Try:
        """Runs a scenario outside pytest. Its arguments can only be `world`, `case` and drivers."""
        trial = self.begin(scenario, label=label)
        try:
            trial.call()
        except (Exception, ScenarioOver) as error:
            return trial.end(error)
        except BaseException as error:
            trial.end(error)
            raise
        return trial.end(None)

    def begin(self, scenario: Scenario, *, label: str = "") -> Trial:
        """`label` tells this history's file from other tries. Raises StartError if the cluster is lost."""
        if self.cluster.api.lost:
            raise StartError(self.cluster.api.lost)
        return Trial(self, scenario, label)

    def new_world(self, path: Path, requirement: str, name: str) -> tuple[World, Judge]:
        judge = Judge()
        journal = Journal(path, judge.feed)
        journal.note(
            "header",
            schema=SCHEMA,
            requirement=requirement,
            scenario=name,
            target=self.target.file.name,
            cluster=self.cluster.name,
            seed=self.options.seed,
            quiet=self.timing.quiet,
            started=journal.started,
            expected_failures=sorted(self.target.file.expected_failures),
            areas=self.target.areas.model_dump(mode="json", by_alias=True, exclude_none=True),
        )
        stage = Stage(self._site, f"{self.id}-{next(self._serial)}", journal, judge.view)
        return World(self, stage, judge, f"{self.options.seed}/{requirement}/{name}"), judge

    def prepare(self, *, proxied: bool) -> None:
        """Gives the next scenario an implementation that no earlier one has spoilt."""
        self.prepared_at = time.monotonic()
        sites.mind_strangers(self.target, self.cluster)
        if proxied != self.is_proxied:
            endpoint = self.proxy.endpoint if proxied else (self.cluster.api.server, self.cluster.ca)
            assert isinstance(self.implementation, Processes)
            self.implementation.endpoint, self.is_proxied, self._needs_restart = endpoint, proxied, True
        if self._needs_restart or self.implementation.crashed():
            self.implementation.restart()
        self._needs_restart = False
        self.implementation.start()

    def spoil(self) -> None:
        self._needs_restart = True

    def _start(self) -> None:
        claimed = [kind for kind in map(driver_class, DRIVERS) if self.target.claims_feature(kind.area, "core")]
        crds = [crd for kind in claimed for crd in kind.crds(self.target)]
        self.heartbeat = Heartbeat(self.cluster.api, sites.move_in(self.target, self.cluster, crds, self.id, self))
        self.callback(self.heartbeat.stop)
        self.implementation = sites.install(self.target, self.cluster, crds, self.id)
        self.callback(self.implementation.stop)
        self.implementation.start()
        self.callback(self._site.recorder.stop)
        self.callback(sites.quietly, self.policies.remove)
        with contextlib.suppress(CannotStage):
            self.policies.install()  # now, because a new policy takes a second to come into force
        self._say_hello()
        for kind in self._drivers:
            if kind.role == "scheduler" and not self.silent:
                self._measure_pace(kind)

    def _say_hello(self) -> None:
        """Asks every part for a sign of life at once, so that silence costs one deadline in all."""
        world, _ = self.new_world(self.cluster.workspace.logs / f"first-contact-{self.id}.jsonl", "", "first contact")
        hellos, refused = {}, {}
        try:
            for kind in self._drivers:
                try:
                    hellos[kind] = world.driver(kind).hello()
                except ApiError as error:
                    refused[kind] = str(error)
                except (CannotStage, Unsupported):
                    continue
            asked = {kind: hello for kind, hello in hellos.items() if hello is not None}
            with contextlib.suppress(ScenarioOver):
                if asked:
                    world.happens(all_of(*asked.values()), deadline=self.target.timing.first_contact)
            if problem := self.cluster.trouble() or world.stage.journal.lost or self.implementation.crashed():
                raise StartError(problem)
            with world.frozen():
                unanswered = {kind: seen.text for kind, hello in asked.items() if not (seen := hello(world.state))}
            for kind, what in (unanswered | refused).items():
                self.silent[kind] = SECRETS.blank(explain_silence(world, kind, what, kind in refused))
        finally:
            with contextlib.closing(world.stage.journal):
                self.clear_away(world)

    def _measure_pace(self, kind: type[Driver]) -> None:
        """No rule is judged here, since the scenarios ask for the same. A crash is kept for the next history."""
        world, judge = self.new_world(self.cluster.workspace.logs / f"pace-{kind.area}-{self.id}.jsonl", "", "pace")
        try:
            with contextlib.suppress(ScenarioOver, ApiError, CannotStage, Unsupported):
                if self.crash_is_known:
                    self.prepare(proxied=False)
                quiet = max(self.timing.quiet, quiet_time_for(world, world.driver(kind)))
                self.timing = self.timing.model_copy(update={"quiet": round(quiet, 2)})
        finally:
            with contextlib.closing(world.stage.journal):
                self.clear_away(world)
        self.crash_is_known = judge.has_crashed
        for crash in (each for each in judge.findings if each.kind == "crash"):
            self.early_crashes[kind.sample_requirement] = f"On its first GPU work, {crash.message}"
        if judge.findings:
            self.spoil()

    def clear_away(self, world: World) -> None:
        try:
            world.stage.journal.seal()
            world.cleanup.close()
        finally:
            self.implementation.end_scenario()
            if self.tears_down:
                world.stage.tear_down()
