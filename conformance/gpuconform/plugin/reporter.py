"""Gathers the results of all workers, writes the report and sets the exit status."""

import re
from collections.abc import Sequence

import pytest

from gpuconform.options import Options
from gpuconform.plugin.runner import PROPERTY, SCENARIO
from gpuconform.report.build import ReportBuilder
from gpuconform.report.model import Report, ScenarioResult
from gpuconform.report.text import summary
from gpuconform.requirements import Requirement, requirements, select
from gpuconform.target.model import Target
from gpuconform_clusters.errors import BadInput

FRONT = "gpuconform-front"
"""Names a plugin with `expect(count)`, `advance(result)` and `finish(report)`: the terminal of `gpuconform run`."""


class Reporter:
    def __init__(self, config: pytest.Config, options: Options, target: Target) -> None:
        self._options = options
        self._builder = ReportBuilder("run", options, target)
        self._front = config.pluginmanager.get_plugin(FRONT)
        self._report: Report | None = None
        self._collected = False
        self._bad_input = ""
        self._others_failed = False

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expect([item.stash[SCENARIO].requirement.id for item in session.items if SCENARIO in item.stash])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._expect([match[1] for each in ids if (match := re.search(r"[\[-]([A-Z][A-Z0-9]*-\d+)[\]-]", each))])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._bad_input = f"{report.nodeid}: cannot be loaded: {report.longreprtext.splitlines()[-1].lstrip('E ')}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        news = getattr(report, PROPERTY, None)
        if news is None:
            self._others_failed |= report.failed
            return
        result = ScenarioResult.model_validate(news["result"])
        self._builder.add(result, Requirement(**news["requirement"]))
        self._builder.problem = self._builder.problem or news["problem"]
        self._builder.kubernetes = news["kubernetes"] or self._builder.kubernetes
        if self._front:
            self._front.advance(result)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self._collected and not self._bad_input:
            self._expect(self._selected(list(requirements())))
        self._builder.problem = self._bad_input or self._builder.problem
        interrupted = exitstatus == pytest.ExitCode.INTERRUPTED and not self._bad_input
        self._report = self._builder.write(interrupted=interrupted)
        status = self._report.exit_status
        session.exitstatus = 2 if self._bad_input else (status or int(self._others_failed))
        if self._front:
            self._front.finish(self._report)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._report:
            terminalreporter.section("gpuconform")
            terminalreporter.write_line(summary(self._report, self._options.out))

    def _expect(self, ids: list[str]) -> None:
        if not self._collected:
            self._collected = True
            self._selected([*requirements(), *ids])
            self._builder.expect(ids)
            if self._front:
                self._front.expect(len(ids))

    def _selected(self, ids: list[str]) -> list[str]:
        try:
            return select(self._options.only, ids)
        except BadInput as error:
            self._bad_input = self._bad_input or str(error)
            return []
