"""What a workload costs the implementation and the kit."""

import contextlib
import re
import threading
import time
from pathlib import Path

import psutil

from gpuconform.engine.world import World
from gpuconform_clusters.processes import Processes
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import is_probe, name_of


class Clock:
    """When each of the workload's pods was bound, and the CPU time that recording and judging took."""

    def __init__(self, world: World) -> None:
        self.bound: dict[str, float] = {}
        self.judging = 0.0
        self._judging_in_watches = 0.0
        self._state = world.state
        listeners = world.stage.journal.listeners
        self._judge, listeners[0] = listeners[0], self._feed

    @property
    def recording(self) -> float:
        watches = {each.native_id for each in threading.enumerate() if _is_watch(each)}
        spent = sum(each.user_time + each.system_time for each in psutil.Process().threads() if each.id in watches)
        return max(float(spent) - self._judging_in_watches, 0)

    def _feed(self, entry: Entry) -> None:
        start = time.thread_time()
        self._judge(entry)
        spent = time.thread_time() - start
        self.judging += spent
        self._judging_in_watches += spent * _is_watch(threading.current_thread())
        if (change := self._state.change) and change.is_bind and not is_probe(change.new):
            self.bound[name_of(change.new)] = entry["at"]


def _is_watch(thread: threading.Thread) -> bool:
    return thread.name.startswith("watch ")


def cpu_seconds(processes: Processes) -> dict[int, float]:
    spent = {}
    for each in _family(processes):
        with contextlib.suppress(psutil.Error):
            spent[each.pid] = sum(each.cpu_times()[:4])
    return spent


def peak_mib(processes: Processes) -> float:
    """The sum of each running process's peak resident size."""
    total = 0
    for each in _family(processes):
        with contextlib.suppress(OSError):
            peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{each.pid}/status").read_text())
            total += int(peak[1]) if peak else 0
    return total / 1024


def _family(processes: Processes) -> list[psutil.Process]:
    family = []
    for child in processes.children():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(child.pid)
            family += [process, *process.children(recursive=True)]
    return family
