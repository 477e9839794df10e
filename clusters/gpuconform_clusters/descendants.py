"""Ends a process with all that it started.

A wrapper such as `timeout` makes a process group of its own, `setsid` a session, a daemon leaves its parent, and
`env -i` drops the environment. So a descendant is found by its session, its parent or a mark in its environment.
"""

import contextlib
import os
import time

import psutil


def end(leader: int, variable: str, mark: str, timeout: float) -> None:
    """`leader` began a session, and has not been waited for or has only just been. Returns when none is running."""
    deadline = time.monotonic() + timeout
    while (found := _running(leader, variable, mark)) and time.monotonic() < deadline:
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


def _running(leader: int, variable: str, mark: str) -> list[psutil.Process]:
    found, parents = {}, {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                parents[process] = process.ppid()
                if os.getsid(pid) == leader or process.environ().get(variable) == mark:
                    found[pid] = process
    while children := {each.pid: each for each, parent in parents.items() if parent in found and each.pid not in found}:
        found |= children
    return list(found.values())
