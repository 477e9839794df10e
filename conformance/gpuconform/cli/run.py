"""Run the suite against a target."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

from gpuconform.config.options import Options
from gpuconform.config.scenario_files import scenario_files
from gpuconform.engine.workers import declare_workers, default_workers
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import BadInput, StartError

if TYPE_CHECKING:
    from gpuconform.report.model import Report
    from gpuconform.report.terminal import Terminal


@dataclasses.dataclass(eq=False)
class _Caller:
    """What this command and the pytest plugin hand each other."""

    options: Options
    terminal: Terminal
    report: Report | None = None
    bad_input: BadInput | None = None


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)
    Options.declare(parser.add_argument)
    declare_workers(parser)
    parser.add_argument("--scenarios", action="append", default=[], metavar="PATH", help="also run your own scenarios")


def main(arguments: argparse.Namespace) -> int:
    interrupts.enter(interrupts.STARTING)
    from gpuconform.engine import clusters
    from gpuconform.engine.registry import requirements
    from gpuconform.engine.targets import load_target
    from gpuconform.report.folder import check_folder
    from gpuconform.report.terminal import Terminal

    options = Options.parsed(arguments, arguments.target)
    target = load_target(options.target, options.cluster, own_ids=bool(options.scenarios))
    own = scenario_files(options.scenarios)
    claimed = sum(not target.why_unsupported(requirements()[id_]) for id_ in _built_in(options))
    workers = default_workers(claimed, options.cluster) if options.workers is None else options.workers
    clusters.check_options(options, workers)
    check_folder(options.out)
    caller = _Caller(options, Terminal(options.out))
    output = _pytest(caller, own, workers)
    if caller.report:
        caller.terminal.finish(caller.report)
        return caller.report.exit_status
    interrupts.check()
    raise caller.bad_input or (BadInput if own else StartError)(f"the scenarios cannot be loaded:\n{output.strip()}")


def _built_in(options: Options) -> list[str]:
    """With scenarios of the user's own, `--only` can be checked only once they are collected."""
    from gpuconform.config.requirements import select
    from gpuconform.engine.registry import requirements

    with contextlib.suppress(*([BadInput] if options.scenarios else [])):
        return select(options.only, requirements())
    return []


def _pytest(caller: _Caller, own: list[Path], workers: int) -> str:
    """Runs pytest with none of the user's own configuration or plugins, and returns its output."""
    import pytest

    from gpuconform.engine.registry import installed_areas
    from gpuconform.pytest_plugin.reporter import COMMAND
    from gpuconform_clusters.children import Workspace

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    off = ("cacheprovider", "logging", "faulthandler", "warnings", "unraisableexception")
    command = [
        *map(str, (*(area.folder / "scenarios" for area in installed_areas()), *own)),
        *("-p", "gpuconform.pytest_plugin.hooks", f"--target={caller.options.target}", *caller.options.flags()),
        *(("-p", "xdist.plugin", f"-n={workers}", "--dist=worksteal") if workers > 1 else ()),
        *(f"-pno:{name}" for name in off),
        *("-c", os.devnull, f"--rootdir={Path.cwd()}", "--assert=plain", "--capture=no", "-q"),
    ]
    caller.__name__ = COMMAND  # type: ignore[attr-defined]
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(StartError):  # each worker then says that there is no room, and the report has it
            workspace = stack.enter_context(contextlib.closing(Workspace(caller.options.out)))
            command.append(f"--basetemp={workspace.folder / 'pytest'}")
        output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        with contextlib.suppress(KeyboardInterrupt):
            pytest.main(command, plugins=[caller])
    return output.getvalue()
