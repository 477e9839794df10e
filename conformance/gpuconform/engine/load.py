"""Measures whether the cores have time for more workers, as they do while scenarios wait for a slow scheduler."""

import math
import os
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

from gpuconform.engine.workers import CGROUP, cores, cpu_quota

_WINDOW = 3
_FULL = 0.85
"""The share of the cores to fill. With more, a burst would stall the heartbeat."""


class Reading(NamedTuple):
    """Counters, in seconds."""

    at: float
    idle: float
    """Of the cores that the kit may run on, so that other people's load counts too."""
    used: float = 0
    """By its container, if that has a quota."""


def read_counters() -> Reading:
    own = os.sched_getaffinity(0)
    idle = sum(each.idle + each.iowait for n, each in enumerate(psutil.cpu_times(percpu=True)) if n in own)
    stat = (CGROUP / "cpu.stat").read_text().split() if math.isfinite(cpu_quota()) else ["usage_usec", "0"]
    return Reading(time.monotonic(), idle, int(stat[stat.index("usage_usec") + 1]) / 1e6)


class Load:
    def __init__(self, read: Callable[[], Reading] = read_counters) -> None:
        self._read = read
        self._capacity = min(cores(), cpu_quota())
        self._last = read()
        self._busy_before = math.inf

    def further_workers(self, running: int) -> int:
        """How many to start now. Ask every second or so.

        The busier of two windows in a row counts, so that a lull starts none. Nor does the time in which the last
        ones start, since a start keeps a core busy.
        """
        if (now := self._read()).at < self._last.at + _WINDOW:
            return 0
        seconds, idle, used = (new - old for new, old in zip(now, self._last, strict=True))
        latest = max(self._capacity - idle / seconds, used / seconds, 0.01)
        busy, self._last, self._busy_before = max(latest, self._busy_before), now, latest
        further = min(math.floor(running * _FULL * self._capacity / busy) - running, math.ceil(2 * self._capacity))
        if further > 0:
            self._busy_before = math.inf
        return max(further, 0)
