"""How many workers a run has. Each has a control plane and an implementation of its own."""

import argparse
import contextlib
import math
import os
import shutil
import tempfile
from pathlib import Path

from gpuconform_clusters.children import WORKER_BYTES

_MEMORY_EACH = 800 << 20
_MOST_AT_FIRST = 16
_MOST_PER_CORE = 8
_MOST = 32
CGROUP = Path("/sys/fs/cgroup")


def declare_workers(parser: argparse.ArgumentParser) -> None:
    def count(text: str) -> int | None:
        if text != "auto" and not (text.isdecimal() and int(text) <= 256):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number of workers from 0 to 256, or auto")
        return None if text == "auto" else int(text)

    parser.add_argument("-n", dest="workers", type=count, help="workers (default: auto, by the load and the memory)")


def first_workers(wanted: float, *, per_core: int = 2) -> int:
    """Two for each core keep it busy if the implementation is quick. `wanted` is how many would repay their start."""
    return max(1, min(math.ceil(wanted), per_core * cores(), _free_memory() // _MEMORY_EACH, _MOST_AT_FIRST))


def most_workers() -> int:
    """What the machine has room for, however little they have to do. Ask before any is started."""
    on_disk = 0
    with contextlib.suppress(OSError):
        on_disk = shutil.disk_usage(tempfile.gettempdir()).free // (2 * WORKER_BYTES)
    return min(_MOST_PER_CORE * cores(), _free_memory() // _MEMORY_EACH, on_disk, _MOST)


def cores() -> int:
    return math.ceil(min(len(os.sched_getaffinity(0)), cpu_quota()))


def cpu_quota() -> float:
    """A container's, in cores."""
    with contextlib.suppress(OSError, ValueError):  # it is `max` if there is none
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        return quota / period
    return math.inf


def _free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        return min(free, int((CGROUP / "memory.max").read_text()))
    return free
