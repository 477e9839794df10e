"""The stored scenarios: what they need, and what a broken rule does to their own requirement."""

import dataclasses
import inspect
import itertools

import pytest

from gpuconform.areas.common.corpus import Stored, read_corpus
from gpuconform.areas.common.pods import is_bound
from gpuconform.config.options import Options
from gpuconform.engine.plans import Plan, do
from gpuconform.engine.registry import planners, requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.search.generate import drafts
from histories import GPU, Story
from mutants.altered import altered_target
from mutants.hidden import rounds_a_request_up_to_a_power_of_two
from search import corpus


@pytest.mark.parametrize("name", corpus.COUNTS)
def test_each_case_names_the_features_that_it_uses_and_has_only_real_steps(name):
    planner = planners()[name]
    stored = read_corpus(planner, corpus.path_of(planner))
    assert len(stored) == corpus.COUNTS[name][-1][1]
    for each in stored.values():
        assert each.features == corpus.features_of(each.plan)
        assert each.plan.of(each.plan.steps) == each.plan
        for step in each.plan.steps:
            inspect.signature(getattr(planner.steps, step.verb)).bind(None, *step.args, **step.keywords)


@pytest.mark.parametrize(
    ("name", "tables"), [(name, each) for name in corpus.COUNTS for each, _ in corpus.COUNTS[name]]
)
def test_a_planner_uses_only_what_the_target_claims(name, tables, tmp_path):
    target = corpus.target_of(tables, tmp_path)
    plans = itertools.islice(drafts(target, planners()[name], 0), 300)
    used = {feature for plan in plans for feature in corpus.features_of(plan)}
    assert [each for each in used if not target.tables.claims(*each.split("."))] == []


def story(*exempt):
    story = Story("GANG-51")
    story.note("umbrella", exempt=exempt)
    story.node("n1", {GPU: 1})
    return story


@pytest.mark.parametrize(("exempt", "broken"), [((), ["GANG-07", "GANG-51"]), (("GANG-07",), ["GANG-07"])])
def test_a_broken_invariant_fails_both_unless_it_is_exempt(exempt, broken):
    told = story(*exempt)
    told.bind(told.pod("a", {GPU: 2}), "n1")
    assert told.broken == broken


def test_a_miss_fails_both_and_a_disturbance_takes_both_back():
    told = story()
    told.close(told.open("eventually", is_bound(told.pod("a", {GPU: 1})), requirement="GANG-03"), deadline=20)
    assert (told.verdict, told.broken) == ("failed", ["GANG-03", "GANG-51"])
    told.note("disturbance", message="etcd has exited")
    assert (told.verdict, told.broken) == ("inconclusive", [])


def test_a_waived_miss_fails_only_its_own_rule_and_ends_nothing():
    told = story("GANG-03")
    told.close(told.open("waived", is_bound(told.pod("a", {GPU: 1})), requirement="GANG-03"), deadline=20)
    assert (told.broken, told.judge.is_decided) == (["GANG-03"], False)


def test_a_waiver_does_not_hide_a_miss_that_only_a_stored_scenario_shows(cluster, tmp_path):
    """Or the run would be called conformant, and the waiver stale."""
    gangs = planners()["gangs"]
    target = altered_target(
        "reference", [rounds_a_request_up_to_a_power_of_two], roles={"scheduler"}, deadline=3, startup=20
    )
    target = dataclasses.replace(target, file=target.file.model_copy(update={"expected_failures": {"GANG-03": "why"}}))
    steps = do.node("n1", 3), do.pods("a", gpus=3), do.check(), do.end("a"), do.pods("b", gpus=2)
    scenario = Scenario(requirements()["GANG-51"], lambda world: Stored(Plan(gangs, steps), []).run(world))
    with ScenarioRunner(Options(out=tmp_path), target, cluster, ["gangs"]) as runner:
        [tried] = runner.run(scenario)
    assert (tried.verdict, [each.requirement for each in tried.findings]) == ("passed", ["GANG-03"])
    assert 'pods(\\"b\\"' in (tmp_path / tried.history).read_text()
