"""A scheduler that is slow but right: a round every 3 s, and 0.5 s between binds."""

import threading
import time

from gpuconform_reference.scheduler.shell import Scheduler
from gpuconform_reference.scheduler.writer import Writer
from mutants import replaces

ONE_BIND = threading.Lock()


@replaces(Scheduler._submit)
def rests_after_each_round(original, self, writes):
    original(self, writes)
    time.sleep(3)


@replaces(Writer._bind)
def binds_slowly(original, self, bind):
    with ONE_BIND:
        time.sleep(0.5)
        original(self, bind)


SLOW = [rests_after_each_round, binds_slowly]
