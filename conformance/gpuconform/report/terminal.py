"""The terminal during and after a run: progress, then each failure in words."""

import collections
import contextlib
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, TextIO, cast

import rich.console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

from gpuconform.engine.progress import read_progress
from gpuconform.judge.evidence import shortened
from gpuconform.judge.results import ScenarioResult, waivers_of
from gpuconform.judge.verdicts import Verdict
from gpuconform.report import github
from gpuconform.report.model import Report
from gpuconform.report.text import alike, explain_all, one_line, printable, summary

_STYLES = {Verdict.PASSED: "green", Verdict.FAILED: "bold red", Verdict.INCONCLUSIVE: "yellow"}


class _Outlet:
    """An output, which may be hung up, full or closed. None of that ends a run or changes its exit status."""

    def __init__(self, file: IO[str]) -> None:
        self._file = cast(TextIO, file)

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)

    def write(self, text: str) -> None:
        try:
            self._file.write(text.encode(self._file.encoding, "backslashreplace").decode(self._file.encoding))
            self._file.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())


class Console(rich.console.Console):
    def __init__(self, file: IO[str] | None = None) -> None:
        super().__init__(file=cast(IO[str], _Outlet(file or sys.stdout)), highlight=False, soft_wrap=True)


class Terminal:
    """One live view where the output is a terminal. Elsewhere, as in CI, a numbered line for each scenario."""

    def __init__(self, out: Path, file: IO[str] | None = None) -> None:
        self.progress_folder: Path | None = None
        """Where the workers say what they wait for."""
        self._out = out
        self._console = Console(file)
        self._is_on_github = os.environ.get("GITHUB_ACTIONS") == "true"
        self.is_live = self._console.is_terminal and not self._console.is_dumb_terminal and not self._is_on_github
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("gone, about"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=self._console,
            speed_estimate_period=600,
        )
        self._task = self._bar.add_task("", total=None)
        self._counts = collections.Counter[Verdict]()
        self._expected: Collection[str] = ()
        self._total = 0
        self._live = Live(
            console=self._console,
            get_renderable=self._view,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def say(self, text: str, style: str = "") -> None:
        text = printable(text)
        self._console.print(Text(github.defused(text) if self._is_on_github else text, style))

    def expect(self, count: int, expected_failures: Collection[str] = ()) -> None:
        """So many more scenarios are to come."""
        self._total += count
        self._expected = expected_failures
        self._bar.update(self._task, total=self._total)
        if self.is_live:
            self._live.start()

    def advance(self, result: ScenarioResult) -> None:
        last = result.tries[-1]
        news = [f for f in last.findings if not waivers_of(f, self._expected, result.requirement, result.name)]
        is_waived = last.verdict == Verdict.FAILED and all(each.requirement != result.requirement for each in news)
        verdict = Verdict.EXPECTED_FAILURE if is_waived and last.findings else last.verdict
        self._counts[verdict] += 1
        self._bar.advance(self._task)
        others = {each.requirement: None for each in news if each.scenario or each.kind == "invariant"}
        hides_failure = verdict == Verdict.PASSED and bool(others)
        if (
            last.history
            and verdict != Verdict.UNSUPPORTED
            and (verdict != Verdict.PASSED or hides_failure or not self.is_live)
        ):
            count = f"[{self._counts.total():{len(str(self._total))}}/{self._total}]"
            line = f"{count} {result.requirement:<9}{verdict:<12} {last.seconds:5.1f} s  {result.name}"
            line += f"  (run {result.round})" * bool(result.round)
            line += f"  (but it shows a failure of {', '.join(others)})" * hides_failure
            self.say(line + "  (second try)" * (len(result.tries) > 1), _STYLES.get(verdict, ""))

    @contextlib.contextmanager
    def standing_still(self) -> Iterator[None]:
        """With no live view, so that what is said can be selected and copied."""
        was_live = self._live.is_started
        self._live.stop()
        yield
        if was_live:
            self._live.start()

    def stop(self) -> None:
        self._live.stop()

    def finish(self, report: Report) -> None:
        self.stop()
        groups = alike(report.results)
        for group in groups:
            title, _, body = explain_all(group).partition("\n")
            self.say(f"\n{title}", _STYLES.get(group[0].verdict, "bold"))
            self.say(body)
        for group in groups if self._is_on_github else ():
            self._console.file.write(f"{github.annotation(group)}\n")
        self.say(f"\n{summary(report, self._out)}")

    def _view(self) -> rich.console.Group:
        counts = (Text(f"{n} {each}", _STYLES.get(each, "")) for each in Verdict if (n := self._counts[each]))
        waits = read_progress(self.progress_folder) if self.progress_folder else []
        lines = (
            shortened(f"  worker {n}: {one_line(text)}", self._console.width - 1) for n, text in enumerate(waits, 1)
        )
        return rich.console.Group(self._bar, Text(", ").join(counts), *(Text(line, "dim") for line in lines))
