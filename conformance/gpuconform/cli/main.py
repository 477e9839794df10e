"""The `gpuconform` command."""

import argparse
import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Sequence

from gpuconform import __version__
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.redaction import SECRETS

_COMMANDS = (
    *("run", "init", "doctor", "detect", "up", "list", "explain", "check", "compare"),
    *("merge", "sweep", "explore", "bench", "clean", "schema"),
)
_EXIT = "Exit status: 0 no MUST failed; 1 a MUST failed, or a crash; 2 bad usage or a bad file; 3 no verdict."


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("gpuconform", description="The conformance kit for GPU schedulers.", epilog=_EXIT)
    top.add_argument("--version", action="version", version=f"gpuconform {__version__}")
    below = top.add_subparsers(metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f"{__package__}.{name}")
        command = below.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.declare(command)
        command.set_defaults(main=module.main)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        with interrupts.caught():
            return int(arguments.main(arguments))
    except (BadInput, StartError) as error:
        return _fail(str(error), 2 if isinstance(error, BadInput) else 3)
    except KeyboardInterrupt:
        return _fail("interrupted", 3)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    except OSError as error:
        return _fail(SECRETS.blank(str(error)), 3)
    except Exception:  # Python's own status would be 1, which accuses the implementation
        return _fail(f"the kit itself failed. Please report this:\n{SECRETS.blank(traceback.format_exc())}", 3)


def _fail(message: str, status: int) -> int:
    from gpuconform.report.text import printable

    with contextlib.suppress(OSError):
        print(printable(f"gpuconform: {message}"), file=sys.stderr)
    return status
