"""A private kubelet folder for a plugin that has the path compiled in."""

import subprocess
from pathlib import Path

import pytest

from gpuconform_clusters import mounts
from gpuconform_clusters.node_roles import DRIVER, NODE_ROLES, PLUGIN_SOCKETS


def test_the_command_keeps_its_pid_and_sees_its_own_folder(tmp_path):
    if reason := mounts.why_forbidden():
        pytest.skip(reason)
    folder = tmp_path / "a b $(c)"
    folder.mkdir()
    script = "echo $$ > /var/lib/kubelet/device-plugins/pid; ls /var/lib"
    prefix = mounts.private_folders({PLUGIN_SOCKETS: folder})
    process = subprocess.Popen([*prefix, "sh", "-c", script], stdout=subprocess.PIPE)
    listed = process.communicate()[0].decode().splitlines()
    assert int((folder / "pid").read_text()) == process.pid
    assert set(listed) == {"kubelet", *(path.name for path in Path("/var/lib").glob("[!.]*"))}
    assert not Path("/var/lib/kubelet/device-plugins/pid").exists()


def test_a_driver_writes_to_its_own_folders_and_still_reads_the_systems(tmp_path):
    if reason := mounts.why_forbidden():
        pytest.skip(reason)
    folders = {path: tmp_path / str(n) for n, path in enumerate(NODE_ROLES[DRIVER].folders)}
    script = 'for each; do echo "$each" > "$each/written-by-a-test"; done; cat /etc/passwd /etc/os-release'
    read = subprocess.check_output([*mounts.private_folders(folders), "sh", "-ec", script, "sh", *folders], text=True)
    assert read == Path("/etc/passwd").read_text() + Path("/etc/os-release").read_text()
    assert [(each / "written-by-a-test").read_text().strip() for each in folders.values()] == list(folders)
    assert not any(Path(each, "written-by-a-test").exists() for each in folders)


def test_where_namespaces_are_forbidden_the_reason_points_to_kind(tmp_path, monkeypatch):
    (tmp_path / "unshare").write_text("#!/bin/sh\necho Operation not permitted >&2; exit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(mounts, "_try", mounts._try.__wrapped__)
    assert "(Operation not permitted). Use --cluster kind" in mounts.why_forbidden()
