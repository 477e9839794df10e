"""The real kube-controller-manager on a local cluster."""

import dataclasses

import pytest

from attempts import attempt
from gpuconform import is_bound, is_gone
from gpuconform.config.options import Options
from gpuconform.engine.registry import needs_of, requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.targets import load_target
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.kinds import CONFIG_MAP

COLLECTOR = "garbage-collector-controller"


def orphan_is_collected(world, gangs):
    world.add_nodes(gpus=[1])
    owner = world.stage.create(CONFIG_MAP.new("owner", world.namespace))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    pod = world.submit(world.pod("owned", patch={"metadata": {"ownerReferences": [reference]}}))
    world.given(is_bound(pod))
    world.stage.delete(owner)
    world.eventually(is_gone(pod), extra=120)


def target_with(tmp_path, text):
    (tmp_path / "t.toml").write_text(f"{load_target('kube-scheduler').path.read_text()}\n{text}")
    return load_target(str(tmp_path / "t.toml"))


@pytest.mark.parametrize("asker", ["target", "scenario"])
def test_the_garbage_collector_runs_for_whoever_asks(cluster, tmp_path, asker):
    target = target_with(tmp_path, f'[cluster]\ncontrollers = ["{COLLECTOR}"]' * (asker == "target"))
    scenario = Scenario(requirements()["GANG-01"], orphan_is_collected, controllers=[COLLECTOR] * (asker == "scenario"))
    with ScenarioRunner(Options(out=tmp_path), target, cluster, ["gangs"]) as runner:
        tried = attempt(runner, scenario)
        attempt(runner, dataclasses.replace(scenario, function=lambda: None, controllers=()))
        afterwards = cluster.controllers
    assert tried.verdict == "passed", tried.message
    assert (afterwards, len(cluster.servers)) == ({COLLECTOR} if asker == "target" else set(), 2)


def test_a_dialect_asks_for_those_that_it_needs(tmp_path):
    (tmp_path / "t.toml").write_text('name = "a"\n[gang]\ndialect = "kai"')
    assert needs_of(load_target(str(tmp_path / "t.toml"))).controllers == [COLLECTOR]


def test_an_unknown_controller_is_named(cluster):
    with pytest.raises(StartError, match=f"did you mean '{COLLECTOR}'"):
        cluster.run_controllers(["garbage-colector-controller"])
    assert not cluster.trouble()


def test_a_name_cannot_switch_all_of_them_on(tmp_path):
    with pytest.raises(BadInput, match=r"cluster\.controllers"):
        target_with(tmp_path, '[cluster]\ncontrollers = ["*"]')
