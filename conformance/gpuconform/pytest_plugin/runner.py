"""Runs scenarios in one pytest process, and turns each verdict into pytest's outcome."""

import contextlib
import functools
from collections.abc import Generator

import pytest

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine.forecast import why_beyond_cluster
from gpuconform.engine.runner import ScenarioRunner, need_programs, started_cluster, with_retry
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.scenario_run import ScenarioRun
from gpuconform.engine.waiting import ScenarioOver
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Verdict
from gpuconform.pytest_plugin.protocol import collected_again, run_phases
from gpuconform.report.pause import pause
from gpuconform.report.status import results_of
from gpuconform.report.terminal import Terminal
from gpuconform.report.text import explain
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures.stage import KitError

SCENARIO = pytest.StashKey[Scenario]()
PROPERTY = "gpuconform"
_MOST_RESTARTS = 2


class PytestRunner:
    def __init__(self, options: Options, target: Target, worker: str, terminal: Terminal | None, problem: str) -> None:
        """With a `problem`, every scenario is inconclusive."""
        self._terminal = terminal
        self._notes: list[str] = []
        self._options = options
        self._target = target
        self._worker = worker
        self._stack = contextlib.ExitStack()
        self._runner: ScenarioRunner | None = None
        self._problem = problem
        self._kubernetes = ""
        self._losses: list[str] = []
        self._run: ScenarioRun | None = None
        self._ended: Attempt | None = None

    def current_run(self) -> ScenarioRun:
        if self._run is None:
            pytest.skip("the scenario is not run")
        return self._run

    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if SCENARIO not in item.stash:
            return None
        interrupts.check()
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        scenario = item.stash[SCENARIO]
        reports: list[pytest.TestReport] = []

        def attempt(label: str) -> Attempt:
            reports[:], ended = self._attempt(collected_again(item) if label else item, nextitem, label)
            return ended

        tries = with_retry(attempt)
        result = ScenarioResult(
            name=scenario.name,
            requirement=scenario.requirement.id,
            tries=tries,
            round=scenario.round,
            file=str(item.path) if scenario.is_own else "",
            beyond_cluster=tries[-1].verdict == Verdict.NOT_RUN
            and bool(why_beyond_cluster(scenario.all_needs, self._target, self._options)),
        )
        for report in self._with_outcome(item, reports, result):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        try:
            yield
        except (Exception, SystemExit, ScenarioOver, pytest.skip.Exception) as error:
            if not self._end(error):
                raise
            pytest.skip("the scenario ended during its set-up")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        try:
            yield
        except (Exception, SystemExit, ScenarioOver, pytest.skip.Exception, pytest.fail.Exception) as error:
            if not self._end(error):
                raise
        else:
            self._end(None)

    def pytest_sessionfinish(self) -> None:
        with contextlib.suppress(KeyboardInterrupt), self._stack:
            self._end(KeyboardInterrupt())

    def _end(self, error: BaseException | None) -> bool:
        run, self._run = self._run, None
        if isinstance(error, pytest.skip.Exception):
            error = CannotStage(error.msg)
        elif isinstance(error, pytest.fail.Exception):
            error = AssertionError(error.msg).with_traceback(error.__traceback__)
        elif isinstance(error, pytest.FixtureLookupError):
            error = KitError(f"The scenario takes the argument {error.argname}, and there is no such fixture.")
        if run:
            try:
                self._ended = run.end(error)
            except Exception as failure:
                message = SECRETS.blank(f"The kit failed to end the scenario: {type(failure).__name__}: {failure}")
                self._ended = Attempt(verdict=Verdict.INCONCLUSIVE, message=message)
        return run is not None

    def _attempt(
        self, item: pytest.Item, nextitem: pytest.Item | None, label: str
    ) -> tuple[list[pytest.TestReport], Attempt]:
        scenario = item.stash[SCENARIO]
        if why := self._target.why_unsupported(scenario.requirement):
            self._ended = Attempt(verdict=Verdict.UNSUPPORTED, message=why)
        else:
            try:
                self._run = self._started_runner(item.session).begin(scenario, label=label)
            except StartError as error:
                self._ended = Attempt(verdict=Verdict.INCONCLUSIVE, message=str(error), is_final=bool(self._problem))
        reports = run_phases(item, nextitem)
        self._end(CannotStage("pytest did not call the scenario."))
        assert self._ended
        return reports, self._ended

    def _started_runner(self, session: pytest.Session) -> ScenarioRunner:
        """A local control plane that has died is started again, but not for ever."""
        if self._runner and (trouble := self._runner.harness.cluster.trouble()):
            self._runner = None
            self._stack.close()
            if self._options.cluster == "local" and not self._options.attach and len(self._losses) < _MOST_RESTARTS:
                self._losses.append(f"Worker {self._worker} started its control plane again. {trouble}")
            else:
                self._problem = trouble
        if self._problem:
            raise StartError(self._problem)
        if self._runner is None:
            scenarios = [item.stash[SCENARIO] for item in session.items if SCENARIO in item.stash]
            supported = [each for each in scenarios if not self._target.why_unsupported(each.requirement)]
            try:
                need_programs(self._options, self._target)
                cluster = self._stack.enter_context(started_cluster(self._options, self._target, self._worker))
                self._kubernetes, self._notes = cluster.kubernetes, cluster.notes
                fixtures = {name for each in supported for name in each.fixtures}
                self._runner = self._stack.enter_context(ScenarioRunner(self._options, self._target, cluster, fixtures))
                if self._options.pause and self._terminal:
                    self._runner.harness.pause = functools.partial(pause, self._terminal, self._options)
            except StartError as error:
                self._problem = str(error)
                self._stack.close()
                raise
        return self._runner

    def _with_outcome(
        self, item: pytest.Item, reports: list[pytest.TestReport], result: ScenarioResult
    ) -> list[pytest.TestReport]:
        requirement = item.stash[SCENARIO].requirement
        report = next((each for each in reports if each.when == "call"), reports[0])
        results = results_of(
            [result], {requirement.id: requirement}, self._target.file.expected_failures, self._options
        )
        verdicts = {each.verdict for each in results}
        text = "\n\n".join(explain(each) for each in results if each.verdict != Verdict.PASSED)
        if any(each.fails_the_run or each.leaves_the_run_open for each in results):
            report.outcome, report.longrepr = "failed", text
        elif verdicts & {Verdict.FAILED, Verdict.INCONCLUSIVE}:  # pytest's counts agree with the exit status
            report.outcome, report.longrepr, report.wasxfail = "skipped", text, text
        elif Verdict.EXPECTED_FAILURE in verdicts:
            report.outcome, report.longrepr, report.wasxfail = "skipped", text, "listed in the target file"
        elif Verdict.PASSED not in verdicts:
            reason = f"{results[0].verdict}: {results[0].message}"
            report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] or 0, reason)
        news = {
            "result": result.model_dump(mode="json"),
            "notes": [*map(SECRETS.blank, self._notes), *(each.partition(" The end of ")[0] for each in self._losses)],
            "problem": self._problem,
            "kubernetes": self._kubernetes,
        }
        setattr(report, PROPERTY, news)
        return reports
