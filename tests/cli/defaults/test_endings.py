"""Whatever is killed, filled or interrupted, there is a report, and the implementation is not blamed for it."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from cli.defaults.vendor import (
    GPUCONFORM,
    descendants,
    held_run,
    report_in,
    started,
    verdicts_in,
    wait_for,
    write_target,
)
from clusters.existing.staging_cluster import token_of, write_kubeconfig
from gpuconform.config.options import Options
from gpuconform.engine.installation import install
from gpuconform.engine.registry import needs_of
from gpuconform.engine.runner import started_cluster
from gpuconform.engine.targets import load_target

REFERENCE = ["{python}", "-m", "gpuconform_reference", "scheduler", "--gangs=coscheduling"]


def output_in(folder):
    text = (folder / "output").read_text()
    assert "Traceback" not in text.partition("The end of")[0], text
    return text


@pytest.mark.parametrize(("server", "workers"), [("kube-apiserver", 1), ("etcd", 1), ("kube-apiserver", 2)])
def test_a_server_that_dies_is_named_and_started_again(tmp_path, server, workers):
    with held_run(tmp_path, f"-n={workers}") as (run, worker):
        descendants(worker, server)[0].kill()
        status = run.wait()
    assert (status, verdicts_in(tmp_path)) == (0, {"ACME-01": "passed"}), output_in(tmp_path)
    assert f"The kit's own {server} was ended by signal 9" in report_in(tmp_path)["notes"][0]


def test_a_server_that_dies_under_a_search_ends_it_with_its_name(tmp_path):
    with started(tmp_path, "explore", "reference", "--only=GANG-*", "--seconds=3600", "-n=1") as run:
        wait_for(lambda: [*tmp_path.glob("gpuconform-report/histories/*")])
        descendants(run, "etcd")[0].kill()
        assert run.wait() == 3
    assert "The kit's own etcd was ended by signal 9" in report_in(tmp_path)["problem"], output_in(tmp_path)


def test_a_cluster_of_the_users_that_goes_silent_ends_the_run_with_its_address(tmp_path):
    target = load_target(str(tmp_path / write_target(tmp_path)))
    with started_cluster(Options(out=tmp_path / "theirs"), target) as cluster:
        install(target, cluster, needs_of(target), "somebody").start()
        env, named = write_kubeconfig(cluster, tmp_path, token_of(cluster)), 'scheduler-name = "toy"'
        with held_run(tmp_path, "--cluster=existing", "--context=staging", env=env, top=named) as (run, _):
            cluster.stop()
            (tmp_path / "go").touch()
            status = run.wait()
    assert (status, verdicts_in(tmp_path)) == (3, {"ACME-01": "inconclusive"}), output_in(tmp_path)
    assert f"The API server at {cluster.api.server} no longer answers" in report_in(tmp_path)["problem"]


def test_the_scenario_of_a_killed_worker_is_tried_again_and_the_report_says_why(tmp_path):
    with held_run(tmp_path, "-n=2") as (run, worker):
        worker.kill()
        status = run.wait()
    assert (status, verdicts_in(tmp_path)) == (0, {"ACME-01": "passed"}), output_in(tmp_path)
    assert "was killed, or ran out of memory, during ACME-01" in output_in(tmp_path)


@pytest.mark.parametrize(
    ("endings", "workers"),
    [([signal.SIGHUP], 1), ([signal.SIGHUP], 2), ([signal.SIGTERM, signal.SIGINT], 1)],
    ids=["hup", "hup-with-workers", "twice"],
)
def test_a_signal_leaves_the_results_so_far(tmp_path, endings, workers):
    with held_run(tmp_path, f"-n={workers}") as (run, _):
        wait_for(lambda: "ACME-01  passed" in (tmp_path / "output").read_text() or workers > 1)
        for ending in endings:
            os.killpg(run.pid, ending)
        status = run.wait()
    report = report_in(tmp_path)
    assert (status, report["interrupted"], report["problem"]) == (3, True, ""), output_in(tmp_path)
    assert "It was interrupted" in report["results"][0]["message"]


def test_after_kill_9_the_folder_has_a_report_that_is_not_green(tmp_path):
    with held_run(tmp_path, "-n=1") as (run, _):
        run.kill()
    assert (report_in(tmp_path)["exit_status"], verdicts_in(tmp_path)) == (3, {"ACME-01": "not-run"})


def test_a_closed_terminal_changes_neither_the_report_nor_the_status(tmp_path):
    with held_run(tmp_path, "-n=1", stdout=subprocess.PIPE) as (run, _):
        run.stdout.close()
        (tmp_path / "go").touch()
        assert (run.wait(), verdicts_in(tmp_path)) == (0, {"ACME-01": "passed"})


def test_a_run_leaves_nothing_in_the_temporary_folder(tmp_path_factory, tmp_path, cli):
    temporary = tmp_path_factory.mktemp("t")
    for command in (["run", "--only=GANG-01,GANG-10"], ["explore", "--only=GANG-*", "--seconds=0.1"]):
        done = cli(command[0], "reference", *command[1:], "-n=2", env=os.environ | {"TMPDIR": str(temporary)})
        assert (done.returncode in (0, 3), [*temporary.iterdir()]) == (True, []), done.stdout


def in_namespace(folder, flags, script):
    if subprocess.run(["unshare", *flags, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine allows no user namespace")
    done = subprocess.run(
        ["unshare", *flags, "sh", "-c", script], cwd=folder, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_line(target, only):
    return shlex.join([*GPUCONFORM, "run", target, f"--only={only}", "-n=1"])


def test_a_full_temporary_folder_is_named_as_the_cause(tmp_path):
    script = f"mount -t tmpfs -o size=8m tmpfs /mnt && TMPDIR=/mnt {run_line(write_target(tmp_path), 'GANG-10')}"
    done = in_namespace(tmp_path, ["-Urm"], script)
    assert (done.returncode, "The temporary folder /mnt is full" in report_in(tmp_path)["problem"]) == (3, True)
    assert "goroutine" not in done.stdout


def test_a_disk_that_the_logs_fill_still_gets_a_report_and_accuses_nobody(tmp_path):
    line = run_line(write_target(tmp_path, "chatters"), "GANG-10")
    script = f"mount -t tmpfs -o size=2m tmpfs /mnt; {line} --out=/mnt; s=$?; cp /mnt/report.json .; exit $s"
    done = in_namespace(tmp_path, ["-Urm"], script)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (done.returncode, report["interrupted"], report["results"][0]["verdict"]) == (3, False, "inconclusive")
    assert "No space left on device" in report["results"][0]["message"], done.stdout


def test_a_user_with_no_home_is_told_where_to_put_the_cache(tmp_path):
    unset = "env -u HOME -u XDG_CACHE_HOME -u KUBEBUILDER_ASSETS PATH=/nowhere"
    done = in_namespace(tmp_path, ["--map-user=54321"], f"{unset} {run_line(write_target(tmp_path), 'GANG-01')}")
    assert (done.returncode, "Set XDG_CACHE_HOME" in report_in(tmp_path)["problem"]) == (3, True), done.stdout


LOSES_ITS_INTERRUPT = """
import signal, sys, time
from gpuconform.cli.main import main
from gpuconform.search import pool

def deaf(runner, job):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return run_job(runner, job)

run_job, pool.run_job = pool.run_job, deaf
sys.exit(main(sys.argv[1:]))
"""
SLOW_TO_START = """
import sys, time
from gpuconform.cli.main import main
from gpuconform.search import generate

drafts, generate.drafts = generate.drafts, lambda *given, **named: time.sleep(1) or drafts(*given, **named)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("trouble", [LOSES_ITS_INTERRUPT, SLOW_TO_START], ids=["deaf-worker", "slow-start"])
def test_explore_runs_a_scenario_and_ends(tmp_path, trouble):
    target = write_target(tmp_path, more='scheduler-name = "gpuconform-reference"', command=REFERENCE)
    command = [sys.executable, "-c", trouble, "explore", target, "--only=GANG-*", "--seconds=0.5", "-n=1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, set(verdicts_in(tmp_path).values())) == (0, {"passed"}), done.stdout + done.stderr
