"""The reference's client against a real API server, and what it says of a bad kubeconfig."""

import io
import os
import subprocess
import sys

import pytest
import urllib3

from gpuconform_reference import kube

NAMESPACES = "/api/v1/namespaces"


@pytest.fixture
def client(cluster):
    return kube.Client(kube.load_config(str(cluster.kubeconfig)))


def test_a_watch_yields_dicts(client):
    maps = f"{NAMESPACES}/default/configmaps"
    version = client.get(maps)["metadata"]["resourceVersion"]
    created = client.request("POST", maps, {"metadata": {"generateName": "watched-"}})
    client.delete(f"{maps}/{created['metadata']['name']}", {})
    assert any(event["object"] == created for event in client.watch(maps, version))


def test_an_error_event_of_a_watch_is_an_api_error(client, monkeypatch):
    """The API server answers an expired version with 200, and then one event of the type ERROR."""
    line = b'{"type": "ERROR", "object": {"code": 410, "reason": "Expired", "message": "too old"}}\n'
    reply = urllib3.HTTPResponse(io.BytesIO(line), status=200, preload_content=False)
    monkeypatch.setattr(client, "_open", lambda *_, **__: reply)
    with pytest.raises(kube.ApiError, match="410: Expired: too old"):
        next(client.watch(NAMESPACES, "1"))


def test_a_write_and_no_read_waits_for_the_guard(cluster):
    tries = []
    client = kube.Client(kube.load_config(str(cluster.kubeconfig)), before_write=lambda: tries.append(1))
    assert client.find(f"{NAMESPACES}/missing") is None
    client.delete(f"{NAMESPACES}/missing", {})
    assert tries == [1]


@pytest.mark.parametrize("text", [None, "", "users: [{token: s3cret", "- s3cret", "current-context: other"])
def test_a_bad_kubeconfig_is_one_line_that_quotes_no_credential(tmp_path, text):
    if text is not None:
        (tmp_path / "config").write_text(text)
    command = [sys.executable, "-m", "gpuconform_reference", "scheduler", f"--kubeconfig={tmp_path / 'config'}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "s3cret" not in done.stderr


def test_the_users_own_kubeconfig_is_never_a_default(monkeypatch):
    for name in [name for name in os.environ if name.startswith("KUBE")]:
        monkeypatch.delenv(name)
    with pytest.raises(kube.ConfigError, match="pass --kubeconfig or set KUBECONFIG"):
        kube.load_config(None)
