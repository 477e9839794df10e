"""A stop ends all that a process started, and a log has a limit."""

import contextlib
import sys
import time

import psutil
import pytest

from gpuconform_clusters import children
from gpuconform_clusters.children import Child, Workspace

SLEEPER = "sh -c 'echo $$; exec sleep 900'"


@pytest.fixture
def workspace(tmp_path):
    with contextlib.closing(Workspace(tmp_path)) as opened:
        yield opened


@pytest.mark.parametrize(
    "script",
    [
        f"timeout 900 {SLEEPER}; true",
        f"setsid {SLEEPER} &",
        f"env -i setsid -w {SLEEPER}; true",
        f"env -i timeout 900 {SLEEPER} &",
    ],
    ids=["own-group", "daemon", "no-mark", "orphan-with-no-mark"],
)
def test_a_stop_ends_every_descendant(workspace, tmp_path, script):
    child = Child(workspace, "wrapper", ["sh", "-c", script], cwd=tmp_path)
    while not child.lines:
        time.sleep(0.01)
    sleeper = psutil.Process(int(child.lines[0].text))
    child.stop()
    with contextlib.suppress(psutil.NoSuchProcess):
        assert sleeper.status() == psutil.STATUS_ZOMBIE


def test_a_log_keeps_only_its_end(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(children, "LONGEST_LOG", 1000)
    child = Child(workspace, "chatty", [sys.executable, "-c", "for n in range(5000): print(n)"], cwd=tmp_path)
    assert child.wait(600) == 0
    while child.lines[-1].text != "4999" or not (tmp_path / "chatty.log").read_text().endswith("4999\n"):
        time.sleep(0.01)
    assert {path.name: path.stat().st_size < 1010 for path in tmp_path.iterdir()} == {
        "chatty.log": True,
        "chatty.1.log": True,
    }


def test_a_reader_that_fails_is_the_kits_trouble(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(children._Log, "write", lambda self, text: text and 1 / 0)
    child = Child(workspace, "talker", ["yes"], cwd=tmp_path)
    child.wait(600)
    assert "failed to read the output of talker" in workspace.lost_pipe
