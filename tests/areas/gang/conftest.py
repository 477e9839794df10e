import contextlib

import pytest

from gpuconform.areas.gang.fixture import Gangs
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.targets import load_target
from gpuconform.engine.worlds import open_world, tear_down


@pytest.fixture
def gangs_in(cluster, tmp_path):
    """Gives the fixture `gangs` of a target in a dialect, on a real API server and with no scheduler."""
    with contextlib.ExitStack() as stack:

        def start(dialect, more=""):
            path = tmp_path / "target.toml"
            path.write_text(f'name = "nobody"\n[gang]\ndialect = "{dialect}"\n{more}')
            runner = stack.enter_context(ScenarioRunner(Options(out=tmp_path), load_target(str(path)), cluster, ()))
            world, _ = open_world(runner.harness, tmp_path / "history.jsonl", "GANG-01", dialect)
            stack.callback(tear_down, world)
            return world.fixture(Gangs)

        yield start
