"""Runs the suite for the kit's commands, with none of the user's own pytest configuration or plugins."""

import contextlib
import dataclasses
import io
import os
import shlex
import sys
from pathlib import Path

import pytest

import gpuconform
from gpuconform.config.options import Options
from gpuconform.config.requirements import is_selected, select
from gpuconform.config.scenario_files import scenario_files
from gpuconform.config.shard import Shard
from gpuconform.config.target import Target
from gpuconform.engine import clusters
from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.workers import first_workers, most_workers
from gpuconform.pytest_plugin.reporter import COMMAND
from gpuconform.pytest_plugin.team import Team
from gpuconform.report.folder import check_folder
from gpuconform.report.model import Report
from gpuconform.report.terminal import Terminal
from gpuconform_clusters import interrupts
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import BadInput, StartError

_OFF = ("cacheprovider", "logging", "faulthandler", "warnings", "unraisableexception")


@dataclasses.dataclass(eq=False)
class _Caller:
    """What a command and the pytest plugin hand each other."""

    options: Options
    target: Target
    terminal: Terminal
    most_workers: int
    report: Report | None = None
    bad_input: BadInput | None = None


def run_suite(options: Options, target: Target, terminal: Terminal) -> Report:
    """Raises BadInput or StartError if it does not come to a report."""
    own = scenario_files(options.scenarios)
    worthwhile = _worthwhile_workers(options, target, has_own=bool(own))
    if options.workers is None:
        workers = 1 if options.has_one_worker else first_workers(worthwhile)
        most = most_workers() if workers > 1 else 1
    else:
        workers = most = options.workers
    clusters.check_options(options, workers)
    check_folder(options.out)
    caller = _Caller(options, target, terminal, most)
    try:
        output = _pytest(caller, own, workers)
    finally:
        terminal.stop()
    if caller.report:
        return caller.report
    interrupts.check()
    raise caller.bad_input or (BadInput if own else StartError)(f"the scenarios cannot be loaded:\n{output.strip()}")


def _worthwhile_workers(options: Options, target: Target, *, has_own: bool) -> float:
    """A worker's start takes some requirements to repay, or more of their cases."""
    claimed = {id_ for id_ in _built_in(options) if not target.why_unsupported(requirements()[id_])}
    scenarios = sum(each.requirement.id in claimed for each in catalogue())
    return max(len(claimed) / 5, scenarios / 10, has_own / 5) * options.rounds / Shard.parse(options.shard).of


def _built_in(options: Options) -> list[str]:
    """With scenarios of the user's own, `--only` can be checked only once they are collected."""
    if options.scenarios:
        return [id_ for id_ in requirements() if is_selected(options.only, id_)]
    return select(options.only, requirements())


def _paths(options: Options) -> list[Path]:
    if options.only is None:
        return [area.folder / "scenarios" for area in installed_areas()]
    functions = (each.function for each in catalogue() if is_selected(options.only, each.requirement.id))
    return list(dict.fromkeys(Path(str(sys.modules[each.__module__].__file__)) for each in functions))


def _conftest_flags(options: Options) -> list[str]:
    """A conftest.py counts only beside the user's scenarios. The kit may be installed anywhere below their project."""
    if not options.scenarios:
        return ["--noconftest", f"--confcutdir={Path(gpuconform.__file__).parent}"]
    given = [Path(os.path.abspath(each)) for each in options.scenarios]  # noqa: PTH100 (Path's keeps `..`)
    return [f"--confcutdir={os.path.commonpath([each if each.is_dir() else each.parent for each in given])}"]


def _pytest(caller: _Caller, own: list[Path], workers: int) -> str:
    """Returns pytest's output."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    options, python = caller.options, shlex.join([sys.executable, "-P"])  # which imports nothing of the working folder
    command = [
        *map(str, (*_paths(options), *own)),
        *(("-p", "xdist.plugin", f"--tx={workers}*popen//python={python}", "--dist=load") if workers > 1 else ()),
        *(f"-pno:{name}" for name in _OFF),
        *_conftest_flags(options),
        *("-c", os.devnull, f"--rootdir={Path.cwd()}", "--assert=plain", "--capture=no", "-q"),
    ]
    caller.__name__ = COMMAND  # type: ignore[attr-defined]
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(StartError):  # each worker then says that there is no room, and the report has it
            folder = stack.enter_context(contextlib.closing(Workspace(None))).folder
            command.append(f"--basetemp={folder / 'pytest'}")
            if caller.terminal.is_live:
                caller.terminal.progress_folder = folder / "progress"
                caller.terminal.progress_folder.mkdir()
                options = dataclasses.replace(options, progress=str(caller.terminal.progress_folder))
        command += ["-p", "gpuconform.pytest_plugin.hooks", f"--target={options.target}", *options.flags_for_pytest()]
        output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        with contextlib.suppress(KeyboardInterrupt):
            pytest.main(command, plugins=[caller, *[Team(caller.target, caller.most_workers)] * (workers > 1)])
    return output.getvalue()
