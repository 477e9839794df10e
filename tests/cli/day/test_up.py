"""`up`, and runs that attach to it, with the commands that it prints."""

import contextlib
import os
import re
import signal
import subprocess

import psutil
import pytest

from cli.defaults.vendor import GPUCONFORM, descendants, report_in, started, verdicts_in, wait_for, write_target
from gpuconform_clusters.binaries import find_kubectl

ENV = os.environ | {"TOY_LICENCE": "a secret's value"}


def printed(folder, process, text):
    wait_for(lambda: text in (folder / "output").read_text() or process.poll() is not None)
    told = (folder / "output").read_text()
    assert text in told, told
    return told


@contextlib.contextmanager
def cluster_that_is_up(folder):
    write_target(folder, process='env = { LICENCE = "${TOY_LICENCE}", PORT = "{port.web}" }\n')
    (folder / "up").mkdir()
    with started(folder / "up", "up", "../t.toml", env=ENV) as process:
        yield process, printed(folder / "up", process, "Ctrl-C removes the cluster")


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    with cluster_that_is_up(folder) as (_, told):
        yield folder, told


def shell(lines, folder):
    env = ENV | {"HOME": str(folder), "PATH": f"{find_kubectl().parent}:{os.environ['PATH']}"}
    return subprocess.run(["sh", "-ec", "\n".join(lines)], env=env, capture_output=True, text=True, check=True).stdout


def kit(folder, *arguments):
    return subprocess.run([*GPUCONFORM, *arguments], cwd=folder, env=ENV, capture_output=True, text=True, check=False)


def test_a_scheduler_started_by_hand_fails_and_kubectl_shows_the_half_bound_gang(up):
    folder, told = up
    assert "secret's value" not in told
    export, by_hand = (re.search(rf"(?m)^  ({start} .*)", told)[1] for start in ("export", "cd"))
    own = subprocess.Popen(["sh", "-c", by_hand.replace("&& env", "&& exec env")], env=ENV)
    try:
        wait_for(lambda: psutil.Process(own.pid).environ().get("LICENCE") == ENV["TOY_LICENCE"])
        arguments = ("run", "t.toml", "--attach", "--external=scheduler", "--only=GANG-02,GANG-41", "--pause")
        with started(folder, *arguments, env=ENV, stdin=subprocess.PIPE) as run:
            paused = printed(folder, run, "Enter goes on")
            assert descendants(run, "kube-apiserver") == []
            commands = re.findall(r"(?m)^  ((?:export|kubectl) .*)", paused)
            wait_for(lambda: len(re.findall(r"gang1-\d .* gc-\w+-\d+-n\d", shell(commands, folder))) == 3)
            assert len(re.findall(r"gang1-\d .*Pending .*<none> +<none>", shell(commands, folder))) >= 1
            assert (
                "another run is using" in kit(folder, "run", "t.toml", "--attach", "--only=GANG-01", "--out=x").stdout
            )
            run.communicate(b"\n")
    finally:
        own.kill()
        own.wait()
    assert (run.returncode, verdicts_in(folder)) == (1, {"GANG-02": "failed", "GANG-41": "not-run"})
    assert "you run the scheduler" in report_in(folder)["results"][1]["message"]
    assert "gc-" not in shell([export, "kubectl get namespaces,nodes,pods -A"], folder)


def test_ctrl_c_in_a_pause_keeps_the_verdict_and_leaves_nothing_behind(up):
    folder, told = up
    with started(
        folder, "run", "t.toml", "--attach", "--only=GANG-02", "--pause", env=ENV, stdin=subprocess.DEVNULL
    ) as run:
        printed(folder, run, "Enter goes on")
        [toy] = [each for each in psutil.Process(run.pid).children() if "toy.py" in " ".join(each.cmdline())]
        assert f"PORT={toy.environ()['PORT']} " in told
        os.killpg(run.pid, signal.SIGINT)
        run.wait()
    assert (run.returncode, verdicts_in(folder)) == (1, {"GANG-02": "failed"})
    export = re.search(r"(?m)^  (export .*)", told)[1]
    assert "gc-" not in shell([export, "kubectl get namespaces,nodes,pods,events,priorityclasses -A"], folder)


def test_the_cluster_serves_only_the_target_that_it_was_made_for_and_goes_with_ctrl_c(tmp_path):
    with cluster_that_is_up(tmp_path) as (process, told):
        assert "Another `gpuconform up`" in kit(tmp_path, "up", "t.toml").stderr
        with (tmp_path / "t.toml").open("a") as file:
            file.write("[cluster]\nfeature-gates.DRAPartitionableDevices = true\n")
        assert "have changed since" in kit(tmp_path, "run", "t.toml", "--attach", "--only=GANG-01").stdout
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 0
    assert [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE] == []
    assert not os.path.exists(re.search(r"KUBECONFIG=(\S+)", told)[1])  # noqa: PTH110
    done = kit(tmp_path, "run", "t.toml", "--attach", "--only=GANG-01")
    assert (done.returncode, "run: gpuconform up t.toml" in done.stdout) == (3, True), done.stdout


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--external=scheduler"], "--external needs --attach"),
        (["--attach", "--external=sheduler"], "did you mean 'scheduler'"),
        (["--attach", "--external=device-plugin"], "one for each node"),
        (["--attach", "-n=2"], "--attach takes one worker"),
        (["--pause", "-n=2"], "--pause takes one worker"),
        (["--attach", "--cluster=existing", "--context=x"], "--attach is only for --cluster local or kind"),
        (["--attach", "--cluster=kind", "--external=scheduler"], "--external is only for --cluster local"),
        (["--attach", "--cluster=kind", "--keep"], "--keep has no use with --attach"),
        (["--set=name=x"], "should be timing.KEY=VALUE"),
        (["--set=timing.dedline=1h"], "--set: timing.dedline: unknown key; did you mean 'deadline'"),
        (["--set=gang.features=premption"], "did you mean 'preemption'"),
    ],
)
def test_options_that_do_not_go_together_are_refused(quick_cli, arguments, told):
    done = quick_cli("run", "reference", *arguments)
    assert (done.returncode, told in done.stderr) == (2, True), done.stderr
