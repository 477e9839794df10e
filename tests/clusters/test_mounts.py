"""A private kubelet folder for a plugin that has the path compiled in."""

import subprocess
from pathlib import Path

import pytest

from gpuconform_clusters import mounts


def test_the_command_keeps_its_pid_and_sees_its_own_folder(tmp_path):
    if reason := mounts.why_forbidden():
        pytest.skip(reason)
    folder = tmp_path / "a b $(c)"
    folder.mkdir()
    script = "echo $$ > /var/lib/kubelet/device-plugins/pid; ls /var/lib"
    process = subprocess.Popen([*mounts.private_kubelet_folder(folder), "sh", "-c", script], stdout=subprocess.PIPE)
    listed = process.communicate()[0].decode().splitlines()
    assert int((folder / "pid").read_text()) == process.pid
    assert set(listed) == {"kubelet", *(path.name for path in Path("/var/lib").glob("[!.]*"))}
    assert not Path("/var/lib/kubelet/device-plugins/pid").exists()


def test_where_namespaces_are_forbidden_the_reason_points_to_kind(tmp_path, monkeypatch):
    (tmp_path / "unshare").write_text("#!/bin/sh\necho Operation not permitted >&2; exit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(mounts, "_try", mounts._try.__wrapped__)
    assert "(Operation not permitted). Use --cluster kind" in mounts.why_forbidden()
