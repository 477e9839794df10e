"""The command `gpuconform-reference`: it starts one of the three programs and imports only that one."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from gpuconform_reference.kube import ConfigError

PACKAGES = {"scheduler": "scheduler", "claims": "claims", "device-plugin": "plugin"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gpuconform-reference", description="The reference implementation.")
    parser.add_argument("program", choices=PACKAGES)
    parser.add_argument("args", nargs=argparse.REMAINDER, help="the program's own options; see PROGRAM --help")
    options = parser.parse_args(argv)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    program = importlib.import_module(f"gpuconform_reference.{PACKAGES[options.program]}.main")
    try:
        return int(program.main(options.args) or 0)
    except ConfigError as error:
        print(f"gpuconform-reference: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
