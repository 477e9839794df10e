"""Say what this machine or the target lacks for a run, and how to mend it."""

import argparse
import textwrap

from gpuconform.config.options import Options


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)
    Options.declare(parser.add_argument, without=("only", "seed", "keep", "nvml"))


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.advice.doctor import examine
    from gpuconform.engine.clusters import check_options
    from gpuconform.report.terminal import Terminal

    options = Options.parsed(arguments, arguments.target)
    check_options(options, 1)
    terminal, problems = Terminal(options.out), 0
    for finding in examine(options):
        problems += finding.blocks
        word, style = (
            ("PROBLEM", "bold red") if finding.blocks else ("unused", "dim") if finding.is_wrong else ("ok", "")
        )
        text = textwrap.indent(finding.text, " " * 26).lstrip()
        terminal.say(f"{word:<8}{finding.subject:<18}{text}", style)
    could = f"A run could start on the {options.cluster} cluster."
    terminal.say(f"\n{f'Mend the {problems} problem(s) above before a run.' if problems else could}")
    return 3 if problems else 0
