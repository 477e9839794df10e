"""A lag is waited out only after the kind of write that it is for."""

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.worlds import open_world, tear_down
from mutants.altered import altered_target


@pytest.mark.parametrize(("new_node_lag", "expected"), [(None, 1), (0, 0), (300, 300)])
def test_inventory_lag_is_waited_only_after_a_change(cluster, tmp_path, monkeypatch, new_node_lag, expected):
    target = altered_target("reference-kai", [], inventory_lag=900, new_node_lag=new_node_lag)
    slept = []
    monkeypatch.setattr("gpuconform.engine.waiting.Waiting.sleep", lambda _, seconds: slept.append(seconds))
    with ScenarioRunner(Options(out=tmp_path), target, cluster, ["shares"]) as runner:
        world, _ = open_world(runner.harness, tmp_path / "history.jsonl", "", "lags")
        node = world.nodes.add()
        world.settle()
        world.nodes.cordon(node)
        world.settle()
        tear_down(world)
        world.stage.journal.close()
    after_the_new_node, after_the_change = slept[-2:]
    assert expected - 200 < after_the_new_node <= expected
    assert 700 < after_the_change <= 900
