"""Repeat scenarios with a fault at each of the implementation's writes in turn."""

import argparse

from gpuconform.config.options import Options
from gpuconform.engine.workers import declare_workers


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)
    Options.declare(parser.add_argument, "settings", "attach", "shard")
    declare_workers(parser)
    parser.add_argument(
        "--points", default="*", metavar="NAMES", help="the fault points to run, such as preemption,'*.kill.*'"
    )


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.search.session import Session
    from gpuconform.search.sweep import Sweeper

    return Sweeper(Session("sweep", arguments), arguments.points).run()
