"""Fixtures for the tests that need a real control plane."""

import subprocess
import sys

import pytest

from gpuconform.cli.main import main
from gpuconform.engine.targets import load_target
from gpuconform.config.options import Options
from gpuconform.engine.runner import started_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One local cluster for all tests of a worker. A `Lab` on it leaves only CRDs behind."""
    with started_cluster(Options(out=tmp_path_factory.mktemp("cluster")), load_target("kube-scheduler")) as started:
        yield started


@pytest.fixture
def cli(tmp_path):
    """Runs `gpuconform ARGS` in the test's folder, as a user would."""

    def run(*arguments, **more):
        command = [sys.executable, "-m", "gpuconform", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, **more)

    return run


@pytest.fixture
def quick_cli(tmp_path, monkeypatch, capsys):
    """As `cli`, but in this process. For commands that start no cluster."""

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
