"""Manifests as vendors ship them."""

import json
import subprocess
import sys
import textwrap

import pytest
import yaml

from cli.defaults.vendor import report_in, write_target
from gpuconform.engine.targets import load_target
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.sources import read_manifests

ACCOUNT = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "acme", "namespace": "acme-system"}}
OTHERS = {
    "scheduler.yaml": (
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration",
        "KubeSchedulerC",
    ),
    "kind.yaml": ("apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster", "the configuration of a kind cluster"),
    "prometheus.yml": ("global: {}\nscrape_configs: []", "the keys global, scrape_configs"),
    "manager.yaml": ("apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration", "a Configuration"),
    "playbook.yaml": ("- hosts: all", "a list"),
}
SERVER = """
import http.server, json, pathlib, ssl, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, body):
        with open("calls", "a") as calls:
            print(self.path.partition("?")[0], file=calls)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        self.answer({"kind": "APIResourceList", "groupVersion": "routed.example/v1", "resources": []})

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer({**review, "response": {"uid": review["request"]["uid"], "allowed": True}})

server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[2:])
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
"""
LOOKS = """
from gpuconform import is_bound, requirement
from gpuconform_clusters.api import retrying

@requirement("ACME-01", summary="The routed API answers.")
def test_api(world, gangs):
    retrying(lambda error: True, 100)(world.stage.api.request, "GET", "/apis/routed.example/v1")
    world.add_nodes(gpus=[1])
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""
BYPASS = """
import fcntl, socket, struct
from gpuconform.config.options import Options
from gpuconform.engine.runner import started_cluster
from gpuconform.engine.targets import load_target
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.kinds import CONFIG_MAP, SERVICE

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: loopback is up
with started_cluster(Options(), load_target("kube-scheduler"), worker="") as cluster:
    cluster.api.create(SERVICE.new("behind", "default", spec={{"ports": [{{"port": 443}}]}}))
    cluster.api.create({webhook})
    try:
        for n in range(10_000):
            cluster.api.create(CONFIG_MAP.new(f"m{{n}}", "default"))
    except ApiError as error:
        print(error)
