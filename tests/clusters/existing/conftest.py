"""A cluster with controllers, an installed scheduler, and other people's nodes and pods."""

import contextlib

import pytest

from clusters.existing.staging_cluster import GPUS, token_of, write_kubeconfig
from gpuconform.areas.gang.area import AREA as GANG
from gpuconform.config.options import Options
from gpuconform.engine.installation import install
from gpuconform.engine.runner import started_cluster
from gpuconform.engine.targets import load_target
from gpuconform_clusters.binaries import find_binary
from gpuconform_clusters.children import Child
from gpuconform_clusters.kinds import (
    NAMESPACE,
    NODE,
    POD,
    PRIORITY_CLASS,
)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    target = load_target("reference")
    with started_cluster(Options(out=tmp_path_factory.mktemp("busy")), target) as cluster:
        api, workspace = cluster.api, cluster.workspace
        with contextlib.ExitStack() as undo:
            implementation = install(target, cluster, GANG.needs(target), "somebody")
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


@pytest.fixture
def env(busy, tmp_path):
    return write_kubeconfig(busy, tmp_path, token_of(busy))
