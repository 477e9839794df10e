"""One attempt at one scenario: from its world to its verdict."""

import contextlib
import inspect
import re
import traceback
from collections.abc import Sequence
from pathlib import Path

import gpuconform
import gpuconform_clusters
import gpuconform_fixtures
from gpuconform.engine import clusters
from gpuconform.engine.crashes import CrashWatch
from gpuconform.engine.first_probes import await_service, see_teardown_through
from gpuconform.engine.fixture import Fixture, Unresponsive
from gpuconform.engine.forecast import why_beyond_cluster
from gpuconform.engine.harness import Harness
from gpuconform.engine.progress import tell_progress
from gpuconform.engine.registry import fixtures, installed_areas
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.waiting import ScenarioOver
from gpuconform.engine.world import Unsupported, World
from gpuconform.engine.worlds import open_world, tear_down
from gpuconform.judge.causes import add_evidence
from gpuconform.judge.results import Attempt, waivers_of
from gpuconform.judge.verdicts import Verdict
from gpuconform_clusters import foreign_pods
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import BadInput, CannotStage, StartError
from gpuconform_clusters.kinds import NODE, POD
from gpuconform_clusters.logs import LogLine, worth_keeping
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_fixtures.history import Damaged
from gpuconform_fixtures.objects import name_of, requests_of, uid_of
from gpuconform_fixtures.stage import KitError


