"""In a scenario of steps, a probe that starves behind a waiting gang is a failure, and no doubt about the kit."""

from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.search.jobs import Job, run_job
from mutants.altered import altered_target
from mutants.searches import tries_nothing_else_while_a_gang_waits


def test_it_fails_the_rule_about_blocking(cluster, tmp_path):
    edits, steps = [tries_nothing_else_while_a_gang_waits], (do.node("n1", 2), do.check(), do.gang("g", 3), do.check())
    target = altered_target("reference", edits, roles={"scheduler"}, deadline=3, startup=60, stall=60)
    with ScenarioRunner(Options(out=tmp_path), target, cluster, ["gangs"]) as runner:
        tried = run_job(runner, Job(Plan(planners()["gangs"], steps), "GANG-09", "steps", False))[-1]
    assert (tried.verdict, [each.requirement for each in tried.findings]) == ("failed", ["GANG-09"])
