"""`--cluster existing`, and `gpuconform clean`."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from clusters.existing.staging_cluster import RUN, TARGET, everything, token_of, write_kubeconfig
from gpuconform_clusters.kinds import (
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CRD,
    DAEMON_SET,
    EVENT,
    NAMESPACE,
    NODE,
    POD,
    RUN_LABEL,
    SERVICE_ACCOUNT,
    Kind,
)
from gpuconform_clusters.workloads import wait_until


def test_preemption_leaves_other_people_alone_and_nothing_behind(busy, env, cli, tmp_path):
    before, kubeconfig = everything(busy.api), (tmp_path / "kubeconfig").read_text()
    only = "GANG-02,TXN-03,TXN-04,TXN-12,TXN-18"
    done = cli(*RUN, "--only", only, env=env)
    results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
    verdicts = [each["verdict"] for each in results]
    assert verdicts == ["passed", "passed", "passed", "not-run", "passed"], done.stdout + done.stderr
    assert done.returncode == 3  # another cluster of this kind could stage TXN-12
    assert everything(busy.api) == before
    assert (tmp_path / "kubeconfig").read_text() == kubeconfig
    written = "".join(path.read_text() for path in (tmp_path / "gpuconform-report").rglob("*") if path.is_file())
    assert '"theirs"' not in written
    assert token_of(busy) not in written + done.stdout + done.stderr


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
        done = cli(*RUN, "--only=GANG-02,TXN-03", env=env)
        assert ": 2 passed, in" in done.stdout
        assert [*api.items(EVENT, "theirs", fieldSelector="reason=SuccessfulCreate")]
    finally:
        api.delete(agents)
        wait_until(lambda: "still there" if everything(api, labelSelector="app=agent") else "", 120, "The agents")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_an_interrupted_run_cleans_up_and_a_killed_one_is_cleaned(busy, env, cli, tmp_path, ending):
    api, before = busy.api, everything(busy.api)
    command = [sys.executable, "-m", "gpuconform", *RUN]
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
    (tmp_path / "t.toml").write_text(f'records = ["batch/v1/Job"]{TARGET}')
    done = cli(*RUN, "--only=GANG-01", env=env)
    assert done.returncode == 3
    assert "jobs.batch: get, list, watch" in done.stdout
    assert "nodes: create, patch, delete" in done.stdout
    assert f"{CRD.key}: get, list" in done.stdout
    assert everything(api) == before


def test_the_current_context_is_never_used(quick_cli):
    done = quick_cli("run", "--cluster=existing")
    assert (done.returncode, "needs --context NAME" in done.stderr) == (2, True)


def test_a_run_that_is_suspended_is_not_cleaned(busy, env, cli, tmp_path):
    api, before = busy.api, everything(busy.api)
    with subprocess.Popen([sys.executable, "-m", "gpuconform", *RUN], cwd=tmp_path, env=env) as run:
        wait_until(lambda: "" if [*api.items(NODE, labelSelector=RUN_LABEL)] else "none", 300, "A node")
        run.send_signal(signal.SIGSTOP)
        try:
            done = cli("clean", "--context=staging", env=env)
        finally:
            run.send_signal(signal.SIGINT)
            run.send_signal(signal.SIGCONT)
    assert (done.returncode, "Removed" in done.stdout, "still going" in done.stdout) == (0, False, True), done.stdout
    assert everything(api) == before


def test_a_run_of_another_machine_is_spared_until_its_lease_runs_out(busy, env, cli, monkeypatch):
    from gpuconform_clusters import leases
    from gpuconform_clusters.leftovers import runs_on, sweep

    api, run = busy.api, "gc-abcdef"
    api.create(NAMESPACE.new(run, labels={RUN_LABEL: run}))
    api.create(CONFIG_MAP.new("heartbeat", run, labels={RUN_LABEL: run}, data={"machine": "another", "beat": "1"}))
    try:
        assert f"Left run {run} alone: it may still be going" in cli("clean", "--context=staging", env=env).stdout
        assert leases.SECONDS >= 60
        monkeypatch.setattr(leases, "SECONDS", 0)
        assert (runs_on(api), leases.going(api)) == ({run}, {})
    finally:
        sweep(api, [run], 300)


def test_two_interrupts_leave_a_report_and_nothing_else(busy, env, tmp_path):
    api, before = busy.api, everything(busy.api)
    command = [sys.executable, "-m", "gpuconform", *RUN]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as run:
        assert any(" passed " in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        time.sleep(0.3)
        run.send_signal(signal.SIGINT)
        run.stdout.read()
    report = json.loads((tmp_path / "gpuconform-report/report.json").read_text())
    assert (run.returncode, report["interrupted"]) == (3, True)
    assert any(each["tries"][-1]["verdict"] == "passed" for result in report["results"] for each in result["scenarios"])
    assert everything(api) == before


def test_what_this_kind_of_cluster_can_never_stage_is_listed_first_and_the_run_is_partial(env, cli, tmp_path):
    (tmp_path / "t.toml").write_text(TARGET + '[share]\ndialect = "volcano"\n')
    done = cli(*RUN, "--only=GANG-01,SHARE-18", env=env)
    assert "SHARE-18: it does not stop or start the implementation" in done.stdout.partition("[1/")[0], done.stdout
    assert (done.returncode, "1 not-run, 1 passed" in done.stdout, "A partial run" in done.stdout) == (0, True, True)


@pytest.mark.parametrize("has_controller", [True, False], ids=["controller", "none"])
def test_a_queue_is_used_only_once_its_controller_has_opened_it(busy, env, cli, tmp_path, has_controller):
    api, order, is_over = busy.api, [], threading.Event()
    queue, group = (
        Kind("scheduling.volcano.sh/v1beta1", k, f"{k.lower()}s", k != "Queue") for k in ("Queue", "PodGroup")
    )

    def open_queues_late():
        while not is_over.wait(0.1):
            for each in (each for each in api.items(queue) if "status" not in each):
                time.sleep(0.5)
                name = each["metadata"]["name"]
                order.append([found for found in api.items(group) if found["spec"]["queue"] == name])
                api.patch(each, {"status": {"state": "Open"}}, "status")

    crd = CRD.new(queue.key)
    api.patch(crd, {"metadata": {"labels": {RUN_LABEL: None}}})  # now it is a vendor's
    try:
        threading.Thread(target=open_queues_late if has_controller else None).start()
        done = cli(*RUN, "--only=GANG-01", f"--set=timing.deadline={120 if has_controller else 8}s", env=env)
    finally:
        is_over.set()
        api.patch(crd, {"metadata": {"labels": {RUN_LABEL: "somebody"}}})
    assert done.returncode == 0, done.stdout
    assert (bool(order), any(order)) == (has_controller, False)
    assert ("Is its controller running?" in " ".join(done.stdout.split())) != has_controller
