"""Generate scenarios, and shrink and save one that fails."""

import argparse

from gpuconform.config.options import Options
from gpuconform.engine.workers import declare_workers


def declare(parser: argparse.ArgumentParser) -> None:
    def seconds(text: str) -> float:
        if not 0 < float(text) <= 7 * 86400:
            raise ValueError(text)
        return float(text)

    Options.declare_target(parser)
    Options.declare(parser.add_argument, "settings", "attach", "shard")
    declare_workers(parser)
    parser.add_argument("--seconds", type=seconds, default=60, help="how long to search (default: %(default)s)")
    parser.add_argument("-x", "--exitfirst", action="store_true", help="stop at the first failure of a MUST")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.search.explore import Explorer
    from gpuconform.search.session import Session

    return Explorer(Session("explore", arguments), arguments.seconds, exit_first=arguments.exitfirst).run()
