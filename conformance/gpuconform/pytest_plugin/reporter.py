"""Gathers the results of all workers, writes the report and sets the exit status."""

import contextlib
from collections.abc import Generator
from typing import Any

import pytest

from gpuconform.config.options import Options
from gpuconform.config.requirements import Requirement
from gpuconform.config.target import Target
from gpuconform.engine import clusters
from gpuconform.engine.forecast import forecast
from gpuconform.engine.scenario import Scenario
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Verdict
from gpuconform.pytest_plugin import remote
from gpuconform.pytest_plugin.collection import ELSEWHERE, Collection, scenario_of
from gpuconform.pytest_plugin.runner import PROPERTY
from gpuconform.report.build import ReportBuilder
from gpuconform.report.model import Report
from gpuconform.report.text import printable, summary
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.redaction import SECRETS

COMMAND = "gpuconform-run"
"""Names the plugin through which `gpuconform run` gives its options and its terminal, and learns how the run ended."""


class Reporter:
    def __init__(self, config: pytest.Config, options: Options, target: Target) -> None:
        self._config = config
        self._caller = config.pluginmanager.get_plugin(COMMAND)
        self._options = self._caller.options if self._caller else options
        self._target = target
        self._builder = ReportBuilder("run", self._options, target)
        self._collection = Collection(self._options)
        config.pluginmanager.register(self._collection)
        self._scenarios: dict[str, Scenario] = {}
        self._requirements: dict[str, Requirement] = {}
        """By id, since a test's own name depends on where a worker's machine has the kit."""
        self._lost_tries: dict[str, list[Attempt]] = {}
        self._workers: list[Any] = []
        self._failed_tests: list[str] = []
        self._has_begun = False
        self._bad_input: BadInput | None = None
        self._report: Report | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._workers.append(node)
        if not node.gateway.spec.popen:
            node.workerinput[remote.KEY] = remote.identity(self._target)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if self._has_begun:
            remote.unpack(getattr(node, "workeroutput", {}).get(remote.KEY, {}), self._options.out)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Everything is checked before the report's folder is touched."""
        self._scenarios = {item.nodeid: scenario for item in session.items if (scenario := scenario_of(item))}
        self._requirements = {each.requirement.id: each.requirement for each in self._scenarios.values()}
        self._builder.expect(each.requirement for each in self._scenarios.values())
        self._builder.elsewhere = self._config.stash.get(ELSEWHERE, [])
        if self._builder.elsewhere and not self._scenarios:
            self._builder.notes.append("There are more shards than requirements, so this one has nothing to run.")
        try:
            self._collection.check(self._config.args)
            self._builder.begin()
        except BadInput as error:
            self._bad_input = error
            for worker in self._workers:
                worker.shutdown()
            return True
        self._has_begun = True
        interrupts.enter(interrupts.WORKING)
        self._announce()
        clusters.fetch_binaries(self._options, self._target)
        return None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := getattr(report, PROPERTY, None):
            self._builder.problem = self._builder.problem or news["problem"]
            self._builder.kubernetes = news["kubernetes"] or self._builder.kubernetes
            self._builder.notes += news["notes"]
            remote.unpack(news.get(remote.KEY, {}), self._options.out)
            self._add(report.nodeid, ScenarioResult.model_validate(news["result"]))
        elif report.failed:
            cause = getattr(getattr(report.longrepr, "reprcrash", None), "message", report.longreprtext)
            what = f"in its {report.when}" if report.nodeid in self._scenarios else "and has no @requirement"
            first_line = SECRETS.blank(cause).partition("\n")[0][:500]
            self._failed_tests.append(f"The test {report.nodeid} failed {what}: {first_line}")
        if report.when == "teardown":  # a scenario's result comes with any of its three reports
            interrupts.check()

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport, sched: Any) -> None:
        """The scenario of a worker that died is inconclusive, so it is tried once more, by the worker's successor."""
        if scenario := self._scenarios.get(crashitem):
            report.outcome = "rerun"  # type: ignore[assignment]
            worker = report.node.gateway.id
            died = f"The kit's worker {worker} was killed, or ran out of memory, during {scenario.requirement.id}."
            tried = Attempt(verdict=Verdict.INCONCLUSIVE, message=died)
            if interrupts.is_pending():
                return
            self._builder.notes.append(died)
            if crashitem in self._lost_tries:
                result = ScenarioResult(
                    name=scenario.name, requirement=scenario.requirement.id, tries=[tried], round=scenario.round
                )
                self._add(crashitem, result)
            else:
                self._lost_tries[crashitem] = [tried]
                sched.mark_test_pending(crashitem)

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return ("rerun", "R", "RERUN") if str(report.outcome) == "rerun" else None

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._builder.problem = SECRETS.blank(f"The kit itself failed: {excinfo.exconly()}")

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None, None, None]:
        """The report comes before the clean-up, which a CI system may not wait for."""
        self._write(interrupted=exitstatus == pytest.ExitCode.INTERRUPTED)
        with contextlib.suppress(KeyboardInterrupt):
            yield
        if self._report:
            session.exitstatus = self._report.exit_status
        else:
            session.exitstatus = 2 if self._bad_input or exitstatus == pytest.ExitCode.USAGE_ERROR else 3

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._report or self._bad_input:
            terminalreporter.section("gpuconform")
            told = summary(self._report, self._options.out) if self._report else printable(str(self._bad_input))
            terminalreporter.write_line(told)

    def pytest_unconfigure(self) -> None:
        self._write(interrupted=True)  # if a further signal kept pytest from finishing its session
        interrupts.enter(interrupts.REPORTING)
        self._builder.release()
        if self._caller:
            self._caller.report, self._caller.bad_input = self._report, self._bad_input

    def _announce(self) -> None:
        options, workers = self._options, max(len(self._workers), 1)
        may_grow = self._caller is not None and self._caller.most_workers > workers
        lines = [options.heading(self._target.file.name, workers, may_grow=may_grow)]
        lines += forecast(self._scenarios.values(), self._target, options, workers)
        if self._caller:
            self._caller.terminal.say("\n".join(lines))
            self._caller.terminal.expect(len(self._scenarios), self._target.file.expected_failures)
        elif terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write_line(printable("\n".join(lines)))

    def _add(self, nodeid: str, result: ScenarioResult) -> None:
        result.tries[:0] = self._lost_tries.pop(nodeid, [])
        self._builder.add(result, self._requirements[result.requirement])
        if self._caller:
            self._caller.terminal.advance(result)

    def _write(self, *, interrupted: bool) -> None:
        interrupts.enter(interrupts.REPORTING)
        if self._has_begun and not self._report:
            builder, plain = self._builder, self._collection.plain_tests
            builder.problem = "\n".join(filter(None, (builder.problem, *self._failed_tests[:20])))
            if plain:
                names = ", ".join(plain[:5]) + (f" and {len(plain) - 5} more" if plain[5:] else "")
                builder.notes.append(f"These tests have no @requirement, and so no verdict: {names}")
            self._report = builder.write(interrupted=interrupted or interrupts.is_pending())
        interrupts.enter(interrupts.CLEANING_UP)
