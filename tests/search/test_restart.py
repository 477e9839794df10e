"""A restart that changes something is held against a scheduler only if a fresh submission was left waiting too."""

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.search.jobs import Job, run_job
from mutants.altered import altered_target, altered_target_file
from mutants.searches import gives_up_a_gang_that_found_no_room, never_uses_a_node_again_that_it_saw_not_ready
from mutants.test_hidden import failed_in

OUTAGE = (do.node("n1", 2), do.pods("p"), do.check(), do.down("n1"), do.check(), do.pods("a"), do.check(), do.up("n1"))


def outcome(cluster, out, edit, deadline):
    target = altered_target("reference", [edit], roles={"scheduler"}, deadline=deadline, startup=120)
    with ScenarioRunner(Options(out=out), target, cluster, ["gangs"]) as runner:
        return run_job(runner, Job(Plan(planners()["gangs"], (*OUTAGE, do.restart())), "GANG-50", "steps", False))[-1]


def test_a_scheduler_whose_timeout_is_final_is_not_accused(cluster, tmp_path):
    tried = outcome(cluster, tmp_path, gives_up_a_gang_that_found_no_room, 60)
    assert (tried.verdict, tried.findings) == ("passed", [])


@pytest.mark.mutant
def test_what_a_hasty_job_suspects_is_run_again_and_found(cluster, tmp_path):
    tried = outcome(cluster, tmp_path, never_uses_a_node_again_that_it_saw_not_ready, 3)
    assert [each.requirement for each in tried.findings] == ["GANG-50"]


@pytest.mark.search
def test_explore_finds_a_node_that_is_never_used_again_with_that_rule_alone(cli, tmp_path):
    target = altered_target_file("reference", [never_uses_a_node_again_that_it_saw_not_ready], tmp_path)
    done = cli("explore", target, "--only=GANG-50", "--seconds=120")
    assert failed_in(tmp_path) == ["GANG-50"], done.stdout
