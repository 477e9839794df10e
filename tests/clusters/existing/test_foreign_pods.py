"""Somebody's waiting pod that tolerates every taint is never lost on a simulated node."""

import json

import pytest

from clusters.existing.staging_cluster import RUN, TARGET, everything, write_kubeconfig
from gpuconform_clusters.kinds import CLUSTER_ROLE_BINDING, NAMESPACE, NODE, POD, RUN_LABEL, SERVICE_ACCOUNT, Kind

OF_A_RUN = f"{RUN_LABEL},{RUN_LABEL}!=somebody"
RBAC = "rbac.authorization.k8s.io"
CLUSTER_ROLE = Kind(f"{RBAC}/v1", "ClusterRole", "clusterroles", namespaced=False)


@pytest.fixture
def stranger(busy):
    """It wants a GPU, and likes none of the cluster's own nodes."""
    elsewhere = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "their", "operator": "DoesNotExist"}]}]}
    spec = {
        "containers": [{"name": "main", "image": "theirs", "resources": {"limits": {"nvidia.com/gpu": "1"}}}],
        "tolerations": [{"operator": "Exists"}],
        "schedulerName": "gpuconform-reference",
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": elsewhere}},
    }
    pod = busy.api.create(POD.new("training", "theirs", spec=spec))
    yield pod
    busy.api.delete(pod, grace=0)


def node_of(api, pod):
    return api.request("GET", api.path_of(pod))["spec"].get("nodeName")


def test_it_is_kept_off_and_the_scheduler_is_not_blamed_for_it(busy, stranger, env, cli, tmp_path):
    (tmp_path / "t.toml").write_text(TARGET.replace('deadline = "2m"', 'deadline = "5s"\nstartup = "2m"'))
    done = cli(*RUN, "--only=GANG-01", env=env)
    assert node_of(busy.api, stranger) is None
    assert done.returncode == 0 or (done.returncode == 3 and "theirs/training" in done.stdout), done.stdout
    assert everything(busy.api, labelSelector=OF_A_RUN) == {}


DELETED_BY_OTHERS = """
from gpuconform import is_bound, requirement

@requirement("ACME-01", summary="A pod is bound.")
def test_bound(world, gangs):
    [node] = world.add_nodes(gpus=[1])
    world.stage.api.delete(node)  # past the stage, as a cloud's controller would
    world.settle()
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""


def test_nor_is_it_blamed_for_a_node_that_somebody_else_deletes(env, cli, tmp_path):
    (tmp_path / "t.toml").write_text(TARGET.replace('deadline = "2m"', 'deadline = "1s"\nstartup = "2m"'))
    (tmp_path / "test_own.py").write_text(DELETED_BY_OTHERS)
    done = cli(*RUN, "--scenarios=test_own.py", "--only=ACME-01", env=env)
    assert (done.returncode, "Somebody deleted the simulated node" in done.stdout) == (3, True), done.stdout


def test_with_no_right_to_a_policy_the_run_is_refused_and_names_it(busy, stranger, cli, tmp_path):
    api = busy.api
    groups = ["", "apiextensions.k8s.io", "scheduling.k8s.io", "coordination.k8s.io", "scheduling.volcano.sh"]
    api.create(CLUSTER_ROLE.new("no-policies", rules=[{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]))
    account = api.create(SERVICE_ACCOUNT.new("tester", "theirs"))
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "no-policies"}
    subjects = [{"kind": "ServiceAccount", "name": "tester", "namespace": "theirs"}]
    api.create(CLUSTER_ROLE_BINDING.new("tester", roleRef=role, subjects=subjects))
    token = api.request("POST", api.path_of(account, "token"), {"spec": {}})["status"]["token"]
    done = cli(*RUN, "--only=GANG-01", env=write_kubeconfig(busy, tmp_path, token))
    assert (done.returncode, node_of(api, stranger)) == (3, None)
    assert "theirs/training" in json.loads((tmp_path / "gpuconform-report/report.json").read_text())["problem"]
    assert everything(api, labelSelector=OF_A_RUN) == {}


def test_a_node_that_has_one_all_the_same_is_not_deleted(busy, env, cli):
    from gpuconform_clusters import leases

    api, run = busy.api, "gc-fedcba"
    api.create(NAMESPACE.new(run, labels={RUN_LABEL: run}))
    lease = leases.new_lease(run)
    api.create({**lease, "data": {**lease["data"], "started": "as a process that has ended"}})
    node = api.create(NODE.new(f"{run}-1-n1", labels={RUN_LABEL: run}))
    spec = {"nodeName": f"{run}-1-n1", "containers": [{"name": "main", "image": "theirs"}]}
    pod = api.create(POD.new("late", "theirs", spec=spec))
    done = cli("clean", "--context=staging", env=env)
    assert (done.returncode, "theirs/late" in done.stderr, bool(api.request("GET", api.path_of(node)))) == (
        3,
        True,
        True,
    )
    api.delete(pod, grace=0)
    assert f"Removed Node {run}-1-n1" in cli("clean", "--context=staging", env=env).stdout
