"""Picks the lines of a log that tell something."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

_SHOWN = 15
_LATEST, _EARLIER = 300, 700
_GO_CRASH = re.compile(r"panic: |fatal error: |F\d{4} \d\d:\d\d:\d\d|SIG[A-Z]+: ")
_PYTHON_CRASH = "Traceback (most recent call last):"
_DUMP_SECONDS = 5
_NUMBER = re.compile(r"(?<![A-Za-z-])\d[\d:.TZ-]*")  # such as a time, but no part of a name


class LogLine(NamedTuple):
    at: float  # time.time()
    process: str
    text: str


def ending_of(log: str, lines: Sequence[LogLine]) -> str:
    """Go says why it dies first, and then dumps every goroutine. Python says it last."""
    if not lines:
        return f"{log} is empty."
    dump = [line for line in lines if line.at >= lines[-1].at - _DUMP_SECONDS]
    starts = [n for n, line in enumerate(dump) if _GO_CRASH.match(line.text)]
    errors = [n for n, line in enumerate(dump) if line.text.startswith(_PYTHON_CRASH)]
    heading, shown = f"The end of {log}:", lines[-_SHOWN:]
    if starts and len(dump) - starts[0] > _SHOWN:
        heading, shown = f"The end of {log}, from where it gave up:", dump[starts[0] : starts[0] + _SHOWN]
    elif errors:
        last = next((n for n in range(errors[-1] + 1, len(dump)) if not dump[n].text.startswith(" ")), len(dump))
        if len(dump) - last > _SHOWN // 2:  # other threads wrote after it
            heading, shown = f"The end of {log}, up to its last error:", dump[max(last + 1 - _SHOWN, 0) : last + 1]
    return "\n".join([heading, *(f"    {line.text}" for line in shown)])


def worth_keeping(lines: Sequence[LogLine], names: Collection[str]) -> list[LogLine]:
    """The latest lines, and before them those that name an object. One that is repeated in each cycle stays once."""
    named = re.compile("|".join(map(re.escape, names)))
    firsts: dict[str, LogLine] = {}
    for line in lines[:-_LATEST] if names else ():
        if named.search(line.text):
            firsts.setdefault(_NUMBER.sub("", line.text), line)
    return [*list(firsts.values())[-_EARLIER:], *lines[-_LATEST:]]
