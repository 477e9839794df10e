"""A scheduler that is slow but right: a round every 3 s, and 0.5 s between binds."""

from mutants import Edit

SLOW = [
    Edit("scheduler.shell", "time.sleep(min(time.thread_time() - started + 0.001, TICK))", "time.sleep(3)"),
    Edit("scheduler.shell", "WRITERS = 16", "WRITERS = 1"),
    Edit("scheduler.writer", "        if bind.lock:\n", "        time.sleep(0.5)\n        if bind.lock:\n"),
]
