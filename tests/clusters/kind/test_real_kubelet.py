"""The stand-in makes a real kubelet's calls, and broken programs are caught when they run as pods."""

import base64
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import yaml

from clusters.kind.recording_plugin import DEVICES, REFUSED, RESOURCE
from gpuconform.config.deployment import Step
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from gpuconform_clusters.kinds import NODE, POD
from gpuconform_clusters.workloads import pod_problem, wait_until
from gpuconform_fixtures.devices import DeviceManager
from gpuconform_fixtures.real import env_printer
from gpuconform_reference import deploy
from mutants.altered import LAUNCH, launcher
from mutants.gangs import commits_a_quorum_that_is_one_short
from mutants.others import grants_the_first_card

pytestmark = pytest.mark.kind

PLUGIN = Path(__file__).with_name("recording_plugin.py")
SOCKETS = "/var/lib/kubelet/device-plugins"
SHAPES = {
    "several": [("app", 1), ("app", 0), ("app", 2)],
    "smaller-init": [("init", 1), ("app", 3)],
    "larger-init": [("init", 3), ("init", 1), ("app", 2), ("app", 2)],
    "sidecar": [("init", 1), ("sidecar", 2), ("app", 1)],
    "refused": [("app", 1), ("app", REFUSED), ("app", 1)],
    "after-a-refusal": [("app", DEVICES)],
    "too-many": [("app", DEVICES + 1)],
}


def pod_of(name, node=""):
    spec = {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
    for n, (kind, count) in enumerate(SHAPES[name]):
        container = {"name": f"c{n}", "resources": {"limits": {RESOURCE: str(count)} if count else {}}}
        container |= {"restartPolicy": "Always"} if kind == "sidecar" else {}
        spec.setdefault("containers" if kind == "app" else "initContainers", []).append(container)
    return POD.new(name, "default", spec=spec)


def comparable(lines):
    """A kubelet picks ids at random, so only their number counts, and how many of them the pod has had before."""
    calls, had = [], set()
    for call in map(json.loads, lines):
        calls.append({**call, "ids": len(call["ids"]), "reused": len(had.intersection(call["ids"]))})
        had |= set(call["ids"])
    return calls


def calls_for_each(read_log, admit):
    seen = {"start": (comparable(read_log()), "")}
    for name in SHAPES:
        before = len(read_log())
        reason = admit(name)
        seen[name] = comparable(read_log()[before:]), reason
    return seen


def calls_of_the_stand_in():
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        manager = DeviceManager(Path(folder), note=lambda *_: None, changed=lambda: None)
        manager.start()
        plugin = subprocess.Popen([sys.executable, PLUGIN, folder], stdout=log)

        def admit(name):
            pod = pod_of(name)
            pod["metadata"]["uid"] = name
            rejection = manager.admit(pod).rejection
            return rejection.reason if rejection else ""

        try:
            wait_until(lambda: "" if manager.devices(RESOURCE) else "no devices", 60, "The plugin")
            return calls_for_each(lambda: Path(log.name).read_text().splitlines(), admit)
        finally:
            plugin.kill()
            plugin.wait()
            manager.close()


def calls_of_the_real_kubelet(kind):
    api, node = kind.api, kind.worker.name
    container = {
        "name": "plugin",
        "image": "localhost/gpuconform-reference:dev",
        "command": ["python", "-c", PLUGIN.read_text(), SOCKETS],
        "securityContext": {"runAsUser": 0},
        "volumeMounts": [{"name": "sockets", "mountPath": SOCKETS}],
    }
    spec = {
        "nodeName": node,
        "containers": [container],
        "volumes": [{"name": "sockets", "hostPath": {"path": SOCKETS}}],
    }
    env_printer.load(kind)
    plugin = api.create(POD.new("recording", "default", spec=spec))

    def admit(name):
        pod = api.create(env_printer.adapt(pod_of(name, node)))

        def now():
            return api.get(POD, name, "default")

        wait_until(lambda: "" if now()["status"]["phase"] == "Failed" else pod_problem(now()), 120, name)
        reason = now()["status"].get("reason", "")
        api.delete(pod)
        wait_until(lambda: "still there" if now() else "", 120, name)
        time.sleep(1)  # the log reaches its file a little late
        return reason

    try:
        wait_until(lambda: "" if RESOURCE in api.get(NODE, node)["status"]["allocatable"] else "none", 120, "Devices")
        return calls_for_each(lambda: api.text(api.path_of(plugin, "log")).splitlines(), admit)
    finally:
        api.delete(plugin, grace=1)


def test_stand_in_makes_the_calls_of_a_real_kubelet(kind):
    real = calls_of_the_real_kubelet(kind)
    assert [each["ids"] for each in real["several"][0] if each["call"] == "Allocate"] == [1, 2]
    assert real["refused"][1] == "UnexpectedAdmissionError"
    assert calls_of_the_stand_in() == real


def altered_in_pods(replacements, folder):
    target, source = load_target("reference", "kind"), Path(*deploy.__path__)
    files = (source / "settings/volcano.yaml", *source.glob("*.yaml"))
    objects = [obj for file in files for obj in yaml.safe_load_all(file.read_text())]
    code = {path.name: base64.b64encode(path.read_bytes()).decode() for path in LAUNCH.parent.glob("*.py")}
    metadata = {"name": "mutants", "namespace": "gpuconform-reference"}
    objects.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": code})
    for obj in objects:
        if obj["kind"] in ("Deployment", "DaemonSet"):
            spec = obj["spec"]["template"]["spec"]
            [container] = spec["containers"]
            spec.setdefault("volumes", []).append({"name": "mutants", "configMap": {"name": "mutants"}})
            container.setdefault("volumeMounts", []).append({"name": "mutants", "mountPath": "/tests/mutants"})
            container["command"] = ["python", "/tests/mutants/launch.py", launcher(replacements)[1]]
    (folder / "altered.yaml").write_text(yaml.safe_dump_all(objects))
    steps = (Step(manifests=(str(folder / "altered.yaml"),)),)
    return dataclasses.replace(target, deployment=target.deployment.model_copy(update={"install": steps}))


def test_broken_scheduler_and_broken_plugin_are_caught(kind, tmp_path):
    target = altered_in_pods([commits_a_quorum_that_is_one_short, grants_the_first_card], tmp_path)
    expected = {"GANG-01": "passed", "HAND-02": "passed", "GANG-02": "failed", "HAND-04": "failed"}
    with ScenarioRunner(Options(out=tmp_path, cluster="kind"), target, kind, ["gangs", "plugin"]) as runner:
        tries = {id_: runner.run(next(each for each in catalogue() if each.requirement.id == id_)) for id_ in expected}
    assert {id_: each[-1].verdict for id_, each in tries.items()} == expected
    assert {finding.kind for each in tries.values() for finding in each[-1].findings} == {"violation"}
