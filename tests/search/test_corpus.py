"""The stored scenarios: what they need, and what a broken rule does to their own requirement."""

import inspect
import itertools

import pytest

from gpuconform.areas.common.corpus import read_corpus
from gpuconform.areas.common.pods import is_bound
from gpuconform.engine.registry import planners
from gpuconform.search.generate import drafts
from histories import GPU, Story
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
