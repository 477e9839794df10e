"""Try every feature, and print the features, timing and expected failures that fit."""

from __future__ import annotations

import argparse
import dataclasses
import sys
from typing import TYPE_CHECKING

from gpuconform.config.options import Options
from gpuconform.engine.workers import declare_workers
from gpuconform_clusters import interrupts

if TYPE_CHECKING:
    from gpuconform.report.model import Report


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)
    Options.declare(parser.add_argument)
    declare_workers(parser)


def main(arguments: argparse.Namespace) -> int:
    """The tables go to standard output, and all else to standard error."""
    from gpuconform.advice import pace
    from gpuconform.advice.detection import Detection
    from gpuconform.advice.proposal import proposal
    from gpuconform.config.requirements import select
    from gpuconform.engine.clusters import check_options
    from gpuconform.engine.registry import requirements
    from gpuconform.engine.targets import target_of
    from gpuconform.pytest_plugin.driver import run_suite
    from gpuconform.report.folder import check_folder
    from gpuconform.report.status import exit_status
    from gpuconform.report.terminal import Terminal
    from gpuconform.report.text import counted, printable

    options = Options.parsed(arguments, arguments.target)
    target = target_of(options, own_ids=True)
    select(options.only, requirements())
    check_options(options, options.workers or 1)
    check_folder(options.out)

    def run(chosen: Options, why: str) -> Report:
        interrupts.check()
        interrupts.enter(interrupts.STARTING)
        terminal = Terminal(options.out, sys.stderr)
        terminal.say(f"\n{why}.", "bold")
        report = run_suite(chosen, target_of(chosen, own_ids=True), terminal)
        terminal.say(f"{counted(report.results)}. Report: {options.out / 'report.html'}")
        return report

    Terminal(options.out, sys.stderr).say(f"Timing {target.file.name}.", "bold")
    measured = pace.measure(options, target)
    timing = measured.timing(target.timing)
    settings = tuple(f"timing.{key}={value:g}" for key, value in timing.items())
    found = Detection(dataclasses.replace(options, settings=settings), target, run)
    found.carry_out()
    print(file=sys.stderr)
    print(printable(proposal(target, found, measured, timing)), end="")
    return 3 if exit_status(found.results) else 0
