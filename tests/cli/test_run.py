"""`gpuconform run`, as a user meets it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from gpuconform.engine.registry import requirements

HEAD = 'name = "x"\n[gang]\ndialect = "coscheduling"\nfeatures = ["member-quorum", "preemption"]\n'


def write_target(folder, command, more=""):
    (folder / "t.toml").write_text(f'{HEAD}{more}\n[[process]]\nrole = "scheduler"\ncommand = {json.dumps(command)}\n')
    return "t.toml"


def report_in(folder):
    return json.loads((folder / "gpuconform-report/report.json").read_text())


def verdicts_in(folder):
    return {each["requirement"]: each["verdict"] for each in report_in(folder)["results"]}


def test_list_has_every_requirement(cli):
    listed = json.loads(cli("list", "--json").stdout)
    assert [each["id"] for each in listed] == list(requirements())
    assert all(each["level"] in ("MUST", "SHOULD") and each["feature"] and each["summary"] for each in listed)


def test_stock_scheduler_is_found_wanting_and_the_failure_is_readable(cli, tmp_path):
    done = cli("run", "kube-scheduler", "--only", "gang-01,GANG-02,SET-01")
    assert done.returncode == 1
    assert verdicts_in(tmp_path) == {"GANG-01": "passed", "GANG-02": "failed", "SET-01": "unsupported"}
    failure = report_in(tmp_path)["results"][1]
    assert "was bound to" in failure["message"]
    assert "has a quorum of 4" in failure["message"]
    assert (tmp_path / "gpuconform-report" / failure["history"]).is_file()
    for told in (
        failure["summary"],
        failure["message"],
        "bound to gc-",
        "gpuconform run kube-scheduler --only GANG-02",
    ):
        assert told in done.stdout
    assert ".py" not in done.stdout + done.stderr


def test_a_sleeper_passes_nothing_and_is_waited_for_once(cli, tmp_path):
    more = '[share]\ndialect = "aliyun"\n[claims]\ndialect = "cozystack"\n[timing]\ndeadline = 2\n'
    target = write_target(
        tmp_path, ["sleep", "600"], more + '[[process]]\nrole = "controller"\ncommand = ["sleep", "600"]'
    )
    done = cli("run", target, "-n", "0")
    assert done.returncode == 3
    assert set(verdicts_in(tmp_path).values()) == {"inconclusive", "unsupported"}
    assert "did not serve the first probe" in done.stdout
    histories = list((tmp_path / "gpuconform-report").rglob("*.jsonl"))
    assert sum(path.read_text().count('"type":"open"') for path in histories) == 1


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (["sh", "-c", 'cat "$KUBECONFIG"; echo no licence; exit 7'], ["status 7", "no licence"]),
        (["bin/absent"], ["bin/absent", "No such file"]),
    ],
    ids=["exits", "missing"],
)
def test_a_process_that_will_not_start_gives_status_3_and_its_log(cli, tmp_path, command, told):
    done = cli("run", write_target(tmp_path, command), "--only", "GANG-01")
    assert done.returncode == 3
    assert all(text in done.stdout for text in told), done.stdout
    assert verdicts_in(tmp_path) == {"GANG-01": "inconclusive"}
    written = "".join(path.read_text() for path in (tmp_path / "gpuconform-report").rglob("*") if path.is_file())
    assert "eyJhbGci" not in written + done.stdout  # how every token of a service account begins


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_no_process_outlives_the_run(tmp_path, ending):
    script = f"setsid sleep 600 & sleep 600 & touch {tmp_path}/started-$$; wait"
    target = write_target(tmp_path, ["sh", "-c", script], '[timing]\ndeadline = "5m"\n')
    command = [sys.executable, "-m", "gpuconform", "run", target, "-n", "2", "--only", "GANG-0[1-4]"]
    run = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, start_new_session=True)
    deadline = time.monotonic() + 120
    while len(list(tmp_path.glob("started-*"))) < 2 and run.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
    family = psutil.Process(run.pid).children(recursive=True)
    folders = {each.cwd() for each in family if each.name() == "etcd"}
    (os.killpg if ending == signal.SIGINT else os.kill)(run.pid, ending)
    run.wait(120)
    deadline = time.monotonic() + 60
    while (left := [each for each in family if is_alive(each)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert left == []
    assert [Path(folder).exists() for folder in folders] == [False, False]
    if ending == signal.SIGINT:
        assert run.returncode == 3
        assert verdicts_in(tmp_path)["GANG-01"] == "not-run"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
