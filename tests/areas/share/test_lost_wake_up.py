"""The race between the real kube-scheduler and its extender is forced, and it is told apart from a leak."""

import json
from pathlib import Path

import pytest

from attempts import attempt
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target

TARGET = """
name = "watching-extender"
scheduler-name = "extended"

[share]
dialect = "aliyun"

[timing]
deadline = 5
startup = 60

[[process]]
role = "scheduler"
name = "extender"
command = ["{python}", EXTENDER, "{port.extender}"]
ready = "tcp://127.0.0.1:{port.extender}"

[[process]]
role = "scheduler"
name = "kube-scheduler"
command = ["{kube-scheduler}", "--config={template:scheduler.yaml}", "--secure-port=0"]
""".replace("EXTENDER", json.dumps(str(Path(__file__).with_name("watching_extender.py"))))

SCHEDULER = """
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: "{kubeconfig}"}
leaderElection: {leaderElect: false}
profiles: [{schedulerName: extended}]
extenders:
  - urlPrefix: "http://127.0.0.1:{port.extender}"
    filterVerb: filter
    bindVerb: bind
    httpTimeout: 30s
    nodeCacheCapable: true
    managedResources: [{name: aliyun.com/gpu-mem}]
"""


@pytest.fixture
def run(cluster, tmp_path):
    def attempts(*requirements):
        (tmp_path / "scheduler.yaml").write_text(SCHEDULER)
        (tmp_path / "target.toml").write_text(TARGET)
        target = load_target(str(tmp_path / "target.toml"))
        with ScenarioRunner(Options(out=tmp_path), target, cluster, ["shares"]) as runner:
            return [attempt(runner, each) for each in catalogue() if each.requirement.id in requirements]

    return attempts


def test_an_extender_with_its_own_watch_loses_the_wake_up_in_every_case(run):
    found = [[(finding.requirement, finding.kind) for finding in each.findings] for each in run("SHARE-43")]
    assert found == [[("SHARE-43", "deadline")]] * 2


def test_it_is_not_accused_of_a_leak(run):
    assert [(each.verdict, each.message) for each in run("SHARE-08", "SHARE-09")] == [("passed", "")] * 4
