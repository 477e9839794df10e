"""`--cluster existing`, on a cluster with controllers, an installed scheduler, and other people's nodes and pods."""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from gpuconform import sites
from gpuconform.drivers.gangs import Gangs
from gpuconform.lab import started_cluster
from gpuconform.options import Options
from gpuconform.target.load import load_target
from gpuconform_clusters.binaries import find_binary
from gpuconform_clusters.children import Child
from gpuconform_clusters.kinds import (
    CLUSTER_ROLE_BINDING,
    CRD,
    DAEMON_SET,
    EVENT,
    NAMESPACE,
    NODE,
    POD,
    PRIORITY_CLASS,
    RUN_LABEL,
    SERVICE_ACCOUNT,
)
from gpuconform_clusters.leftovers import _discover
from gpuconform_clusters.workloads import wait_until

TARGET = """
name = "installed"
scheduler-name = "gpuconform-reference"
[gang]
dialect = "volcano"
features = ["preemption", "atomic-preemption", "reclaim"]
"""
GPUS = {"cpu": "8", "pods": "100", "nvidia.com/gpu": "4"}


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    target = load_target("reference")
    with started_cluster(Options(out=tmp_path_factory.mktemp("busy")), target) as cluster:
        api, workspace = cluster.api, cluster.workspace
        with contextlib.ExitStack() as undo:
            implementation = sites.install(target, cluster, Gangs.crds(target), "somebody")
            undo.callback(implementation.stop)
            implementation.start_role("scheduler")
            controllers = "--controllers=namespace,garbagecollector,daemonset"
            command = [find_binary("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}", controllers]
            command += ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500"]
            undo.callback(Child(workspace, "controllers", command, cwd=workspace.folder).stop)
            api.create(NAMESPACE.new("theirs"))
            api.create(PRIORITY_CLASS.new("theirs", value=-5))
            for name in ("full", "empty"):
                api.create(NODE.new(name, labels={"their": "node"}, status={"capacity": GPUS, "allocatable": GPUS}))
            container = {"name": "main", "image": "theirs", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
            for n in range(4):
                spec = {"nodeName": "full", "priorityClassName": "theirs", "schedulerName": "gpuconform-reference"}
                api.create(POD.new(f"low-{n}", "theirs", spec={**spec, "containers": [container]}))
            yield cluster


def write_kubeconfig(cluster, folder, token):
    """The current context leads nowhere, and the named one has a credential plugin."""
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    ca = base64.b64encode(cluster.ca.read_bytes()).decode()
    config = {
        "clusters": [{"name": "c", "cluster": {"server": cluster.api.server, "certificate-authority-data": ca}}],
        "users": [{"name": "u", "user": {"exec": {"apiVersion": version, "command": "echo", "args": [credential]}}}],
        "contexts": [{"name": "staging", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "production",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    (folder / "t.toml").write_text(TARGET)
    return {**os.environ, "KUBECONFIG": str(folder / "kubeconfig")}


@pytest.fixture
def env(busy, tmp_path):
    return write_kubeconfig(busy, tmp_path, busy.api.credentials()[0])


def everything(api, **query):
    kinds = [each for each in _discover(api)[0] if each.kind not in ("Event", "Lease", "ComponentStatus")]
    return {
        (kind.key, obj["metadata"].get("namespace"), obj["metadata"]["name"]): obj["metadata"]["resourceVersion"]
        for kind in kinds
        for obj in api.items(kind, **query)
    }


def test_preemption_leaves_other_people_alone_and_nothing_behind(busy, env, cli, tmp_path):
    before, kubeconfig = everything(busy.api), (tmp_path / "kubeconfig").read_text()
    only = "GANG-02,TXN-03,TXN-04,TXN-12,TXN-18"
    done = cli("run", "t.toml", "--cluster=existing", "--context=staging", "--only", only, env=env)
    results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
    verdicts = [each["verdict"] for each in results]
    assert verdicts == ["passed", "passed", "passed", "not-run", "passed"], done.stdout + done.stderr
    assert everything(busy.api) == before
    assert (tmp_path / "kubeconfig").read_text() == kubeconfig
    written = "".join(path.read_text() for path in (tmp_path / "gpuconform-report").rglob("*") if path.is_file())
    assert '"theirs"' not in written
    assert busy.api.credentials()[0] not in written + done.stdout + done.stderr


def test_pods_that_tolerate_every_taint_are_ignored(busy, env, cli):
    elsewhere = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "their", "operator": "DoesNotExist"}]}]}
    spec = {
        "containers": [{"name": "main", "image": "agent"}],
        "tolerations": [{"operator": "Exists"}],
        "schedulerName": "gpuconform-reference",
        "terminationGracePeriodSeconds": 0,
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": elsewhere}},
    }
    labels, api = {"app": "agent"}, busy.api
    template = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
    agents = api.create(DAEMON_SET.new("agents", "theirs", spec=template))
    try:
        done = cli("run", "t.toml", "--cluster=existing", "--context=staging", "--only=GANG-02,TXN-03", env=env)
        assert ": 2 passed, in" in done.stdout
        assert [*api.items(EVENT, "theirs", fieldSelector="reason=SuccessfulCreate")]
    finally:
        api.delete(agents)
        wait_until(lambda: "still there" if everything(api, labelSelector="app=agent") else "", 120, "The agents")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_an_interrupted_run_cleans_up_and_a_killed_one_is_cleaned(busy, env, cli, tmp_path, ending):
    api, before = busy.api, everything(busy.api)
    command = [sys.executable, "-m", "gpuconform", "run", "t.toml", "--cluster=existing", "--context=staging"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as run:
        wait_until(lambda: "" if [*api.items(POD, labelSelector="gpuconform.io/gang")] else "none", 120, "A gang")
        run.send_signal(ending)
    if ending == signal.SIGKILL:
        time.sleep(0.5)  # for its last requests to land
        namespace = next(api.items(NAMESPACE, labelSelector=RUN_LABEL))["metadata"]["name"]
        stuck = SERVICE_ACCOUNT.new("stuck", namespace)
        api.create({**stuck, "metadata": {**stuck["metadata"], "finalizers": ["example.com/for-ever"]}})
        done = cli("clean", "--context=staging", env=env)
        assert (done.returncode, f"Removed Namespace {namespace}" in done.stdout) == (0, True), done.stderr
    assert everything(api) == before


def test_missing_permissions_are_listed_before_anything_is_created(busy, cli, tmp_path):
    api, group = busy.api, "rbac.authorization.k8s.io"
    account = api.create(SERVICE_ACCOUNT.new("viewer", "theirs"))
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "system:kube-scheduler"}
    subjects = [{"kind": "ServiceAccount", "name": "viewer", "namespace": "theirs"}]
    api.create(CLUSTER_ROLE_BINDING.new("viewer", roleRef=role, subjects=subjects))
    token = api.request("POST", api.path_of(account, "token"), {"spec": {}})["status"]["token"]
    before, env = everything(api), write_kubeconfig(busy, tmp_path, token)
    done = cli("run", "t.toml", "--cluster=existing", "--context=staging", "--only=GANG-01", env=env)
    assert done.returncode == 3
    assert "nodes: create, patch, delete" in done.stdout
    assert f"{CRD.key}: get, list" in done.stdout
    assert everything(api) == before


def test_the_current_context_is_never_used(quick_cli):
    done = quick_cli("run", "--cluster=existing")
    assert (done.returncode, "needs --context NAME" in done.stderr) == (2, True)
