"""Judge a saved history again, with no cluster."""

import argparse
from pathlib import Path


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("history", type=Path, metavar="HISTORY", help="a file from a report's histories folder")
    parser.add_argument(
        "--scenarios",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="load your own scenarios, for the requirements and conditions that they define",
    )


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.judge.again import judge_again, load_scenarios, told
    from gpuconform.report.status import exit_status

    results = judge_again(arguments.history, load_scenarios(arguments.scenarios))
    print("\n\n".join(map(told, results)))
    return exit_status(results)
