"""Join the reports of `--shard K/N` into one."""

import argparse
from pathlib import Path


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", type=Path, nargs="+", metavar="DIR", help="each shard's folder, or its report.json")
    parser.add_argument(
        "--out", type=Path, default=Path("gpuconform-report"), metavar="DIR", help="default: %(default)s"
    )


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.report.merge import merge
    from gpuconform.report.terminal import Terminal

    out = arguments.out.absolute()
    report = merge(arguments.reports, out)
    Terminal(out).finish(report)
    return report.exit_status