class ScenarioRun:
    def __init__(
        self, harness: Harness, crashes: CrashWatch, probed: Sequence[type[Fixture]], scenario: Scenario, label: str
    ) -> None:
        self._harness = harness
        self._crashes = crashes
        self._scenario = scenario
        name = ".".join(filter(None, (scenario.requirement.id, scenario.name[:120], scenario.label, label)))
        self._history = Path("histories") / (re.sub(r"[^\w.-]+", "-", name).replace("-.", ".").strip("-") + ".jsonl")
        roles = {"scheduler" if role in NODE_ROLES else role for role in scenario.roles or {"scheduler"}}
        self._probed = [each for each in probed if each.role in roles]
        self._obstacle: Exception | None = None
        self._is_prepared = False
        self._is_over = False
        self._held: tuple[float, list[LogLine]] | None = None
        """The time and the log at which it was paused."""
        self._earlier_crash = crashes.since_last_scenario()
        try:
            if harness.target.external and (
                why := why_beyond_cluster(scenario.all_needs, harness.target, harness.options)
            ):
                raise CannotStage(f"With --external, {why}.")
            harness.prepare(proxied=scenario.proxy, controllers=scenario.controllers)
            if not harness.is_serving:
                await_service(harness, probed)
                harness.is_serving = True
        except (ApiError, CannotStage, KitError, StartError) as error:
            self._obstacle = error
        self.world, self._judge = open_world(
            harness, harness.options.out / self._history, scenario.requirement.id, scenario.name, own=scenario.is_own
        )
        self.world.on_failure, self.world.needs = self._pause, scenario.all_needs
        if folder := harness.options.progress:
            tell_progress(self.world.stage.journal, Path(folder, harness.id), scenario.requirement.id)

    def prepare(self) -> World:
        journal = self.world.stage.journal
        if self._earlier_crash:
            journal.note("crash", **self._earlier_crash)
        if self._obstacle:
            raise self._obstacle
        self._is_prepared = True
        if self._scenario.proxy:
            self._harness.proxy.begin(journal.note)
        return self.world

    def call(self) -> None:
        scenario, world = self._scenario, self.prepare()
        arguments = {name: world.fixture(fixtures()[name]) for name in scenario.fixtures}
        wanted = inspect.signature(scenario.function).parameters
        scenario.function(**arguments, **{k: v for k, v in (("world", world), ("case", scenario.case)) if k in wanted})

    def end(self, error: BaseException | None) -> Attempt:
        """Closes the history, judges it and removes the scenario's objects."""
        harness, world, journal = self._harness, self.world, self.world.stage.journal
        self._is_over = True
        if error is None:
            try:
                world.stage.drain()
            except (ApiError, KitError) as failure:
                error = failure
        if self._is_prepared and not self._held:
            world.note_crash()
        self._note_error(error)
        if isinstance(error, KeyboardInterrupt):
            harness.tears_down = False  # the end of the run removes everything
        elif self._needs_explaining and not self._held:
            self._pause()
            self._note_disturbances()
        seconds, log = self._held or (journal.now(), self._log() if self._needs_explaining else [])
        with world.frozen():
            names = [world.stage.id, *(name_of(pod) for pod in (*world.state.all(POD), *world.state.gone(POD)))]
        try:
            tear_down(world)
        except (ApiError, KitError, StartError):  # the names are never reused, so what is left disturbs nothing
            harness.require_restart()
        if self._is_prepared and harness.tears_down and not (self._held or harness.cluster.trouble()):
            serves = self._judge.outcome().verdict != Verdict.PASSED or see_teardown_through(harness, self._probed)
            world.note_crash()  # the teardown is a part of the scenario
            if not (serves or self._judge.has_crashed or world.is_own):
                journal.append("trouble", message="The implementation served no probe after the scenario's last check.")
        self._crashes.end_scenario(
            self._scenario, journal, was_started=self._is_prepared, has_crashed=self._judge.has_crashed
        )
        if self._needs_explaining:
            for line in worth_keeping(log or self._log(), names):
                journal.append("log", when=round(line.at - journal.started, 3), process=line.process, text=line.text)
            if not harness.unresponsive or world.stage.last_write:
                harness.require_restart()
        journal.close()
        outcome = self._judge.outcome()
        if journal.lost and outcome.verdict != Verdict.FAILED:
            outcome = outcome.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "message": journal.lost})
        with contextlib.suppress(BadInput, Damaged):
            add_evidence(outcome, journal.path, installed_areas())
        history, is_final = self._history.as_posix(), isinstance(error, Unresponsive) or bool(self._held)
        return Attempt(**dict(outcome), history=history, seconds=round(seconds, 3), is_final=is_final)

    def _log(self) -> list[LogLine]:
        return self._harness.implementation.log(self.world.stage.journal.started)

    def _pause(self) -> None:
        """The history ends here, so that nothing that the user does meanwhile is judged, and no deadline runs."""
        harness, judge, journal, scenario = self._harness, self._judge, self.world.stage.journal, self._scenario
        if not harness.pause or self._held or not self._is_prepared:
            return
        expected, own = harness.target.file.expected_failures, scenario.requirement.id
        with self.world.frozen():
            news = [each for each in judge.findings if not waivers_of(each, expected, own, scenario.name)]
            outcome = judge.outcome()
            is_stuck = (
                (judge.is_decided or self._is_over) and outcome.verdict == Verdict.INCONCLUSIVE and not judge.findings
            )
        if not (news or is_stuck) or harness.cluster.trouble():
            return
        self._note_disturbances()
        if not (judge.is_decided or self._is_over):
            journal.note("trouble", message=f"--pause ended the scenario at the failure of {news[0].requirement}.")
        self._held = journal.now(), self._log()
        journal.seal()
        told = (
            f"{news[0].requirement} failed: {news[0].message}" if news else f"{own} is inconclusive: {outcome.message}"
        )
        harness.pause(self.world.stage, f"In the scenario {scenario.name}, {told}")

    @property
    def _needs_explaining(self) -> bool:
        return bool(self._judge.findings) or self._judge.outcome().verdict == Verdict.INCONCLUSIVE

    def _note_disturbances(self) -> None:
        """Before anybody is blamed: whether the cluster is well, and whether others have had a hand in the scenario."""
        cluster, note, state = self._harness.cluster, self.world.stage.journal.note, self.world.state
        cluster.examine()
        if trouble := cluster.trouble():
            note("disturbance", message=trouble, excuses=["crash"])
            return
        with self.world.frozen():
            broken = [text for premise in self.world.premises if (text := premise())]
        for text in broken:
            note("disturbance", message=text, excuses=["violation"])
        with self.world.frozen():
            lost = [name_of(node) for node in state.gone(NODE) if uid_of(node) not in state.deleted_by_kit]
        if lost and cluster.name == "existing":
            message = (
                f"Somebody deleted the simulated node {lost[0]}, as a cloud's controller does with a node that has no "
                "machine. Under [patch.node], give it whatever exempts a node from yours."
            )
            note("disturbance", message=message, excuses=["violation"])
        with contextlib.suppress(ApiError):
            waiting = clusters.waiting_foreign_pods(self._harness.target, cluster, self._harness.needs)
            if rivals := [pod for pod in waiting if any("/" in resource for resource in requests_of(pod))]:
                with self.world.frozen():
                    has_victims = any(state.is_evicted(uid_of(pod)) for pod in (*state.all(POD), *state.gone(POD)))
                preempts = has_victims and any(pod["spec"].get("priority", 0) > 0 for pod in rivals)
                message = (
                    "The scheduler may have held the scenario's GPUs for somebody's waiting pod, which tolerates the "
                    f"kit's taint: {foreign_pods.named(rivals)}. Run it again when that is bound."
                )
                note("disturbance", message=message, excuses=["violation"] * preempts)

    def _note_error(self, error: BaseException | None) -> None:
        note, text = self.world.stage.journal.note, str(error)
        if error is None or isinstance(error, ScenarioOver):
            return
        if isinstance(error, Unsupported):
            note("skip", verdict=Verdict.UNSUPPORTED, message=text)
        elif isinstance(error, CannotStage):
            note("skip", verdict=Verdict.NOT_RUN, message=text)
        elif isinstance(error, KitError | StartError):
            note("trouble", message=text)
        elif isinstance(error, ApiError):
            note("trouble", message=f"A request of the kit's own failed: {text}")
        elif isinstance(error, KeyboardInterrupt):
            note("trouble", message="The run was interrupted.")
        else:
            frames = traceback.extract_tb(error.__traceback__)
            frame = [each for each in frames if not {"_pytest", "pluggy"} & {*Path(each.filename).parts}][-1]
            where = f"{Path(frame.filename).name}, line {frame.lineno}"
            if isinstance(error, AssertionError) and not _is_the_kits(frame.filename):
                note("assertion", message=f"the scenario's assertion at {where} failed: {text or frame.line}")
            else:
                own = [each for each in frames if each.filename == inspect.getsourcefile(self._scenario.function)]
                if own and _is_the_kits(frame.filename) and self._scenario.is_own:  # the kit has refused an argument
                    where = f"{Path(own[-1].filename).name}, line {own[-1].lineno}"
                note("trouble", message=f"The scenario stopped with {type(error).__name__} at {where}: {text}")


def _is_the_kits(filename: str) -> bool:
    packages = (gpuconform.__file__, gpuconform_fixtures.__file__, gpuconform_clusters.__file__)
    return any(Path(filename).is_relative_to(Path(each).parent) for each in packages)
