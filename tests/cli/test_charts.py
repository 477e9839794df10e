"""A Helm chart: what reaches its values, and the target that `init --chart` writes for it."""

import argparse
import json
import shutil
import tomllib

import pytest
import yaml

from gpuconform.config.options import Options
from gpuconform.engine.installation import install
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.targets import load_target
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.kinds import CONFIG_MAP

needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="needs helm")
HEAD = 'name = "acme"\nscheduler-name = "acme"\n[gang]\ndialect = "coscheduling"\n'
PODS = '[kind]\npods = [{ role = "scheduler", namespace = "a", labels = { app = "a" } }]\n'


def write_chart(folder, *templates):
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: acme, version: 1.0.0, appVersion: '2.10'}")
    (folder / "templates/all.yaml").write_text("\n---\n".join(templates))


def workload(kind, name, *images, volumes=(), args=(), **metadata):
    containers = [{"name": f"c{n}", "image": image, "args": list(args)} for n, image in enumerate(images)]
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, "volumes": list(volumes)}}
    spec = {"template": pod} | ({} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}})
    return yaml.safe_dump({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec})


@needs_helm
def test_a_tag_reaches_the_chart_by_set_and_by_a_values_file(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SHA", "1234567")
    values = "{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {all: {{ toJson .Values | quote }} }}"
    write_chart(tmp_path / "chart", values)
    (tmp_path / "values.yaml").write_text('{file: "${SHA}", script: "echo ${HOME}", image: {tag: old, name: kept}}')
    settings = '{ "image.tag" = "${SHA}", odd = "a,b=c\\\\", notes."a.b/c" = true, replicas = 2 }'
    helm = f'{{ chart = "./chart", release = "tagged", values = ["values.yaml"], set = {settings} }}'
    (tmp_path / "t.toml").write_text(f'install = [{{ images = ["acme:${{SHA}}"] }}, {{ helm = {helm} }}]\n{HEAD}')
    install(load_target(str(tmp_path / "t.toml")), cluster, ClusterNeeds(), "run")
    assert json.loads(cluster.api.get(CONFIG_MAP, "values", "default")["data"]["all"]) == {
        "file": "1234567",
        "script": "echo ${HOME}",
        "image": {"tag": "1234567", "name": "kept"},
        "odd": "a,b=c\\",
        "notes": {"a.b/c": True},
        "replicas": 2,
    }


@pytest.mark.parametrize(("words", "tries"), [("ensure CRDs are installed first", 2), ("no such chart", 1)])
def test_helm_gets_one_more_try_only_when_it_was_ahead_of_its_crds(cluster, tmp_path, monkeypatch, words, tries):
    (tmp_path / "helm").write_text(f"#!/bin/sh\necho try >>tries; echo {words}; exit 1")
    (tmp_path / "helm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (tmp_path / "t.toml").write_text(f'install = [{{ helm = {{ chart = "c", release = "r" }} }}]\n{HEAD}')
    with pytest.raises(StartError, match=words):
        install(load_target(str(tmp_path / "t.toml")), cluster, ClusterNeeds(), "run")
    assert len((tmp_path / "tries").read_text().split()) == tries


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('tag = "${NO_SUCH_VARIABLE}"', "the environment variable NO_SUCH_VARIABLE is not set"),
        ('image = "a", "image.tag" = "b"', "'image.tag' is inside 'image'"),
        ('"args[0]" = "a"', "A list is set as a whole"),
        ('"a..b" = 1', "should be names with dots between"),
    ],
)
def test_a_bad_set_is_named(tmp_path, settings, cause):
    helm = f'{{ chart = "c", release = "r", set = {{ {settings} }} }}'
    (tmp_path / "t.toml").write_text(f"install = [{{ helm = {helm} }}]\n{HEAD}")
    with pytest.raises(BadInput, match=r"t\.toml: install\[1\]\.helm\.set: ") as raised:
        load_target(str(tmp_path / "t.toml"))
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ('images = ["a:1", "acme:${SHA}"]', "images[2]: 'acme:${SHA}' is no image's name, since SHA is empty"),
        ('helm = { chart = "./chrat", release = "r" }', "helm.chart: './chrat' names no folder or archive"),
        ('wait = ["deployment/a"]', "wait[1]: should be NAMESPACE/KIND/NAME, where KIND is deployment, "),
    ],
)
def test_a_bad_step_is_named_with_its_table(tmp_path, monkeypatch, step, cause):
    monkeypatch.setenv("SHA", "")
    (tmp_path / "t.toml").write_text(f"{HEAD}[[kind.install]]\n{step}")
    with pytest.raises(BadInput) as raised:
        load_target(str(tmp_path / "t.toml"), "kind")
    assert f"t.toml: kind.install[1].{cause}" in str(raised.value)


