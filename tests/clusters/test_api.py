"""The clients behave as client-go does, where a real cluster could tell."""

import base64
import datetime
import http.server
import ipaddress
import json
import ssl
import sys
import threading
import time

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes.config import kube_config

from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.base import write_kubeconfig
from gpuconform_clusters.kinds import NODE
from gpuconform_clusters.pki import write_key
from gpuconform_clusters.redaction import SECRETS
from gpuconform_reference import kube


@pytest.fixture
def server(tmp_path):
    """Its authority has no key identifiers, as those of older clusters. It answers with `statuses`, and then 200."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), write_key(tmp_path / "key")
    now, name = datetime.datetime.now(datetime.UTC), x509.Name.from_rfc4514_string
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    for file, own, extension in (("ca", ca_key, x509.BasicConstraints(True, None)), ("cert", key, address)):
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(name("CN=ca"), name(f"CN={file}"), own.public_key(), 1, now - day, now + day)
        certificate = builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())
        (tmp_path / file).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(listener.statuses.pop(0) if listener.statuses else 200)
            self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(b'{"ok": true}')

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.socket, listener.statuses = tls.wrap_socket(listener.socket, server_side=True), []
        url = f"https://127.0.0.1:{listener.server_port}"
        listener.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", server=url, ca=tmp_path / "ca", token="a-token")
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield listener
        listener.shutdown()


def test_an_authority_without_key_identifiers_is_trusted(server, tmp_path):
    assert Api(server.kubeconfig, private=tmp_path).request("GET", "/version") == {"ok": True}
    assert kube.Client(kube.load_config(str(server.kubeconfig))).get("/version") == {"ok": True}


def test_another_authority_is_not(server, cluster, tmp_path):
    config = json.loads(server.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["certificate-authority-data"] = base64.b64encode(cluster.ca.read_bytes()).decode()
    server.kubeconfig.write_text(json.dumps(config))
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        Api(server.kubeconfig, private=tmp_path).text("/version")
    with pytest.raises(kube.ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        kube.Client(kube.load_config(str(server.kubeconfig))).request_once("GET", "/version")


def test_a_429_is_repeated_after_the_time_that_it_names_ten_times_at_most(server, tmp_path, monkeypatch):
    api, pauses, sleep, here = Api(server.kubeconfig, private=tmp_path), [], time.sleep, threading.current_thread()
    monkeypatch.setattr(time, "sleep", lambda n: pauses.append(n) if threading.current_thread() is here else sleep(n))
    server.statuses += [429] * 3
    assert (api.request("GET", "/version"), pauses) == ({"ok": True}, [7] * 3)
    server.statuses += [429] * 11
    with pytest.raises(ApiError, match="429"):
        api.request("GET", "/version")


def test_a_refused_token_is_renewed_and_kept_secret(cluster, tmp_path, monkeypatch):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    good, version = config["users"][0]["user"].pop("token"), "client.authentication.k8s.io/v1"
    prints = f"print(open({str(tmp_path / 'credential')!r}).read())"
    config["users"][0]["user"]["exec"] = {"apiVersion": version, "command": sys.executable, "args": ["-c", prints]}
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setattr(kube_config, "KUBE_CONFIG_DEFAULT_LOCATION", str(tmp_path / "config"))

    def issue(token):
        status = {"token": token, "expirationTimestamp": "2999-01-01T00:00:00Z"}
        (tmp_path / "credential").write_text(
            json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        )

    issue("revoked-at-first")
    api = Api(None, "gpuconform", private=tmp_path)
    issue("revoked-again")
    with pytest.raises(ApiError, match="401"):
        api.get(NODE, "none")
    assert "revoked" not in SECRETS.blank("revoked-at-first revoked-again")
    issue(good)
    assert api.get(NODE, "none") is None


def test_a_streaming_list_works_or_is_refused_at_once_as_clients_expect(cluster):
    try:
        watch = cluster.api.watch(NODE, "", sendInitialEvents="true", resourceVersionMatch="NotOlderThan")
    except ApiError as error:
        assert error.status == 422
    else:
        assert next(iter(watch))["type"] != "ERROR"
