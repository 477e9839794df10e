"""The local control plane, and the processes of a target."""

import dataclasses
import json
import socket
import stat
from pathlib import Path

import psutil
import pytest
import urllib3

from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.targets import load_target
from gpuconform.engine.worlds import open_world, tear_down
from gpuconform_clusters import binaries, placeholders
from gpuconform_clusters.errors import BadInput, StartError


def test_no_other_user_gets_in(cluster):
    etcd, api_server = (psutil.Process(each.pid) for each in cluster.servers)
    assert etcd.net_connections("inet") == []
    assert {each.family for each in etcd.net_connections("all")} == {socket.AF_UNIX}
    assert {each.laddr.ip for each in api_server.net_connections("inet")} == {"127.0.0.1"}
    assert stat.S_IMODE(cluster.workspace.folder.stat().st_mode) == 0o700
    with urllib3.PoolManager(ca_certs=str(cluster.ca)) as pool:
        assert pool.request("GET", f"{cluster.api.server}/version").status == 401


def test_with_no_control_plane_to_be_had_the_message_says_what_to_do(tmp_path, monkeypatch):
    def offline(version, prefix):
        raise OSError("no route")

    monkeypatch.setattr(binaries, "_install", offline)
    for name in ("KUBEBUILDER_ASSETS", "PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(StartError, match=r"(?s)no route.*KUBEBUILDER_ASSETS"):
        binaries.find_binary("etcd")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("cut")], ids=["deleted", "cut-short"])
def test_a_damaged_cache_is_installed_again(tmp_path, monkeypatch, capsys, damage):
    def install(version, prefix):
        for folder in ("bin", "conda-meta"):
            (prefix / folder).mkdir(parents=True)
        (prefix / "bin/kube-apiserver").write_text("the whole program")
        (prefix / "bin/kube-apiserver").chmod(0o755)
        paths = [{"_path": "bin/kube-apiserver", "path_type": "hardlink", "size_in_bytes": 17}]
        (prefix / "conda-meta/server.json").write_text(json.dumps({"paths_data": {"paths": paths}}))

    monkeypatch.setattr(binaries, "_install", install)
    for name in ("KUBEBUILDER_ASSETS", "PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    damage(binaries.find_binary("kube-apiserver"))
    assert binaries.find_binary("kube-apiserver").read_text() == "the whole program"
    assert "kube-apiserver is missing or cut short, so it is installed again" in capsys.readouterr().err


@pytest.mark.parametrize(("wanted", "fits"), [("1.34", True), ("1.34.3", True), ("1.3", False), ("1.33", False)])
def test_a_binary_at_hand_is_used_only_if_it_has_the_wanted_version(tmp_path, monkeypatch, wanted, fits):
    program = tmp_path / "kube-apiserver"
    program.write_text("#!/bin/sh\necho Kubernetes v1.34.3\n")
    program.chmod(0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(binaries, "_installed", lambda version: tmp_path / version)
    assert (binaries.find_binary("kube-apiserver", wanted) == program) == fits


def test_placeholders_are_stable_and_differ_between_copies(cluster, tmp_path):
    (tmp_path / "conf.yaml").write_text("port: {port.a}\nscript: ${HOME} {other}\n")
    values = placeholders.Placeholders(cluster, tmp_path)
    first, again, second = values.expand("{port.a} {port.a} {port.b}").split()
    assert first == again != second
    assert values.expand("{port.a}", {"copy": "replica"}) != first
    rendered = tmp_path / values.expand("{template:conf.yaml}")
    assert rendered.read_text() == f"port: {first}\nscript: ${{HOME}} {{other}}\n"


def test_a_variables_value_and_json_stay_text(tmp_path, monkeypatch):
    monkeypatch.setenv("ODD", "{kubeconfig} ${PATH}")
    assert placeholders.check('${ODD} {"a":1} $${KEPT}', tmp_path) == '{kubeconfig} ${PATH} {"a":1} ${KEPT}'


@pytest.mark.parametrize(
    ("text", "told"),
    [("{kubeconfg}", "did you mean 'kubeconfig'"), ("${GPUCONFORM_UNSET}", "is not set"), ("{node}", "device-plugin")],
)
def test_a_wrong_placeholder_is_explained(tmp_path, text, told):
    with pytest.raises(BadInput, match=told):
        placeholders.check(text, tmp_path)


def test_a_write_that_the_end_of_its_scenario_overtakes_is_not_waited_for(cluster, tmp_path):
    target = load_target("kube-scheduler")
    file = target.file.model_copy(update={"timing": target.timing.model_copy(update={"kit": 20})})
    with ScenarioRunner(Options(out=tmp_path), dataclasses.replace(target, file=file), cluster, ()) as runner:
        world, _ = open_world(runner.harness, tmp_path / "history.jsonl", "", "")
        (node,) = world.add_nodes(gpus=[1])
        world.stage.journal.close()
        assert world.stage.patch(node, {"spec": {"unschedulable": True}})["spec"]["unschedulable"]
        tear_down(world)
