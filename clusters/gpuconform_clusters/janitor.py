"""Ends a run's processes and removes its private folder, however the run itself ends.

This runs as a script in a session of its own, and reads `+ID` and `-ID` lines that name process groups. Its input ends
when the run does, even by `kill -9`. A process that left its group is found by a mark in its environment.
"""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path


def _marked(mark: bytes) -> list[int]:
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark in environ.read_bytes().split(b"\0"):
                found.append(int(environ.parent.name))
    return found


def main(folder: str, mark: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for pid in [*(-group for group in groups), *_marked(mark.encode())]:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    for _try in range(3):  # a dying process may still add a file
        shutil.rmtree(folder, ignore_errors=True)
        for path, _, _ in os.walk(folder):  # Go leaves read-only folders in a home
            with contextlib.suppress(OSError):
                Path(path).chmod(0o700)


if __name__ == "__main__":
    main(*sys.argv[1:])
