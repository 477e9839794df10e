"""A plan with faults, on a real cluster: what the implementation meets, and what is restarted after it."""

import psutil

from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.search.jobs import Job, run_job
from gpuconform_fixtures.history import read_history
from mutants.altered import altered_target


def pids(command):
    running = (each for each in psutil.Process().children(recursive=True) if each.status() != psutil.STATUS_ZOMBIE)
    return {each.pid for each in running if command in each.cmdline()}


def test_a_storm_fails_a_write_in_three_ways_and_only_its_role_is_restarted_afterwards(cluster, tmp_path):
    target = altered_target("reference", [], roles={"scheduler", "controller"})
    with ScenarioRunner(Options(out=tmp_path), target, cluster, ["gangs"]) as runner:

        def play(name, *steps):
            return run_job(runner, Job(Plan(planners()["gangs"], (do.node("n1", 1), *steps)), "GANG-03", name, True))

        (tried,) = play("storm", do.fault("storm"), do.pods("p"))
        before = pids("scheduler"), pids("claims")
        play("next", do.pods("p"))
        after = pids("scheduler"), pids("claims")
    binds = [each for each in read_history(tmp_path / tried.history) if each.get("subresource") == "binding"]
    answers = [each.get("fault") for each in binds if each["name"] == "p-0"]
    assert (tried.verdict, answers[:3]) == ("passed", ["answered 500", "answered 409", "landed but got no answer"])
    assert all(before)
    assert (after[0] == before[0], after[1] == before[1]) == (False, True)
