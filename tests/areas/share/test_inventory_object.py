"""Koordinator drops a Device whose node it does not know, and takes any share onto a node that has had none."""

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.targets import load_target
from gpuconform_fixtures.history import read_history

TARGET = """
name = "stock"
share.dialect = "koordinator"
[[process]]
role = "scheduler"
command = ["{kube-scheduler}", "--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
"""


def comes_twice(world, shares):
    world.nodes.delete(shares.add_node(16, name="twice").obj)
    shares.add_node(16, name="twice")


def test_a_node_registers_then_gets_its_object_and_then_lists_its_resources(cluster, tmp_path):
    (tmp_path / "t.toml").write_text(TARGET)
    with ScenarioRunner(Options(out=tmp_path), load_target(str(tmp_path / "t.toml")), cluster, []) as runner:
        tried = attempt(runner, Scenario(requirements()["SHARE-01"], comes_twice))
    seen = [
        (each["event"], each["object"]["kind"], "koordinator.sh/gpu-memory" in str(each["object"].get("status")))
        for each in read_history(tmp_path / tried.history)
        if each["type"] == "object" and each["object"]["metadata"]["name"].endswith("twice")
    ]
    arrival = [("ADDED", "Node", False), ("ADDED", "Device", False), ("MODIFIED", "Node", True)]
    assert seen == [*arrival, ("DELETED", "Node", True), ("DELETED", "Device", False), *arrival]
