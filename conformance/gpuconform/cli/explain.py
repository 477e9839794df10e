"""Show one requirement in full: its rule, its reason, its source and its scenarios."""

import argparse
import re

from gpuconform_clusters.errors import BadInput, nearest


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="such as GANG-21; `gpuconform list` has them all")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.engine.registry import requirements
    from gpuconform.report.requirement_text import in_full

    typed = re.split("[/@:]", arguments.id.strip())[0]  # as in a key of [expected-failures]
    if requirement := requirements().get(typed.upper()):
        print(in_full(requirement))
        return 0
    hint = nearest(typed, requirements()) if re.fullmatch(r"\D+\d+", typed) else ""
    hint = hint if hint.endswith("?") else "give one id of those that `gpuconform list` shows"
    raise BadInput(f"there is no requirement {arguments.id[:60]!r}; {hint}")
