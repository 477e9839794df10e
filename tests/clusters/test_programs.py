"""Which programs of the machine the kit takes, and how it calls them."""

import contextlib
import errno
import socket

import pytest

from gpuconform_clusters import binaries, container_engine
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError


@pytest.fixture
def install(tmp_path, monkeypatch):
    for name in ("PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("KUBEBUILDER_ASSETS", container_engine.PROVIDER):
        monkeypatch.delenv(name, raising=False)

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("server", "taken"),
    [
        ("v1.32.4", "at hand"),
        ("v1.33.0", "at hand"),
        ("v1.31.2", "1.31"),
        ("v1.34.1", "1.34.3"),
        ("v1.35.0-gke.1", "1.34.3"),
    ],
)
def test_a_scheduler_is_of_its_api_servers_minor_version_or_the_one_before(
    install, monkeypatch, tmp_path, server, taken
):
    at_hand = install("kube-scheduler", "echo Kubernetes v1.32.9")
    monkeypatch.setattr(binaries, "_installed", lambda version: tmp_path / version)
    wanted = at_hand if taken == "at hand" else tmp_path / taken / "bin/kube-scheduler"
    assert binaries.find_companion("kube-scheduler", server) == wanted


@pytest.mark.parametrize(
    ("version", "streams"), [("3.4.16", False), ("3.4.31", True), ("3.5.12", False), ("3.6.0", True)]
)
def test_which_etcd_streams_lists(install, version, streams):
    assert (
        binaries.streams_lists(install("etcd", f"echo etcd Version: {version}; echo Go Version: go1.22.1")) == streams
    )


def test_podmans_stand_in_is_not_taken_for_docker(install):
    for name in ("docker", "podman"):
        install(name, "echo podman version 5.2.0")
    assert container_engine.find_engine() == "podman"


@pytest.mark.parametrize(
    ("store", "flags"), [("io.containerd.snapshotter.v1", "--platform=linux/amd64 "), ("overlay2", "")]
)
def test_one_platform_is_saved_from_the_containerd_store(install, tmp_path, store, flags):
    answers = (
        f"-v*) echo Docker version 29;; info*) echo {store};; image*) echo linux/amd64;; *--help) echo --platform;;"
    )
    install("docker", f'case "$*" in {answers} *) echo "$*" >{tmp_path}/call;; esac')
    with contextlib.closing(Workspace(None)) as workspace:
        container_engine.Engine(workspace, 60).save("acme:1", tmp_path / "a.tar")
    assert (tmp_path / "call").read_text() == f"save {flags}--output={tmp_path}/a.tar -- acme:1\n"


def test_a_port_that_can_never_be_had_is_not_waited_for(monkeypatch):
    def refuse(self, address):
        raise OSError(errno.ENOENT, "No such file or directory")

    with contextlib.closing(Workspace(None)) as workspace, pytest.raises(StartError, match="No port can be reserved"):
        monkeypatch.setattr(socket.socket, "bind", refuse)
        workspace.free_port()
