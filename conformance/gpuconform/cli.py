"""The `gpuconform` command."""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

from gpuconform import __version__, commands
from gpuconform_clusters.errors import BadInput, StartError

_ORDER = ("run", "list", "init", "check", "compare", "sweep", "explore", "bench", "clean", "schema")
_EXIT = "Exit status: 0 no MUST failed; 1 a MUST failed; 2 bad usage or a bad file; 3 no verdict could be reached."


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("gpuconform", description="The conformance kit for GPU schedulers.", epilog=_EXIT)
    top.add_argument("--version", action="version", version=f"gpuconform {__version__}")
    below = top.add_subparsers(metavar="COMMAND", required=True)
    present = {module.name for module in pkgutil.iter_modules(commands.__path__)}
    for name in (each for each in _ORDER if each in present):
        module = importlib.import_module(f"{commands.__name__}.{name}")
        command = below.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.declare(command)
        command.set_defaults(main=module.main)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    for ending in (signal.SIGINT, signal.SIGTERM):  # a CI job that is cancelled cleans up as after Ctrl-C
        signal.signal(ending, signal.default_int_handler)
    try:
        return int(arguments.main(arguments))
    except (BadInput, StartError) as error:
        from gpuconform.report.text import printable

        print(printable(f"gpuconform: {error}"), file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    except KeyboardInterrupt:
        print("gpuconform: interrupted", file=sys.stderr)
        return 3
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
