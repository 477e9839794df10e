"""The terminal during and after a run: progress, then each failure in words."""

import sys
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from gpuconform.judge.verdicts import Verdict
from gpuconform.report.model import Report, ScenarioResult
from gpuconform.report.text import alike, explain_all, printable, summary

_STYLES = {Verdict.PASSED: "green", Verdict.FAILED: "bold red", Verdict.INCONCLUSIVE: "yellow"}


class Terminal:
    """A bar where the output is a terminal. Elsewhere, as in CI, a numbered line for each scenario."""

    def __init__(self, out: Path) -> None:
        self.report: Report | None = None
        self._out = out
        self._console = Console(file=sys.stdout, highlight=False, soft_wrap=True)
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
            self.say(line + ("  (second try)" if len(result.tries) > 1 else ""), _STYLES.get(last.verdict, ""))

    def finish(self, report: Report) -> None:
        self.report = report
        if self._console.is_terminal:
            self._progress.stop()
        for group in alike(report.results):
            title, _, body = explain_all(group).partition("\n")
            self.say(f"\n{title}", _STYLES.get(group[0].verdict, "bold"))
            self.say(body)
        if report.problem and all(report.problem != each.message for each in report.results):
            self.say(f"\n{report.problem}")
        self.say(f"\n{summary(report, self._out)}")
