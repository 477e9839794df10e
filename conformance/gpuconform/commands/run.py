"""Run the suite against a target."""

import argparse
import contextlib
import io
import os
import sys
from pathlib import Path

from gpuconform.options import Options
from gpuconform.requirements import requirements, select
from gpuconform.workers import declare_workers, default_workers
from gpuconform_clusters.errors import BadInput

_PACKAGE = Path(__file__).parent.parent


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", default="reference", help="a file or a bundled name (default: reference)")
    Options.declare(parser.add_argument)
    declare_workers(parser)
    parser.add_argument("--scenarios", action="append", default=[], metavar="PATH", help="also run your own scenarios")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform import sites
    from gpuconform.report.folder import prepare_folder
    from gpuconform.report.terminal import Terminal
    from gpuconform.target.load import load_target

    options = Options.parsed(arguments, arguments.target)
    target = load_target(options.target, options.cluster, own_ids=bool(arguments.scenarios))
    for path in arguments.scenarios:
        if not Path(path).exists():
            raise BadInput(f"--scenarios: there is no file or folder {path}")
    chosen = (
        list(requirements()) if arguments.scenarios and not options.only else _built_in(options, arguments.scenarios)
    )
    claimed = sum(not target.why_unsupported(requirements()[id_]) for id_ in chosen)
    workers = default_workers(claimed, options.cluster) if arguments.workers is None else arguments.workers
    sites.check_options(options, workers)
    prepare_folder(options.out)
    terminal = Terminal(options.out)
    terminal.say(f"Testing {target.file.name} on the {options.cluster} cluster, with {max(workers, 1)} worker(s).")
    sites.prepare(options, target)
    status, output = _pytest(options, arguments.scenarios, workers, terminal)
    if terminal.report is None or (not terminal.report.results and status != 2):
        print(output, file=sys.stderr)
        return 2 if status in (2, 4) else 3
    return 2 if status == 2 else terminal.report.exit_status


def _built_in(options: Options, own: list[str]) -> list[str]:
    """With scenarios of the user's own, `--only` can be checked only once they are collected."""
    with contextlib.suppress(*([BadInput] if own else [])):
        return select(options.only, requirements())
    return []


def _pytest(options: Options, own: list[str], workers: int, terminal: object) -> tuple[int, str]:
    """Runs pytest with none of the user's own configuration or plugins, and keeps its output back."""
    import pytest

    from gpuconform.plugin.reporter import FRONT

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    off = ("cacheprovider", "logging", "faulthandler", "warnings", "unraisableexception")
    command = [
        str(_PACKAGE / "scenarios"),
        *(str(Path(path).absolute()) for path in own),
        *("-p", "gpuconform.plugin.hooks", f"--target={options.target}", *options.flags()),
        *(("-p", "xdist.plugin", f"-n={workers}", "--dist=worksteal") if workers > 1 else ()),
        *(f"-pno:{name}" for name in off),
        *("-c", os.devnull, f"--rootdir={Path.cwd()}", "--assert=plain", "--capture=no", "-q"),
    ]
    terminal.__name__ = FRONT  # type: ignore[attr-defined]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        return int(pytest.main(command, plugins=[terminal])), output.getvalue()
