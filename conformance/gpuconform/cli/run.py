"""Run the suite against a target."""

import argparse

from gpuconform.config.options import Options
from gpuconform.engine.workers import declare_workers
from gpuconform_clusters import interrupts


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)
    Options.declare(parser.add_argument, "settings", "attach", "external", "pause", "rounds", "shard")
    declare_workers(parser)
    parser.add_argument("--scenarios", action="append", default=[], metavar="PATH", help="also run your own scenarios")
    parser.add_argument("--failed", action="store_true", help="only what did not pass in the report under --out")


def main(arguments: argparse.Namespace) -> int:
    interrupts.enter(interrupts.STARTING)
    from gpuconform.engine.targets import target_of
    from gpuconform.pytest_plugin.driver import run_suite
    from gpuconform.report.earlier import for_what_did_not_pass
    from gpuconform.report.terminal import Terminal

    options = Options.parsed(arguments, arguments.target)
    target = target_of(options, own_ids=bool(options.scenarios) or arguments.failed)
    if arguments.failed:
        options = for_what_did_not_pass(options, target)
    terminal = Terminal(options.out)
    report = run_suite(options, target, terminal)
    terminal.finish(report)
    return report.exit_status