def test_a_command_may_yet_write_the_chart(tmp_path):
    steps = '{ command = ["make"] }, { helm = { chart = "./built.tgz", release = "r" } }'
    (tmp_path / "t.toml").write_text(f"kind.install = [{steps}]\n{HEAD}")
    assert load_target(str(tmp_path / "t.toml"), "kind").deployment.install[1].helm.chart == "./built.tgz"


@needs_helm
def test_init_writes_the_roles_images_and_waits_of_a_chart_and_a_job_that_builds_them(quick_cli, tmp_path):
    kubelet = [{"name": "k", "hostPath": {"path": "/var/lib/kubelet/device-plugins"}}]
    write_chart(
        tmp_path / "deploy/chart",
        workload(
            "Deployment", "acme-main", "org/acme-extender:1", "k8s/kube-scheduler:1", args=["--scheduler-name=a1"]
        ),
        workload("Deployment", "acme-scheduler-webhook", "org/hooks:1"),
        workload("DaemonSet", "acme-agent", "org/agent:1", volumes=kubelet, namespace="nodes"),
        workload("Job", "acme-certificates", "others/certgen:1"),
        workload("Job", "acme-test", "org/test:1", annotations={"helm.sh/hook": "test"}),
    )
    for path in ("Dockerfile", "build/extender/Dockerfile", "build/agent.Dockerfile", "build/Dockerfile.other"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    done = quick_cli("init", "--name=acme", "--dialect=share:hami", "--chart=deploy/chart")
    assert done.returncode == 0, done.stderr
    written = tomllib.loads((tmp_path / "gpuconform.toml").read_text())
    assert (written["scheduler-name"], written["version"], "process" in written) == ("a1", "2.10", False)
    assert sorted(written["kind"]["pods"], key=lambda each: each["role"]) == [
        {"role": "device-plugin", "namespace": "nodes", "labels": {"app": "acme-agent"}},
        {"role": "scheduler", "namespace": "acme", "labels": {"app": "acme-main"}},
    ]
    images, helm, wait = load_target("gpuconform.toml", "kind").deployment.install
    assert (helm.helm.chart, sorted(wait.wait)) == (
        "./deploy/chart",
        ["acme/deployment/acme-main", "acme/deployment/acme-scheduler-webhook"],
    )
    steps = yaml.safe_load((tmp_path / ".github/workflows/gpuconform.yml").read_text())["jobs"]["conformance"]["steps"]
    builds = [line.split()[3:6:2] for step in steps for line in step.get("run", "").splitlines() if "docker " in line]
    assert dict(builds) == {
        "org/acme-extender:1": "build/extender/Dockerfile",
        "org/agent:1": "build/agent.Dockerfile",
        "org/hooks:1": "Dockerfile",
    }
    assert set(images.images) == dict(builds).keys()


@needs_helm
@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (None, "is no folder with a Chart.yaml"),
        ('{{ required "a key is needed" .Values.key }}', "a key is needed"),
        ("", "renders no Deployment"),
        (workload("Deployment", "a", "a; rm -rf x"), "which is no image's name"),
        ("{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}", "not complete"),
    ],
    ids=["missing", "does-not-render", "empty", "shell-words", "no-spec"],
)
def test_init_writes_nothing_for_a_bad_chart(quick_cli, tmp_path, template, cause):
    if template is not None:
        write_chart(tmp_path / "chart", template)
    done = quick_cli("init", "--chart=chart")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert {each.name for each in tmp_path.iterdir()} <= {"chart"}


@pytest.mark.parametrize(
    ("text", "more", "cluster"),
    [
        (HEAD + PODS, {}, "kind"),
        (HEAD + '[[kind.install]]\nhelm = { chart = "c", release = "r" }', {}, "kind"),
        (HEAD + PODS, {"gpuconform_attach": True}, "kind"),
        (HEAD + PODS, {"gpuconform_attach": True, "gpuconform_external": ["scheduler"]}, "local"),
        (HEAD + PODS, {"gpuconform_cluster": "existing"}, "existing"),
        (HEAD + PODS + '[[process]]\nrole = "scheduler"\ncommand = ["a"]', {}, "local"),
        (HEAD + PODS + '[[local.install]]\ncommand = ["start"]', {}, "local"),
        (HEAD, {}, "local"),
        ("kind = 7", {}, "local"),
    ],
)
def test_a_target_that_can_only_run_on_kind_does_so(tmp_path, text, more, cluster):
    (tmp_path / "t.toml").write_text(text)
    given = argparse.Namespace(**{"gpuconform_cluster": None} | more)
    assert Options.parsed(given, str(tmp_path / "t.toml")).cluster == cluster


def test_such_a_target_is_refused_on_local_at_once(quick_cli, tmp_path):
    (tmp_path / "t.toml").write_text(HEAD + PODS)
    done = quick_cli("run", "t.toml", "--cluster=local")
    assert (done.returncode, "`local` runs no containers" in done.stderr) == (2, True)
