"""Write a commented target file and a CI job. Nothing is overwritten."""

import argparse
from pathlib import Path


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=Path(), type=Path, help="your project's root (default: here)")
    parser.add_argument(
        "--dialect",
        action="append",
        metavar="[AREA:]NAME",
        help="such as volcano or share:hami; once for each area (default: coscheduling)",
    )
    parser.add_argument("--area", action="append", default=[], help="an installed area that has no dialects")
    parser.add_argument("--name", default="my-scheduler", help="the scheduler's name (default: %(default)s)")


def main(arguments: argparse.Namespace) -> int:
    import shlex

    from gpuconform.cli.starter import write_starter
    from gpuconform.report.text import printable

    dialects = arguments.dialect or ([] if arguments.area else ["coscheduling"])
    target, job = write_starter(arguments.folder, arguments.name, dialects, arguments.area)
    run = shlex.join(["gpuconform", "run", str(target)])
    print(printable(f"Wrote {target} and {job}.\nPut your command into the first, and then: {run}"))
    return 0
