"""What a plugin is blamed for in a scenario of steps. It owes no answer while the kit keeps its reads back."""

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.search.jobs import Job, run_job
from mutants.altered import altered_target
from mutants.handshakes import lists_a_device_for_each_mib
from mutants.others import never_answers

BETWEEN_TWO_CALLS = (do.fault("break", at="update pods"), do.pod("p", 1, 3))
BEFORE_THE_CALL = (do.fault("break"), do.pod("p", 1))
BEFORE_A_STRAY = (do.fault("break"), do.stray("p", 1))


def outcome(cluster, out, steps, edits=(), deadline=12, base="reference", mib=16384):
    steps = (do.node("n", 1, mib=mib), *steps)
    target = altered_target(base, edits, roles={"device-plugin"}, deadline=deadline, startup=120, stall=120)
    with ScenarioRunner(Options(out=out), target, cluster, ["plugin"]) as runner:
        return run_job(runner, Job(Plan(planners()["plugin"], steps), "HAND-03", "steps", proxy=True))[-1]


@pytest.mark.parametrize("steps", [BETWEEN_TWO_CALLS, BEFORE_THE_CALL, BEFORE_A_STRAY])
def test_a_plugin_that_waits_for_its_list_is_not_accused(cluster, tmp_path, steps):
    tried = outcome(cluster, tmp_path, steps)
    assert (tried.verdict, tried.findings) == ("passed", [])


def test_a_plugin_that_stays_silent_afterwards_is(cluster, tmp_path):
    tried = outcome(cluster, tmp_path, BEFORE_THE_CALL, [never_answers], deadline=3)
    assert [(each.requirement, each.kind) for each in tried.findings] == [("HAND-27", "deadline")]


def test_a_list_that_is_too_large_is_blamed_on_its_size(cluster, tmp_path):
    tried = outcome(cluster, tmp_path, (), [lists_a_device_for_each_mib], base="reference-hami", mib=81559)
    assert [each.requirement for each in tried.findings] == ["HAND-24"]
