"""The private network of a target's processes."""

import contextlib
import http.server
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gpuconform.engine.targets import load_target
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.network import PrivateNetwork
from gpuconform_clusters.processes import answers

SERVER = """
import http.server, socket, sys
assert [name for _, name in socket.if_nameindex() if not name.startswith(("sit", "tunl", "ip6", "gre"))] == ["lo"]
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), http.server.SimpleHTTPRequestHandler)
print(flush=True)
server.serve_forever()
"""


@pytest.fixture(params=["as it is", "not root"])
def workspace(request, monkeypatch):
    if request.param == "not root":
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with contextlib.closing(Workspace(None)) as workspace:
        yield workspace


@contextlib.contextmanager
def serving(network, port, folder):
    command = [*network.prefix, sys.executable, "-c", SERVER, str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=folder) as server:
        try:
            assert server.stdout.readline()
            yield
        finally:
            server.kill()


def test_two_workers_use_one_port_and_only_the_kit_gets_in(workspace, tmp_path):
    port = workspace.free_port()
    url = f"http://127.0.0.1:{port}/"
    with contextlib.closing(PrivateNetwork(workspace)) as one, contextlib.closing(PrivateNetwork(workspace)) as other:
        assert one.way_in(url) == ""
        with serving(one, port, tmp_path), serving(other, port, tmp_path):
            assert not answers(url)
            assert answers(one.way_in(url))
        assert one.way_in(url) == ""


def test_a_served_port_is_the_same_outside(workspace, tmp_path):
    port = workspace.free_port()
    with contextlib.closing(PrivateNetwork(workspace, [port])) as network, serving(network, port, tmp_path):
        assert answers(f"http://127.0.0.1:{port}/")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_a_process_reaches_only_what_is_let_out(workspace):
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    with server, contextlib.closing(PrivateNetwork(workspace)) as network:
        code = f"import urllib.request as web; web.build_opener(web.ProxyHandler({{}})).open({url!r})"
        command = [*network.prefix, sys.executable, "-c", code]
        assert b"Connection refused" in subprocess.run(command, capture_output=True).stderr
        network.let_out(url)
        assert subprocess.run(command).returncode == 0
        server.shutdown()


def test_where_namespaces_are_forbidden_nothing_is_started(workspace, tmp_path, monkeypatch):
    (tmp_path / "unshare").write_text("#!/bin/sh\necho Operation not permitted >&2; exit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(StartError, match=r"no network namespace \(Operation not permitted\)"):
        PrivateNetwork(workspace)


def test_a_run_goes_through_it_with_the_proxy_too(cli, tmp_path):
    text = load_target("reference-kai").path.read_text()
    is_inside = f'test "$(readlink /proc/self/ns/net)" != "{Path("/proc/self/ns/net").readlink()}" && exec "$@"'
    text = text.replace('["{python}"', f"""["sh", "-c", '{is_inside}', "sh", "{{python}}\"""")
    (tmp_path / "t.toml").write_text(f"private-network = true\n{text}")
    done = cli("run", "t.toml", "--only=SHARE-33,SHARE-39", "-n=1")
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout
