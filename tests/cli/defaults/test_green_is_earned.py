"""With no option set, what is unsafe, crashes or never ran does not end with status 0."""

import json
import os
import re
import sys
from xml.etree import ElementTree

import pytest
import yaml

from cli.defaults.vendor import GANGS, PATIENT, TOY, report_in, verdicts_in, write_target
from gpuconform.config.options import Options
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from mutants import all_mutants
from mutants.altered import launcher


def share_target(folder, requirement=None, more=""):
    """The reference scheduler with that requirement's bug, and no feature claimed."""
    bug = next(each.replacements for each in all_mutants() if each.requirement == requirement) if requirement else []
    tables = f'[share]\ndialect = "volcano"\n{PATIENT}{more}'
    command = ["{python}", *launcher(bug), "scheduler"]
    return write_target(folder, more='scheduler-name = "gpuconform-reference"', tables=tables, command=command)


def test_whatever_can_overfill_or_swap_a_card_is_a_must(quick_cli):
    only = "SHARE-10,SHARE-17,SHARE-28,HAND-12,HAND-21,HAND-25,HAND-28,CAP-05"
    assert [each["level"] for each in json.loads(quick_cli("list", "--json", "--only", only).stdout)] == ["MUST"] * 8


@pytest.mark.parametrize("requirement", ["SHARE-10", "SHARE-18", "SHARE-28"])
def test_an_unsafe_scheduler_fails_with_no_feature_claimed(cli, tmp_path, requirement):
    done = cli("run", share_target(tmp_path, requirement), "--only", f"{requirement},SHARE-19,SHARE-29")
    verdicts, out = verdicts_in(tmp_path), tmp_path / "gpuconform-report"
    assert (done.returncode, verdicts[requirement]) == (1, "failed"), done.stdout
    assert (verdicts["SHARE-19"], verdicts["SHARE-29"]) == ("unsupported", "unsupported")  # recovery is a feature
    assert ElementTree.parse(out / "junit.xml").getroot().get("failures") != "0"
    assert re.search(r"failing: share \d/\d+", (out / "badge.svg").read_text())
    assert re.search(r"Not conformant\. .*Judged: share \d of \d+\.$", done.stdout)


def test_a_sweep_gives_every_target_failed_writes(cli, tmp_path):
    done = cli("sweep", share_target(tmp_path, "SHARE-28"), "--points=shares.conflict.update-pods.1", "-n=1")
    assert (done.returncode, verdicts_in(tmp_path).get("SHARE-02")) == (1, "failed"), done.stdout


def test_a_crash_fails_the_run_at_any_level_and_under_another_waiver(cli, tmp_path):
    waivers = '[expected-failures]\nGANG-02 = "binds one short"\n'
    done = cli("run", write_target(tmp_path, "exits-on-a-gang", process=waivers), "--only=GANG-02,GANG-09")
    assert (done.returncode, verdicts_in(tmp_path)) == (1, {"GANG-02": "failed", "GANG-09": "failed"}), done.stdout
    assert "It crashed." in done.stdout.splitlines()[-1]
    for result in report_in(tmp_path)["results"]:
        assert cli("check", tmp_path / "gpuconform-report" / result["history"]).returncode == 1


def test_a_scheduler_that_is_quick_only_with_probes_does_not_pass_for_it(cli, tmp_path):
    done = cli("run", write_target(tmp_path, "slow-gpu-cycle"), "--only=GANG-02")
    assert (done.returncode, verdicts_in(tmp_path)["GANG-02"]) == (1, "failed"), done.stdout


def test_a_crash_before_the_first_scenario_counts_although_it_never_comes_again(cli, tmp_path):
    done = cli("run", write_target(tmp_path, "exits-once"), "--only=GANG-01")
    assert (done.returncode, verdicts_in(tmp_path)) == (1, {"GANG-01": "failed"}), done.stdout


def test_what_a_cluster_can_never_stage_is_known_before_the_run():
    from gpuconform.engine.forecast import forecast

    told = "\n".join(forecast(catalogue(), load_target("reference"), Options(nvml="real"), 1))
    plugins = [f"HAND-{number}" for number in (22, 23, 24, 25, 26, 29, 31, 32, 33, 34, 35, 36, 38, 39, 40)]
    assert re.findall(r"[A-Z]+-\d+", told.partition("Waiting out")[0]) == plugins
    assert "never stage" not in " ".join(
        forecast(catalogue(), load_target("reference", "kind"), Options(cluster="kind"), 1)
    )
    assert "never stage" not in " ".join(forecast(catalogue(), load_target("reference"), Options(), 1))


def test_a_waiver_that_names_the_crash_covers_it(cli, tmp_path):
    waivers = '[expected-failures]\n"GANG-02:crash" = "no gangs yet"\n'
    done = cli("run", write_target(tmp_path, "exits-on-a-gang", process=waivers), "--only=GANG-02")
    assert (done.returncode, verdicts_in(tmp_path)) == (0, {"GANG-02": "expected-failure"}), done.stdout + done.stderr


