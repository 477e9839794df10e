"""The command `gpuconform-reference`: it starts one of the programs and imports only that one."""

import argparse
import atexit
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from gpuconform_reference import kube

PACKAGES = {"scheduler": "scheduler", "claims": "claims", "device-plugin": "plugin", "dra-driver": "driver"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gpuconform-reference", description="The reference implementation.")
    parser.add_argument("program", choices=PACKAGES)
    parser.add_argument("args", nargs=argparse.REMAINDER, help="the program's own options; see PROGRAM --help")
    chosen = parser.parse_args(argv)
    program = importlib.import_module(f"gpuconform_reference.{PACKAGES[chosen.program]}.main")
    own = argparse.ArgumentParser(
        f"{parser.prog} {chosen.program}", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    own.add_argument("--kubeconfig", help="otherwise KUBECONFIG, otherwise the pod's service account")
    program.add_arguments(own)
    options = own.parse_args(chosen.args)

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    threading.excepthook = _crash
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: _exit(0))
    try:
        program.run(options)
    except kube.ConfigError as error:
        print(f"gpuconform-reference: {error}", file=sys.stderr)
    return 2


def _crash(error: threading.ExceptHookArgs) -> NoReturn:
    """A program that went on with a dead watch or a lost write would do harm, whereas a restart loses nothing."""
    logging.critical("a thread has crashed", exc_info=error.exc_value)
    _exit(1)


def _exit(status: int) -> NoReturn:
    """Every program may stop between any two writes, so no thread is waited for."""
    atexit._run_exitfuncs()  # the client removes the keys that it unpacked from the kubeconfig
    os._exit(status)
