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
    from gpuconform.engine.own_scenarios import load_scenarios
    from gpuconform.report.rejudge import rejudge
    from gpuconform.report.status import exit_status
    from gpuconform.report.text import explain

    results = rejudge(arguments.history, load_scenarios(arguments.scenarios))
    print("\n\n".join(explain(each).rstrip(": \n") for each in results))
    return exit_status(results)