LATE = """
import os, signal, pytest
from gpuconform import is_bound, requirement

@pytest.fixture
def dies_afterwards(world):
    yield
    [child] = world.implementation.children()
    os.kill(child.pid, signal.SIGSEGV)
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)

@requirement("ACME-01", summary="A pod is bound.", level="SHOULD")
def test_first(world, gangs, dies_afterwards):
    world.add_nodes(gpus=[1])
    world.eventually(is_bound(world.submit(world.pod("p"))))

@requirement("ACME-02", summary="So is the next.")
def test_second(world, gangs):
    world.add_nodes(gpus=[1])
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""


def test_a_crash_between_two_scenarios_is_not_hidden_by_the_restart(cli, tmp_path):
    (tmp_path / "test_late.py").write_text(LATE)
    done = cli("run", write_target(tmp_path), "--scenarios=test_late.py", "--only=ACME-*", "-n=1")
    assert (done.returncode, verdicts_in(tmp_path)) == (1, {"ACME-01": "failed", "ACME-02": "passed"}), done.stdout
    assert report_in(tmp_path)["results"][0]["repeat"].endswith("--only ACME-01 -n 1")


WITH_AND_WITHOUT_GPUS = """
from gpuconform import is_bound, requirement

@requirement("ACME-01", summary="A pod is bound to a GPU node.")
def test_first(world, gangs):
    world.add_nodes(gpus=[1], labels={"toy/fatal": ""})
    world.eventually(is_bound(world.submit(world.pod("p"))))

@requirement("ACME-02", summary="A pod is bound to a plain node.")
def test_second(world, gangs):
    world.nodes.add()
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""


@pytest.mark.parametrize("first", ["", 'world.restart("scheduler"); world.settle(); '], ids=["plain", "restarted"])
def test_a_crash_that_a_teardown_causes_belongs_to_its_scenario_however_late(cli, tmp_path, first):
    (tmp_path / "test_own.py").write_text(WITH_AND_WITHOUT_GPUS.replace("world.add_nodes", f"{first}world.add_nodes"))
    target = write_target(tmp_path, "exits-when-a-node-goes")
    done = cli("run", target, "--scenarios=test_own.py", "--only=ACME-*", "-n=1")
    assert verdicts_in(tmp_path) == {"ACME-01": "failed", "ACME-02": "passed"}, done.stdout


def test_a_restart_leaves_no_copy_behind_a_wrapper(cli, tmp_path):
    (tmp_path / "test_own.py").write_text(COUNTS_COPIES)
    command = ["sh", "-c", f"timeout 900 {sys.executable} {TOY}; true"]
    done = cli("run", write_target(tmp_path, command=command), "--scenarios=test_own.py", "--only=ACME-*", "-n=1")
    assert verdicts_in(tmp_path) == {"ACME-01": "passed"}, done.stdout


COUNTS_COPIES = """
import os, psutil
from gpuconform import is_bound, requirement

@requirement("ACME-01", summary="One copy runs.", needs=["restart"])
def test_copies(world, gangs):
    world.restart("scheduler")
    world.add_nodes(gpus=[1])
    world.eventually(is_bound(world.submit(world.pod("p"))))
    wrappers = [each for each in psutil.process_iter(["name", "cwd"]) if each.info["cwd"] == os.getcwd()]
    assert [each.info["name"] for each in wrappers].count("timeout") == 1
"""


def test_a_claimed_must_that_this_machine_cannot_stage_gives_status_3(cli, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/unshare").write_text("#!/bin/sh\necho 'unshare: Operation not permitted' >&2\nexit 1\n")
    (tmp_path / "bin/unshare").chmod(0o755)
    plugin = '[[process]]\nrole = "device-plugin"\ncommand = ["sleep", "600"]\n'
    target = write_target(tmp_path, tables=f'{GANGS}[share]\ndialect = "aliyun"\n{PATIENT}', process=plugin)
    env = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    done = cli("run", target, "--only=GANG-10,HAND-01", env=env)
    assert (done.returncode, verdicts_in(tmp_path)["HAND-01"]) == (3, "not-run"), done.stdout


def test_the_job_that_init_writes_allows_user_namespaces_before_the_run(quick_cli, tmp_path):
    quick_cli("init", "--dialect=share:hami")
    steps = yaml.safe_load((tmp_path / ".github/workflows/gpuconform.yml").read_text())["jobs"]["conformance"]["steps"]
    commands = "\n".join(step.get("run", "") for step in steps)
    assert "apparmor_restrict_unprivileged_userns=0" in commands.partition("gpuconform run")[0]


def test_the_graces_that_a_target_declares_are_announced_and_waited_out(cli, tmp_path):
    """The controller is quicker than it says, which NODE-03 allows. So only the permission to wait is needed here."""
    command = json.dumps(["{python}", "-m", "gpuconform_reference", "claims", "--lost-grace=1"])
    text = (
        f'name = "x"\n[claims]\ndialect = "cozystack"\n{PATIENT}[[process]]\nrole = "controller"\ncommand = {command}'
    )
    (tmp_path / "t.toml").write_text(text)
    assert load_target(str(tmp_path / "t.toml")).timing.lost_capacity_grace == 300
    done = cli("run", "t.toml", "--only=NODE-03")
    assert (done.returncode, verdicts_in(tmp_path)) == (0, {"NODE-03": "passed"}), done.stdout
    assert "takes 300 s: NODE-03 300 s." in done.stdout.partition("[1/")[0]


@pytest.mark.parametrize("command", ["run", "sweep", "explore"])
def test_with_no_target_named_the_projects_own_file_is_used(quick_cli, tmp_path, command):
    (tmp_path / "gpuconform.toml").write_text('name = "acme"\n[gang]\ndialect = "volcano"\nfeatures = ["oops"]')
    done = quick_cli(command, "--only=GANG-01,TXN-15")
    assert (done.returncode, "gpuconform.toml: gang.features" in done.stderr) == (2, True)
