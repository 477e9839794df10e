"""Write a commented target file and a CI job. Nothing is overwritten."""

import argparse
from pathlib import Path

from gpuconform.config.shard import MOST_SHARDS

_NAME = "my-scheduler"


def _shards(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_SHARDS):
        raise argparse.ArgumentTypeError(f"{text[:20]!r} is not a number from 1 to {MOST_SHARDS}")
    return int(text)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=Path(), type=Path, help="your project's root (default: here)")
    parser.add_argument(
        "--dialect",
        action="append",
        metavar="[AREA:]NAME",
        help="such as volcano or share:hami; once for each area (default: coscheduling)",
    )
    parser.add_argument("--area", action="append", default=[], help="an installed area that has no dialects")
    parser.add_argument("--name", help=f"the scheduler's name (default: {_NAME})")
    parser.add_argument("--chart", type=Path, metavar="DIR", help="run this Helm chart on kind, in place of a command")
    parser.add_argument("--shards", type=_shards, default=1, metavar="N", help="split the CI job over N machines")
    parser.add_argument("--from", dest="bundled", metavar="TARGET", help="copy this bundled target and its files")


def main(arguments: argparse.Namespace) -> int:
    import shlex

    from gpuconform.cli.starter import copy_bundled, write_starter
    from gpuconform.report.text import printable
    from gpuconform_clusters.errors import BadInput

    if arguments.bundled is None:
        dialects = arguments.dialect or ([] if arguments.area else ["coscheduling"])
        name = _NAME if arguments.name is None else arguments.name
        paths = write_starter(arguments.folder, name, dialects, arguments.area, arguments.chart, arguments.shards)
        advice = "Build the images, check the roles in" if arguments.chart else "Put your command into"
    elif arguments.dialect or arguments.area or arguments.chart or arguments.name is not None:
        raise BadInput("--from copies a target as it is, so it takes no --dialect, --area, --name or --chart. Edit it")
    else:
        paths, advice = (
            copy_bundled(arguments.folder, arguments.bundled, arguments.shards),
            "Export any variable that is described under [variables] in",
        )
    run, (*others, last) = shlex.join(["gpuconform", "run", str(paths[0])]), map(str, paths)
    print(printable(f"Wrote {', '.join(others)} and {last}.\n{advice} the first, and then: {run}"))
    return 0
