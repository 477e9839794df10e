"""Options, collection and fixtures."""

import contextlib
import random
import sys
import types
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from gpuconform.config.options import TARGET_HELP, Options
from gpuconform.config.requirements import is_selected, select
from gpuconform.config.shard import Shard
from gpuconform.config.target import Target
from gpuconform.engine import clusters
from gpuconform.engine.durations import expected_seconds
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.registry import fixtures, installed_areas
from gpuconform.engine.scenario import ATTRIBUTE, Scenario
from gpuconform.engine.targets import target_of
from gpuconform.engine.world import World
from gpuconform.pytest_plugin import remote
from gpuconform.pytest_plugin.collection import ELSEWHERE, scenario_of
from gpuconform.pytest_plugin.reporter import COMMAND, Reporter
from gpuconform.pytest_plugin.runner import SCENARIO, PytestRunner
from gpuconform.report.text import printable
from gpuconform_clusters import interrupts
from gpuconform_clusters.children import die_with_parent
from gpuconform_clusters.errors import BadInput

_OPTIONS = pytest.StashKey[Options]()
_TARGET = pytest.StashKey[Target]()
_RUNNER = pytest.StashKey[PytestRunner]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpuconform")
    group.addoption("--target", dest="gpuconform_target", help=TARGET_HELP)
    Options.declare_for_pytest(group.addoption)


def pytest_configure(config: pytest.Config) -> None:
    worker = getattr(config, "workerinput", {}).get("workerid")
    signals, caller = contextlib.ExitStack(), config.pluginmanager.get_plugin(COMMAND)
    config.add_cleanup(signals.close)
    signals.enter_context(interrupts.caught())
    try:
        options = config.stash[_OPTIONS] = Options.parsed(config.option, config.option.gpuconform_target)
        target = config.stash[_TARGET] = caller.target if caller else target_of(options, own_ids=True)
        clusters.check_options(options, len(getattr(config.option, "tx", None) or ()))
        if worker:
            die_with_parent()
        elif not (config.option.collectonly or config.option.help):
            interrupts.enter(interrupts.STARTING)
            config.pluginmanager.register(Reporter(config, options, target), "gpuconform-reporter")
    except BadInput as error:
        pytest.exit(printable(str(error)), returncode=2)
    obstacle = ""
    if expected := getattr(config, "workerinput", {}).get(remote.KEY):
        config.pluginmanager.register(courier := remote.Courier(config))
        options, obstacle = replace(options, out=courier.out), remote.difference(str(worker), expected, target)
    config.stash[_RUNNER] = PytestRunner(options, target, worker or "main", caller and caller.terminal, obstacle)
    config.pluginmanager.register(config.stash[_RUNNER], "gpuconform-runner")
    areas = types.ModuleType("gpuconform-area-fixtures")
    vars(areas).update({name: _as_pytest_fixture(each) for name, each in fixtures().items()})
    config.pluginmanager.register(areas)
    if config.option.pyargs and "gpuconform" in config.args:  # the suite includes the areas of other packages
        others = [area for area in installed_areas() if not area.scenario_package.startswith("gpuconform.")]
        config.args += [str(area.folder / "scenarios") for area in others]


def _as_pytest_fixture(kind: type[Fixture]) -> object:
    def get(world: World) -> Fixture:
        return world.fixture(kind)

    get.__doc__ = kind.__doc__ or sys.modules[kind.__module__].__doc__
    return pytest.fixture(get, name=kind.fixture_name)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """A file that exits as it is imported cannot be loaded, like any other that raises."""
    try:
        return (yield)
    except SystemExit:
        return pytest.CollectReport(collector.nodeid, "failed", "E it calls sys.exit as it is imported", [])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if scenarios := getattr(metafunc.function, ATTRIBUTE, None):
        options = metafunc.config.stash[_OPTIONS]
        if options.rounds > 1 and any(is_selected(options.only, each.requirement.id) for each in scenarios):
            scenarios = [replace(each, round=n) for n in range(1, options.rounds + 1) for each in scenarios]
        ids = ["-".join(filter(None, (each.requirement.id, each.case_name, each.label))) for each in scenarios]
        metafunc.parametrize("_gpuconform_scenario", scenarios, ids=ids, indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    options = config.stash[_OPTIONS]
    for item in items:
        if scenario := scenario_of(item):
            item.stash[SCENARIO] = scenario
    if options.only is not None:
        ids = {item: item.stash[SCENARIO].requirement.id for item in items if SCENARIO in item.stash}
        try:
            chosen = select(options.only, dict.fromkeys(ids.values()))
        except BadInput:
            chosen = []  # the reporter says why
        config.hook.pytest_deselected(items=[item for item in items if ids.get(item) not in chosen])
        items[:] = [item for item in items if ids.get(item) in chosen]
    if options.shard:
        _keep_own_shard(config, items)
    if options.seed:
        random.Random(options.seed).shuffle(items)
    # Together and last, because going through the fault proxy takes a restart of the implementation.
    items.sort(key=lambda item: (each.proxy, each.round) if (each := scenario_of(item)) else (False, 0))


def _keep_own_shard(config: pytest.Config, items: list[pytest.Item]) -> None:
    """A requirement is not split, so that no shard's verdict on it rests on only some of its cases."""
    scenarios = {item: item.stash[SCENARIO] for item in items if SCENARIO in item.stash}
    seconds = expected_seconds(scenarios.values(), config.stash[_TARGET])
    own = Shard.parse(config.stash[_OPTIONS].shard).part(seconds)
    others = {item for item, scenario in scenarios.items() if scenario.requirement.id not in own}
    config.stash[ELSEWHERE] = sorted(id_ for id_ in seconds.keys() - own if seconds[id_])
    config.hook.pytest_deselected(items=[item for item in items if item in others])
    items[:] = [item for item in items if item not in others]


@pytest.fixture(autouse=True)
def _gpuconform_scenario(request: pytest.FixtureRequest) -> Scenario | None:
    if SCENARIO not in request.node.stash:
        return None
    request.config.stash[_RUNNER].current_run().prepare()
    return request.node.stash[SCENARIO]  # type: ignore[no-any-return]


@pytest.fixture
def case(_gpuconform_scenario: Scenario) -> Any:
    """The value of the current case, for a scenario that is declared with `cases`."""
    return _gpuconform_scenario.case


@pytest.fixture
def world(request: pytest.FixtureRequest, _gpuconform_scenario: Scenario | None) -> World:
    """The scenario's nodes, pods and faults, and its ways to wait."""
    if _gpuconform_scenario is None:
        pytest.fail("a test that uses the kit's fixtures needs the decorator @requirement(...)", pytrace=False)
    return request.config.stash[_RUNNER].current_run().world
