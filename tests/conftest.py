"""Fixtures for the tests that need a real control plane."""

import signal
import subprocess
import sys

import pytest

from gpuconform.cli.main import main
from gpuconform.config.options import Options
from gpuconform.engine.runner import started_cluster
from gpuconform.engine.targets import load_target


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="with -m mutant: every mutant, on every case that it names")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("all"):
        config.hook.pytest_deselected(items=[each for each in items if each.get_closest_marker("thorough")])
        items[:] = [each for each in items if not each.get_closest_marker("thorough")]


@pytest.fixture(scope="session", autouse=True)
def hangups_reach_children():
    """Under `nohup`, children would inherit that SIGHUP is ignored. A handler is not inherited."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One local cluster for all tests of a worker. A `ScenarioRunner` on it leaves only CRDs behind."""
    with started_cluster(Options(out=tmp_path_factory.mktemp("cluster")), load_target("kube-scheduler")) as started:
        yield started


@pytest.fixture(scope="session")
def dra_cluster(tmp_path_factory):
    """As `cluster`, with the feature gates of every feature of `[dra]`. It starts only when a test asks for it."""
    with started_cluster(Options(out=tmp_path_factory.mktemp("cluster")), load_target("reference-dra")) as started:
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