"""


def webhooks(name, resource, *configs):
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}]
    common = {"rules": rules, "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail"}
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [
            {"name": f"{name}{n}.acme.example", "clientConfig": each, **common} for n, each in enumerate(configs)
        ],
    }


def service(name, **more):
    return {"service": {"namespace": "acme-system", "name": name, **more}}


def api_service(name):
    spec = {
        "group": f"{name}.example",
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        **service(name),
    }
    return {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": f"v1.{name}.example"},
        "spec": spec,
    }


def deployment(name):
    template = {
        "metadata": {"labels": {"a": name}},
        "spec": {"containers": [{"name": "c", "image": f"example/{name}:1"}]},
    }
    spec = {"selector": {"matchLabels": {"a": name}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": f"acme-{name}", "namespace": "acme-system"},
        "spec": spec,
    }


@pytest.fixture
def alone():
    """The words that put a command into a network namespace, so that a fault in the kit could dial nobody."""
    prefix = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs a network namespace")
    return prefix


def test_a_rendered_chart_works_as_it_is(alone, cluster, tmp_path):
    """`cluster` is here so that the servers are installed before the network is out of reach."""
    monitor = {"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor", "metadata": {"name": "metrics"}}
    objects = [
        webhooks("pods", "pods", service("routed", path="/pods"), service("absent"), {"url": "https://192.0.2.1/x"}),
        webhooks("accounts", "serviceaccounts", service("absent")),
        *(ACCOUNT, monitor, api_service("routed"), api_service("absent"), deployment("hook"), deployment("controller")),
    ]
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/all.yaml").write_text(yaml.safe_dump_all(objects))
    (tmp_path / "deploy/prometheus.yml").write_text(OTHERS["prometheus.yml"][0])
    (tmp_path / "late.json").write_text(json.dumps(webhooks("binds", "pods/binding", service("absent"))))
    for name, text in {"hook.py": SERVER, "test_api.py": LOOKS}.items():
        (tmp_path / name).write_text(text)
    creates = (
        "from kubernetes import config, utils; utils.create_from_yaml(config.new_client_from_config(), 'late.json')"
    )
    process = f"""
        [[process]]
        role = "scheduler"
        name = "hook"
        command = ["{{python}}", "hook.py", "{{port.hook}}", "{{tls.cert}}", "{{tls.key}}"]
        ready = "tcp://127.0.0.1:{{port.hook}}"
        services = {{ "acme-system/routed" = "{{port.hook}}" }}
        [[install]]
        command = ["{{python}}", "-c", "{creates}"]
    """
    target = write_target(tmp_path, more='manifests = ["deploy"]', process=textwrap.dedent(process))
    up = 'import fcntl, os, socket, struct, sys; fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))'
    kit = [sys.executable, "-c", f"{up}; os.execv(sys.executable, [sys.executable, *sys.argv[1:]])", "-m", "gpuconform"]
    command = [*alone, *kit, "run", target, "--only=GANG-01,ACME-01", "--scenarios=test_api.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"/pods", "/apis/routed.example/v1"} <= set((tmp_path / "calls").read_text().split())
    notes = report_in(tmp_path)["notes"]
    assert all(done.stdout.count(note) == 1 for note in notes)
    skipped, add_on, unrouted, elsewhere, idle = notes
    assert "prometheus.yml" in skipped
    assert "ServiceMonitor metrics" in add_on
    assert all(each in unrouted for each in ('"acme-system/absent"', "pods1.", "accounts0.", "v1.absent.", "binds0."))
    assert "https://192.0.2.1: webhook pods2." in elsewhere
    assert ("acme-controller" in idle, "acme-hook" in idle) == (True, False)


def test_the_api_server_dials_only_loopback_whoever_registers_a_webhook(alone, cluster):
    webhook = webhooks("maps", "configmaps", {"service": {"namespace": "default", "name": "behind"}})
    done = subprocess.run(
        [*alone, sys.executable, "-c", BYPASS.format(webhook=webhook)], capture_output=True, text=True, check=False
    )
    assert "proxyconnect tcp: dial tcp 127.0.0.1:" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("name", OTHERS)
def test_what_is_no_object_is_skipped_in_a_folder_and_named_by_itself(tmp_path, name):
    text, what = OTHERS[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=f"{name}: document 1: is not a Kubernetes object, but .*{what}"):
        read_manifests(tmp_path / name, str)
    with pytest.raises(BadInput, match="holds no Kubernetes object"):
        read_manifests(tmp_path, str)
    (tmp_path / "account.json").write_text(json.dumps(ACCOUNT))
    objects, [note] = read_manifests(tmp_path, str)
    assert ([obj for _, obj in objects], name in note) == ([ACCOUNT], True)


def test_an_object_with_a_mistake_is_not_skipped(tmp_path):
    (tmp_path / "account.yaml").write_text("apiVersion: v1\nkind: ServiceAccount\nmetdata: {name: a}")
    with pytest.raises(BadInput, match=r"metadata\.name: is missing"):
        read_manifests(tmp_path, str)


@pytest.mark.parametrize("named", ["", "kustomization.yaml"])
def test_a_kustomization_is_built(tmp_path, named):
    (tmp_path / "account.json").write_text(json.dumps(ACCOUNT))
    (tmp_path / "kustomization.yaml").write_text("namePrefix: dev-\nresources: [account.json]\n")
    [(_, obj)] = read_manifests(tmp_path / named, str).objects
    assert obj["metadata"]["name"] == "dev-acme"
    (tmp_path / "account.json").unlink()
    with pytest.raises(BadInput, match=r"kustomization\.yaml: `kubectl kustomize` cannot build it: .*account\.json"):
        read_manifests(tmp_path / named, str)


@pytest.mark.parametrize(
    ("services", "told"),
    [
        ('hook = "{port.a}"', "NAMESPACE/NAME"),
        ('"a/b" = "https://x"', "should be a port"),
        ('"a/b" = "70000"', "should be a port"),
    ],
)
def test_a_wrong_route_is_explained(tmp_path, services, told):
    with pytest.raises(BadInput, match=rf"process\[1\]\.services.*{told}"):
        load_target(str(tmp_path / write_target(tmp_path, process=f"services = {{ {services} }}")))
