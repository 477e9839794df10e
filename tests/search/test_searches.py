"""`sweep` and `explore`, as a user meets them."""

import json
import re
import signal
import subprocess
import sys

from mutants.altered import altered_target_file
from mutants.others import counts_no_gpus

SLEEPER = 'name = "x"\n[gang]\ndialect = "volcano"\n[timing]\ndeadline = 1\n'
SLEEPER += '[[process]]\nrole = "scheduler"\ncommand = ["sleep", "600"]\n'


def verdicts_in(folder):
    results = json.loads((folder / "gpuconform-report/report.json").read_text())["results"]
    return {each["requirement"]: each["verdict"] for each in results}


def test_a_sweep_counts_its_points_and_accuses_the_reference_of_nothing(cli, tmp_path):
    done = cli("sweep", "--points=gang.*.bind-pods.2", "-n=2")
    assert "9 of 9 fault points done.\n" in done.stdout
    assert (done.returncode, verdicts_in(tmp_path)) == (0, {"TXN-15": "passed"})


def names_in(folder):
    results = json.loads((folder / "report.json").read_text())["results"]
    return [each["name"] for result in results for each in result["scenarios"]]


def test_the_shards_of_a_sweep_run_each_point_once_between_them(cli, tmp_path):
    points = "--points=gang.refuse.bind-pods.*,gang.lose.bind-pods.*"
    assert [cli("sweep", points, f"--shard={n}/2", f"--out={n}", "-n=1").returncode for n in "12"] == [0, 0]
    first, second = ({name for name in names_in(tmp_path / n) if "." in name} for n in "12")
    assert first
    assert second
    assert not first & second
    assert {f"gang.{kind}.bind-pods.{n}" for kind in ("refuse", "lose") for n in (1, 2)} <= first | second
    assert cli("merge", "1", "2").returncode == 0
    assert first | second <= set(names_in(tmp_path / "gpuconform-report"))


def test_a_mistyped_point_is_answered_with_the_real_ones(cli, tmp_path):
    done = cli("sweep", "--points=gang.refuse.bind-pod.1", "-n=1")
    assert (done.returncode, verdicts_in(tmp_path)) == (3, {"TXN-15": "not-run"})
    assert "gang.refuse.bind-pods.1" in done.stdout


def test_what_explore_finds_is_saved_short_and_fails_again_but_not_on_the_reference(cli, tmp_path):
    target = altered_target_file("reference", [counts_no_gpus], tmp_path)
    few_features = "--set=gang.features=refill"  # for a shorter drill, which is soon shrunk
    assert cli("explore", target, "--only=GANG-*", "--seconds=200", "-x", "-n=2", few_features).returncode == 1
    saved = min((tmp_path / "gpuconform-report/scenarios").iterdir(), key=lambda path: len(path.read_text()))
    assert 1 <= saved.read_text().count("        do.") <= 10
    (broken,) = re.findall(r'@requirement\("([A-Z]+-\d+)"', saved.read_text())
    assert verdicts_in(tmp_path)[broken] == "failed"
    for name, status in ((target, 1), ("reference", 0)):
        assert cli("run", name, "--scenarios", saved, "--only", broken).returncode == status
        results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
        own = [each["tries"][-1]["verdict"] for result in results for each in result["scenarios"] if each["file"]]
        assert own == ["failed" if status else "passed"]


def test_a_sleeper_passes_neither(cli, tmp_path):
    (tmp_path / "t.toml").write_text(SLEEPER)
    for command in (["explore", "--seconds=600"], ["sweep"]):
        assert cli(*command, "t.toml", "-n=1").returncode == 3
        assert set(verdicts_in(tmp_path).values()) == {"inconclusive", "unsupported"}


def test_ctrl_c_ends_explore_with_a_report_that_is_not_green(tmp_path):
    command = [sys.executable, "-m", "gpuconform", "explore", "--only=GANG-*", "--seconds=600", "-n=1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        assert any("scenarios so far" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        told = run.stdout.read()
    assert run.returncode == 3
    assert "Generated scenarios of gangs:" in told
    assert "Traceback" not in told
    assert json.loads((tmp_path / "gpuconform-report/report.json").read_text())["interrupted"]
