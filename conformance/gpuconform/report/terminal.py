"""The terminal during and after a run: progress, then each failure in words."""

import os
import sys
from pathlib import Path
from typing import IO, cast

import rich.console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from gpuconform.judge.results import ScenarioResult
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.model import Report
from gpuconform.report.text import alike, explain_all, printable, summary

_STYLES = {Verdict.PASSED: "green", Verdict.FAILED: "bold red", Verdict.INCONCLUSIVE: "yellow"}


class _Outlet:
    """Standard output, which may be hung up, full or closed. None of that ends a run or changes its exit status."""

    def __init__(self) -> None:
        self._file = sys.stdout

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)

    def write(self, text: str) -> None:
        try:
            self._file.write(text.encode(self._file.encoding, "backslashreplace").decode(self._file.encoding))
            self._file.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())


class Console(rich.console.Console):
    def __init__(self) -> None:
        super().__init__(file=cast(IO[str], _Outlet()), highlight=False, soft_wrap=True)


class Terminal:
    """A bar where the output is a terminal. Elsewhere, as in CI, a numbered line for each scenario."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._console = Console()
        self._progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._progress.add_task("", total=None)
        self._done = self._total = 0

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style))

    def expect(self, count: int) -> None:
        """So many more scenarios are to come."""
        self._total += count
        self._progress.update(self._task, total=self._total)
        self._progress.start()

    def advance(self, result: ScenarioResult) -> None:
        self._done += 1
        self._progress.advance(self._task)
        last = result.tries[-1]
        if last.history and last.verdict != Verdict.UNSUPPORTED:
            count = f"[{self._done:{len(str(self._total))}}/{self._total}]"
            line = f"{count} {result.requirement:<9}{last.verdict:<13}{last.seconds:5.1f} s  {result.name}"
            others = {each.requirement: None for each in last.findings if each.scenario or each.kind == "invariant"}
            line += f"  (but it shows a failure of {', '.join(others)})" * (
                last.verdict == Verdict.PASSED and bool(others)
            )
            self.say(line + "  (second try)" * (len(result.tries) > 1), _STYLES.get(last.verdict, ""))

    def finish(self, report: Report) -> None:
        if self._console.is_terminal:
            self._progress.stop()
        for group in alike(report.results):
            title, _, body = explain_all(group).partition("\n")
            self.say(f"\n{title}", _STYLES.get(group[0].verdict, "bold"))
            self.say(body)
        self.say(f"\n{summary(report, self._out)}")
