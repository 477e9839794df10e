"""Show one requirement in full: its rule, its reason, its source and its scenarios."""

import argparse

from gpuconform_clusters.errors import BadInput, nearest


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="such as GANG-21; `gpuconform list` has them all")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.engine.registry import requirements
    from gpuconform.report.requirement_text import in_full

    requirement = requirements().get(arguments.id.strip().upper())
    if requirement is None:
        raise BadInput(f"there is no requirement {arguments.id[:60]!r}; {nearest(arguments.id, requirements())}")
    print(in_full(requirement))
    return 0
