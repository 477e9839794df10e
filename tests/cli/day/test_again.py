"""`--repeat` and `--failed`."""

from cli.defaults.vendor import report_in, verdicts_in, write_target

SOMETIMES = """
import pathlib
from gpuconform import is_bound, requirement

@requirement("ACME-01", summary="It fails at the second time.")
def test_sometimes(world, gangs):
    with pathlib.Path("runs").open("a") as runs:
        runs.write("x")
    world.add_nodes(gpus=[1])
    world.eventually(is_bound(world.submit(world.pod("p"))))
    assert pathlib.Path("runs").read_text() != "xx"
"""


def test_one_failure_in_three_fails_and_only_that_is_run_again(cli, tmp_path):
    (tmp_path / "test_own.py").write_text(SOMETIMES)
    target = write_target(tmp_path)
    done = cli("run", target, "--scenarios=test_own.py", "--only=ACME-01,GANG-01", "--repeat=3", "-n=1")
    assert (done.returncode, verdicts_in(tmp_path)) == (1, {"GANG-01": "passed", "ACME-01": "failed"}), done.stdout
    assert "ACME-01 failed 1 of 3." in done.stdout
    assert "GANG-01 passed 3 of 3." in done.stdout
    failure = report_in(tmp_path)["results"][1]
    assert failure["rounds"] == {"passed": 2, "failed": 1}
    assert failure["history"].endswith(".run2.jsonl")
    assert len({each["tries"][0]["history"] for each in failure["scenarios"]}) == 3

    assert "is about 'toy'" in cli("run", "reference", "--failed").stderr
    done = cli("run", target, "--failed")
    assert (done.returncode, verdicts_in(tmp_path)) == (0, {"ACME-01": "passed"}), done.stdout
    done = cli("run", target, "--failed")
    assert (done.returncode, "nothing ran" in done.stderr, verdicts_in(tmp_path)) == (3, True, {"ACME-01": "passed"})


def test_failed_needs_a_report(quick_cli):
    done = quick_cli("run", "reference", "--failed")
    assert (done.returncode, "there is no report in" in done.stderr) == (2, True)
