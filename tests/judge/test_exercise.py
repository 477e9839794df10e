"""What a written history has to show for a pass: a control, a turn, and a fault that was met."""

import pytest

from gpuconform import is_bound, is_gone
from gpuconform.judge.conditions import before, struck
from histories import GPU, Story


def story_of(*, own=False):
    """The scheduler has bound one pod, and another waits."""
    story = Story("GANG-02", own=own)
    story.node("n1", {GPU: 9})
    story.earlier, story.waiting = story.bind(story.pod("earlier", {GPU: 1}), "n1"), story.pod("waiting", {GPU: 1})
    return story


def control(story):
    story.bind(story.waiting, "n1")
    story.check("control", is_bound(story.waiting))


def delete(story, pod):
    story.note("write", verb="delete", kind="pods", name=pod["metadata"]["name"], uid=pod["metadata"]["uid"])
    story.remove(pod)
    return is_gone(pod)


def after_chatter(story, condition):
    story.change(story.waiting, {"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}})
    return condition


def probe(story):
    return is_bound(story.bind(story.pod("probe", {}, labels={"gpuconform.io/probe": "true"}), "n1"))


NO_CONTROLS = {
    "what a dead scheduler satisfies": lambda story: ~is_bound(story.waiting),
    "the same beside chatter": lambda story: after_chatter(story, ~is_bound(story.waiting)),
    "a bind from before the silence": lambda story: after_chatter(story, is_bound(story.earlier)),
    "the kit's own deletion": lambda story: delete(story, story.earlier),
    "the kit's own bind": lambda story: is_bound(story.bind(story.waiting, "n1", by_kit=True)),
    "a probe": probe,
}


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("mode", ["rest", "eventually", "control"])
@pytest.mark.parametrize("make", NO_CONTROLS.values(), ids=NO_CONTROLS)
def test_only_new_progress_is_a_control(make, mode, own):
    story = story_of(own=own)
    story.check("never", is_bound(story.waiting))
    story.check(mode, make(story))
    assert story.verdict == "inconclusive"
    assert "No control" in story.judge.outcome().message


@pytest.mark.parametrize("mode", ["rest", "eventually", "control", "given", "attempt"])
def test_any_check_that_waits_for_new_progress_is_a_control(mode):
    story = story_of()
    story.check("never", is_bound(story.waiting))
    story.bind(story.waiting, "n1")
    story.check(mode, is_bound(story.waiting))
    assert story.verdict == "passed"


def test_a_count_that_the_kit_lowers_and_the_scheduler_restores_is_a_control():
    story = story_of()
    story.check("never", is_bound(story.waiting))
    delete(story, story.earlier)
    story.bind(story.waiting, "n1")
    story.check("control", ~is_gone(story.earlier) | is_bound(story.waiting))
    assert story.verdict == "passed"


def test_a_check_that_a_dead_scheduler_meets_is_no_pass():
    story = Story("GANG-02", own=True)
    story.note("write", verb="create", kind="pods", namespace="ns", name="a")
    story.check("rest", ~is_bound(story.pod("a", {GPU: 1})))
    assert story.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("by", "own", "verdict"),
    [
        ("probes", False, "passed"),
        ("time", False, "passed"),
        ("nobody", False, "inconclusive"),
        ("nobody", True, "passed"),
    ],
)
def test_an_unserved_probe_needs_an_excuse(by, own, verdict):
    story = story_of(own=own)
    check = story.open("never", is_bound(story.waiting))
    story.settle(by)
    story.close(check)
    control(story)
    assert story.verdict == verdict


def test_a_users_scenario_with_no_control_is_told_of_its_unserved_probe():
    """It may have no `never` at all, as when `explore` has made it up."""
    story = story_of(own=True)
    story.settle("nobody")
    story.check("rest", ~is_bound(story.waiting))
    outcome = story.judge.outcome()
    assert (outcome.verdict, outcome.message[:41]) == ("inconclusive", "The implementation stopped serving probes")


def test_an_unserved_probe_does_not_hide_a_missed_deadline():
    story = story_of()
    story.settle("nobody")
    story.check("eventually", is_bound(story.waiting), deadline=20, waited=20)
    assert story.verdict == "failed"


@pytest.mark.parametrize(
    ("settles", "limit", "verdict"),
    [("probes", 9, "passed"), ("probes", 0.55, "inconclusive"), ("time", 9, "inconclusive"), ("", 9, "inconclusive")],
)
def test_a_grace_needs_a_turn_within_it(settles, limit, verdict):
    story = story_of()
    check = story.open("never", is_bound(story.waiting) & before(limit, "the grace"))
    if settles:
        story.settle(settles)
    story.close(check)
    control(story)
    assert story.verdict == verdict


@pytest.mark.parametrize(
    ("is_met", "own", "verdict", "is_told"),
    [(True, False, "passed", False), (False, False, "inconclusive", True), (False, True, "passed", True)],
)
def test_a_fault_has_to_be_met_and_accuses_nobody_if_not(is_met, own, verdict, is_told):
    story = story_of(own=own)
    if is_met:
        story.note("struck", fault=1, times=1)
    story.check("fault", struck(1, "refuse to bind"), deadline=20, waited=20)
    story.check("eventually", is_bound(story.bind(story.waiting, "n1")))
    assert (story.verdict, story.broken, "never met" in story.judge.outcome().message) == (verdict, [], is_told)
