"""List the requirements."""

import argparse
import json

_KEYS = ("id", "level", "feature", "kind", "summary", "area")


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    parser.add_argument("--only", metavar="IDS", help="such as GANG-02,'SET-*'")


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.config.requirements import select
    from gpuconform.engine.registry import requirements

    chosen = [requirements()[id_] for id_ in select(arguments.only, requirements())]
    if arguments.json:
        print(json.dumps([{key: getattr(each, key) for key in _KEYS} for each in chosen], indent=2))
    else:
        print("\n".join(f"{each.id:<9}{each.level:<7}{each.feature:<22}{each.summary}" for each in chosen))
    return 0
