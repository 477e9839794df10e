"""Watches pytest's collection, so that no test of the user's is left out in silence."""

import os
from pathlib import Path

import pytest

from gpuconform.config.options import Options
from gpuconform.config.requirements import select
from gpuconform.engine.registry import requirements
from gpuconform.engine.scenario import DECLARED, Scenario, catalogue
from gpuconform_clusters.errors import BadInput

ELSEWHERE = pytest.StashKey[list[str]]()
"""The claimed requirements that are selected, and left to other shards."""


def scenario_of(item: pytest.Item) -> Scenario | None:
    scenario: Scenario | None = getattr(getattr(item, "callspec", None), "params", {}).get("_gpuconform_scenario")
    return scenario


class Collection:
    """Collects in the process that writes the report too, where xdist would leave that to its workers."""

    def __init__(self, options: Options) -> None:
        self.plain_tests: list[str] = []
        """Those with no `@requirement`."""
        self._options = options
        self._items: list[pytest.Item] = []
        self._problems: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        if session.config.pluginmanager.has_plugin("dsession"):
            session.perform_collect()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)
        if not scenario_of(item):
            self.plain_tests.append(item.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.splitlines()
            cause = next((line for line in reversed(lines) if line.startswith("E ")), " ".join(lines))
            self._problems.append(f"{report.nodeid}: cannot be loaded: {cause.removeprefix('E ').strip()}")
        elif report.skipped and self._options.scenarios and isinstance(report.longrepr, tuple):
            self._problems.append(f"{report.nodeid}: skips itself, so none of it would run: {report.longrepr[2]}")

    def check(self, arguments: list[str]) -> None:
        """Raises BadInput. `arguments` are the files and folders that pytest was given."""
        problems = self._problems or (self._left_out(set(map(Path, arguments))) if self._options.scenarios else [])
        if problems:
            raise BadInput("\n".join(list(dict.fromkeys(problems))[:20]))
        catalogue()
        own = [scenario.requirement.id for item in self._items if (scenario := scenario_of(item))]
        select(self._options.only, dict.fromkeys([*requirements(), *own]))

    def _left_out(self, files: set[Path]) -> list[str]:
        """Under `--scenarios`. With pytest's own command line, leaving tests out is the user's choice."""
        collected = {each.function for item in self._items if (each := scenario_of(item))}
        problems = [
            f"{item.nodeid}: uses the kit's fixtures, so it needs the decorator @requirement(...)"
            for item in self._items
            if not scenario_of(item) and "world" in getattr(item, "fixturenames", ())
        ]
        for scenario in DECLARED:
            code = scenario.function.__code__
            if Path(code.co_filename) in files and scenario.function not in collected:
                problems.append(
                    f"{os.path.relpath(code.co_filename)}: line {code.co_firstlineno}: pytest does not find "
                    f"{code.co_name}. Put it at the top level of the file, under a name that no other has"
                )
        with_scenarios = {item.path for item in self._items if scenario_of(item)}
        for given in self._options.scenarios:
            if not problems and not any(path.is_relative_to(os.path.abspath(given)) for path in with_scenarios):  # noqa: PTH100
                plain = f". These have none: {', '.join(self.plain_tests[:5])}" if self.plain_tests else ""
                problems.append(f"--scenarios: {given} has no test with the decorator @requirement(...){plain}")
        return problems
