"""`up` on kind, and runs that attach to it."""

import os
import signal
import subprocess

import pytest

from cli.defaults.vendor import started, verdicts_in, wait_for

pytestmark = pytest.mark.kind


def clusters():
    return set(subprocess.run(["kind", "get", "clusters"], capture_output=True, text=True, check=True).stdout.split())


def test_runs_and_a_sweep_share_the_cluster_which_goes_with_ctrl_c(cli, tmp_path):
    before = clusters()
    with started(tmp_path, "up", "reference", "--cluster=kind") as up:
        wait_for(lambda: "Ctrl-C removes" in (tmp_path / "output").read_text() or up.poll() is not None)
        assert "run reference --attach --cluster=kind --only ID" in (tmp_path / "output").read_text()
        [ours] = clusters() - before
        assert "Give this run --cluster kind too" in cli("run", "reference", "--attach", "--only=GANG-01").stdout

        attach = ("reference", "--attach", "--cluster=kind")
        done = cli("sweep", *attach, "--points=gang.lose.bind-pods.1,gang.kill.bind-pods.1")
        assert done.returncode == 0, done.stdout
        done = cli("run", *attach, "--only=GANG-02,HAND-04")
        assert verdicts_in(tmp_path) == {"GANG-02": "passed", "HAND-04": "passed"}, done.stdout
        assert ours in clusters()
        os.killpg(up.pid, signal.SIGINT)
        assert up.wait() == 0
    assert ours not in clusters()
