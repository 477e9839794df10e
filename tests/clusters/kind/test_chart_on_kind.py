"""A chart whose pull policy is `Always`, and whose hook can be given an image that is nowhere."""

import dataclasses

import pytest

from gpuconform.engine.installation import account_for_images, install
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.targets import load_target
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import POD

pytestmark = pytest.mark.kind
IMAGE = "localhost/gpuconform-reference:dev"
CHART = """
apiVersion: batch/v1
kind: Job
metadata: {name: prepare, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: "{{ .Values.hook }}", imagePullPolicy: Always, command: [sh, -c, "{{ .Values.job }}"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: acme}
spec:
  selector: {matchLabels: {app: acme}}
  template:
    metadata: {labels: {app: acme}}
    spec:
      containers: [{name: main, image: "{{ .Values.image }}", imagePullPolicy: Always, command: [sleep, infinity]}]
"""
TARGET = f"""
name = "acme"
scheduler-name = "acme"
gang.dialect = "coscheduling"
pods = [{{ role = "scheduler", namespace = "acme", labels = {{ app = "acme" }} }}]
[[install]]
images = ["{IMAGE}"]
[[install]]
[install.helm]
chart = "./chart"
release = "acme"
namespace = "acme"
set = {{ image = "{IMAGE}", hook = "${{HOOK}}", job = "${{JOB}}" }}
"""


def test_a_stuck_install_says_why_and_the_next_runs_the_loaded_image(kind, tmp_path, monkeypatch):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: acme, version: 1.0.0}")
    (tmp_path / "chart/templates/all.yaml").write_text(CHART)
    (tmp_path / "t.toml").write_text(TARGET)
    monkeypatch.setenv("HOOK", "localhost/nowhere:1")
    monkeypatch.setenv("JOB", "echo no licence; exit 7")
    target = load_target(str(tmp_path / "t.toml"), "kind")
    with monkeypatch.context() as hasty:
        hasty.setattr(kind, "settings", dataclasses.replace(kind.settings, install_timeout=30))
        with pytest.raises(StartError, match=r"(?s)did not end within 30 s.*Job acme/prepare: pod prepare-\w+ .*Pull"):
            install(target, kind, ClusterNeeds(), "run")
    assert "Pod acme/prepare-" in (kind.workspace.logs / "events.log").read_text()

    monkeypatch.setenv("HOOK", IMAGE)
    with pytest.raises(StartError, match=r"Not ready:\n +Job acme/prepare: .* status 7 \(no licence\)\nThe cluster's"):
        install(target, kind, ClusterNeeds(), "run")

    monkeypatch.setenv("JOB", "true")
    pods = install(target, kind, ClusterNeeds(), "run")
    pods.start()
    account_for_images(target, kind, pods)
    (note,) = (each for each in kind.notes if each.startswith(f"The scheduler's container main runs {IMAGE} ("))
    assert note.endswith("which the kit loaded.")


def test_on_a_kept_cluster_a_pod_of_no_role_gets_the_new_build_and_is_otherwise_left_alone(kind, tmp_path, monkeypatch):
    image = "localhost/hook:dev"
    deployment = CHART.partition("---")[2].replace("{{ .Values.image }}", image).replace("acme", "hook")
    (tmp_path / "hook.yaml").write_text(deployment)
    steps = f'{{ images = ["{image}"] }}, {{ manifests = ["hook.yaml"] }}, {{ wait = ["default/deployment/hook"] }}'
    (tmp_path / "t.toml").write_text(f"install = [{steps}]{TARGET.partition('pods = ')[0]}")
    monkeypatch.setattr(kind, "is_reused", True)

    def pod_after(build):
        kind.engine.run("build", f"--tag={image}", "-", what="", data=f"FROM {IMAGE}\nENV BUILD={build}".encode())
        install(load_target(str(tmp_path / "t.toml"), "kind"), kind, ClusterNeeds(), "run")
        (pod,) = kind.api.items(POD, "default", labelSelector="app=hook")
        return pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["imageID"]

    first = pod_after(1)
    assert pod_after(1) == first
    assert pod_after(2)[1] != first[1]
