"""Broken programs are caught when they run as pods."""

import base64
import dataclasses
from pathlib import Path

import pytest
import yaml

from gpuconform.config.deployment import Step
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from gpuconform_reference import deploy
from mutants.altered import LAUNCH, launcher
from mutants.gangs import commits_a_quorum_that_is_one_short
from mutants.others import grants_the_first_card

pytestmark = pytest.mark.kind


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
