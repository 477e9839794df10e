"""Progress on a terminal and in a CI log."""

import io
import re

import pytest

from gpuconform.engine.progress import tell_progress
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.report.terminal import Terminal
from gpuconform_fixtures.history import Journal


class Screen(io.TextIOWrapper):
    def __init__(self, *, is_terminal):
        super().__init__(io.BytesIO(), encoding="utf-8")
        self.isatty = lambda: is_terminal

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*\w", "", self.buffer.getvalue().decode())


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("GITHUB_ACTIONS", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


def scenario(id_, verdict):
    findings = [Finding(requirement=id_, kind="violation", message="It broke.", seq=1, at=1)] * (verdict == "failed")
    return ScenarioResult(
        name="s", requirement=id_, tries=[Attempt(verdict=Verdict(verdict), findings=findings, history="h")]
    )


def test_a_waived_failure_reads_as_waived(tmp_path):
    terminal = Terminal(tmp_path, screen := Screen(is_terminal=False))
    terminal.expect(3, {"GANG-02": "why"})
    for id_, verdict in {"GANG-01": "passed", "GANG-02": "failed", "GANG-03": "failed"}.items():
        terminal.advance(scenario(id_, verdict))
    assert [line.split()[2] for line in screen.text.splitlines()] == ["passed", "expected-failure", "failed"]


def test_the_live_view_has_the_counts_and_what_each_worker_waits_for(tmp_path):
    terminal = Terminal(tmp_path, screen := Screen(is_terminal=True))
    terminal.progress_folder = tmp_path / "progress"
    terminal.progress_folder.mkdir()
    tell_progress(journal := Journal(tmp_path / "history.jsonl"), terminal.progress_folder / "gc-1", "GANG-03")
    journal.note("open", check=0, mode="eventually", condition={"text": "pod \x1b[2J is bound"})
    terminal.expect(3)
    terminal.advance(scenario("GANG-01", "passed"))
    terminal.advance(scenario("GANG-02", "failed"))
    terminal.stop()
    journal.close()
    for told in (
        "2/3",
        "left",
        "1 failed, 1 passed",
        r"worker 1: GANG-03 waits until pod \x1b[2J is bound",
        "GANG-02  failed",
    ):
        assert told in screen.text
    assert "GANG-01" not in screen.text


def test_github_gets_an_annotation_for_each_failure_and_no_command_from_a_log(write, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    verdicts = dict.fromkeys(("GANG-02", "GANG-03", "GANG-09"), "failed")
    report = write(verdicts, more='[expected-failures]\nGANG-03 = "known"')
    report.results[1].message = "100% broken\n  ::stop-commands::x\n##[error]y"
    Terminal(tmp_path, screen := Screen(is_terminal=False)).finish(report)
    commands = re.findall(r"(?m)^\s*::(.*?)::(.*)", screen.text)
    assert [head for head, _ in commands] == [
        "error title=GANG-02 failed",
        "warning title=GANG-09 failed",
        "notice title=GANG-03 failed%2C and is waived",
    ]
    assert "100%25 broken%0A" in commands[0][1]
    assert "##[" not in screen.text
