"""Ctrl-C, SIGTERM and SIGHUP all end a run in order: its report is written, and its objects are removed.

A signal raises KeyboardInterrupt. It is also counted, because Python drops an exception that is raised inside a
finalizer, so long loops call `check`. Terminals and wrappers often send two signals for one key press, so it takes a
third to cut a clean-up short.
"""

import contextlib
import math
import signal
import sys
from collections.abc import Iterator

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STARTING, WORKING, CLEANING_UP, REPORTING = 2, 1, 3, math.inf
"""The phases of a run, each as the number of signals at which it is interrupted."""
_received = 0
_raises_at: float = WORKING


@contextlib.contextmanager
def caught() -> Iterator[None]:
    """Handles the signals that end a run, unless an outer block does. Under `nohup`, SIGHUP stays ignored."""
    global _received, _raises_at
    before = {each: signal.getsignal(each) for each in ENDINGS}
    if _handle in before.values():
        yield
        return
    _received, _raises_at = 0, WORKING
    for each, handler in before.items():
        if (each, handler) != (signal.SIGHUP, signal.SIG_IGN):
            signal.signal(each, _handle)
    tell = sys.unraisablehook
    sys.unraisablehook = lambda dropped: None if dropped.exc_type is KeyboardInterrupt else tell(dropped)
    try:
        yield
    finally:
        sys.unraisablehook = tell
        for each, handler in before.items():
            # After one signal the process is on its way out, and a late repeat must not replace its exit status.
            signal.signal(each, signal.SIG_IGN if _received else handler or signal.SIG_DFL)


def enter(phase: float) -> None:
    """A signal that came while the run was starting takes effect when it begins to work."""
    global _raises_at
    _raises_at = phase
    if phase == WORKING:
        check()


def is_pending() -> bool:
    return _received > 0


def check() -> None:
    if _received:
        enter(max(_raises_at, CLEANING_UP))
        raise KeyboardInterrupt


def _handle(*_: object) -> None:
    global _received
    _received += 1
    if _received >= _raises_at:
        check()
