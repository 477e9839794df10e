"""Generating, cutting down and saving plans, with no cluster."""

import inspect
import itertools
import re

import pytest

from gpuconform.engine.plans import Plan, Step, do
from gpuconform.engine.registry import planners
from gpuconform.engine.targets import load_target
from gpuconform.search.coverage import Coverage
from gpuconform.search.generate import drafts, plans
from gpuconform.search.shrink import Shrinker
from gpuconform.search.sweep import fault_points


def some(target, area, seed=0, count=20):
    return list(itertools.islice(plans(load_target(target), planners()[area], seed), count))


def test_a_seed_repeats_its_plans():
    assert some("reference", "gangs", 1, 10) == some("reference", "gangs", 1, 10) != some("reference", "gangs", 2, 10)


@pytest.mark.parametrize("area", planners())
def test_each_step_is_a_call_that_its_class_takes_and_is_saved_as_that_call(area):
    for plan in some("reference-dra" if area == "dra" else "reference", area):
        for step in plan.steps:
            inspect.signature(getattr(planners()[area].steps, step.verb)).bind(None, *step.args, **step.keywords)
            assert eval(f"do.{step}") == Step.parse(str(step)) == step
        compile(plan.as_scenario("GANG-03", "it", "a story\nof two lines"), "saved", "exec")


def test_steering_covers_more_pairs_than_chance():
    def pairs(source, seed):
        return len(Coverage(itertools.islice(source(load_target("reference"), planners()["gangs"], seed), 20)).pairs)

    steered, plain = (sum(pairs(source, seed) for seed in range(4)) for source in (plans, drafts))
    assert steered > 1.1 * plain


def test_the_chart_shows_what_followed_what():
    gangs, steps = planners()["gangs"], (do.node("n", 1), do.pods("p", gated=1), do.check(), do.end("p", "fail"))
    covered, possible = Coverage([Plan(gangs, steps[:2])]), Coverage([Plan(gangs, steps * 2)])
    assert covered.share_of(possible) == "3 of 4 kinds of step, and 4 of 16 pairs of them"
    missing, _, _, _, *rows = covered.chart(possible)
    assert missing == "Never ran: end:fail."
    assert rows == [" 1 gated=     1 ..#", " 2 node       1 #.#", " 3 pods       1 #.."]


def test_shrinking_keeps_only_what_the_failure_needs():
    def fails(plan):
        return "kill" in str(plan) and any(each.verb == "gang" and each.args[1] >= 3 for each in plan.steps)

    steps = (do.node("n1", 6), do.pods("p", 2, on="n1"), do.check(), do.gang("g", 5, gpus=2), do.end("p"))
    shrinker = Shrinker(Plan(planners()["gangs"], (*steps, do.fault("kill"), do.cordon("n1"), do.top_up())))
    while plan := shrinker.candidate():
        shrinker.learn(plan, plan if fails(plan) else None)
    assert str(shrinker.failing[-1]) == 'gang("g", 3); fault("kill")'


def test_a_write_that_is_repeated_for_ever_is_swept_three_times():
    writes = [{"write": "update pods", "name": "a", "node": False, "watched": True}] * 50
    writes += [{"write": "bind pods", "name": "a", "node": True, "watched": True}]
    assert [str(each) for each in fault_points(writes, ["lose", "cordon"])] == [
        'fault("lose", at="update pods")',
        'fault("lose", at="update pods", nth=2)',
        'fault("lose", at="update pods", nth=3)',
        'fault("lose", at="bind pods")',
        'fault("cordon", at="bind pods")',
    ]


@pytest.mark.parametrize("name", ["gangs", "shares", "claims"])
def test_plans_about_restarts_often_have_a_node_that_goes_down_and_returns(name):
    made = list(itertools.islice(plans(load_target("reference"), planners()[name], 0, about_restarts=True), 40))
    assert {plan.steps[-1].verb for plan in made} == {"restart"}
    assert sum(bool(re.search(r'down\(("n\d")\).*up\(\1\)', str(plan), re.DOTALL)) for plan in made) >= 12


@pytest.mark.parametrize("seed", range(5))
def test_the_first_plans_have_each_ending_each_broad_fault_and_each_change_of_a_node(seed):
    kinds = Coverage(some("reference", "gangs", seed, 4)).kinds.keys()
    assert kinds >= {f"end:{how}" for how in ("delete", "force", "succeed", "fail")}
    assert kinds >= {f"fault:{kind}" for kind in ("storm", "kill", "lag", "break")}
    assert kinds >= {"cordon", "taint", "reopen", "down", "up", "remove", "rejoin", "resize", "again"}


def test_drills_keep_to_what_the_target_claims():
    target = load_target("reference", settings=["gang.features=refill"])
    drills = [Plan(planners()["gangs"]).of(each) for each in planners()["gangs"].drills(min, target)]
    kinds = Coverage(drills).kinds.keys()
    assert "end:fail" in kinds
    assert not kinds & {"cordon", "down", "resize", "on=", "priority="}
