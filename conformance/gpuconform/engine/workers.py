"""How many workers a run has. Each has a control plane and an implementation of its own."""

import argparse
import contextlib
import math
import os
from pathlib import Path

_MEMORY_EACH = 800 << 20
_MOST = 16


def declare_workers(parser: argparse.ArgumentParser) -> None:
    def count(text: str) -> int | None:
        if text != "auto" and not (text.isdecimal() and int(text) <= 256):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number of workers from 0 to 256, or auto")
        return None if text == "auto" else int(text)

    parser.add_argument("-n", dest="workers", type=count, help="workers (default: by the cores and the memory)")


def default_workers(requirements: int, *, for_each_worker: int = 5, per_core: int = 3) -> int:
    """Several for each core, because a scenario mostly waits. A worker's start takes some requirements to repay."""
    wanted = math.ceil(requirements / for_each_worker)
    return max(1, min(wanted, per_core * _cores(), _free_memory() // _MEMORY_EACH, _MOST))


def _cores() -> int:
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # a container's quota, which is `max` if there is none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def _free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free
