"""What the model of steps asks for, and what it leaves alone, in written histories."""

import pytest

from gpuconform.areas.gang.conditions import GANG_LABEL
from gpuconform.areas.gang.gang import GATED
from gpuconform.areas.gang.progress import owed
from gpuconform.areas.gang.restart import still_waits
from gpuconform.areas.gang.work import REFUSED_LABEL, WORK_LABEL
from gpuconform_fixtures.objects import uid_of
from histories import GPU, Story

REFUSED = {"metadata": {"labels": {REFUSED_LABEL: "true"}}}


def story_with(gpus):
    story = Story()
    story.node("n1", {GPU: gpus})
    return story


def work(story, name, size=1, *, gpus=1, first=None, **facts):
    """A gang, or one single pod. Its first pod gets the patch `first`."""
    story.note("work", **{"name": name, "quorum": size, "priority": 10, "preempts": True, "alone": size == 1, **facts})
    pods = []
    for n in range(size):
        pods.append(story.pod(f"{name}-{n}", {GPU: gpus}, labels={GANG_LABEL: "same", WORK_LABEL: name}))
        if first and not n:
            story.change(pods[0], first)
    return pods


def rules_owed(story):
    return [(rule, each.name) for rule, each, _ in owed(story.view)]


def test_a_gang_with_a_gated_member_is_owed_nothing_until_the_gate_is_lifted():
    story = story_with(2)
    gated, _ = work(story, "g", 2, first=GATED)
    assert rules_owed(story) == []
    story.change(gated, {"spec": {"schedulingGates": None}})
    assert rules_owed(story) == [("GANG-03", "g")]


def test_no_other_member_may_be_bound_meanwhile():
    story = story_with(2)
    story.bind(work(story, "g", 2, first=GATED)[1], "n1")
    assert story.broken == ["GANG-33"]


@pytest.mark.parametrize(("size", "priority", "is_owed"), [(1, 10, True), (1, 70, False), (2, 10, False)])
def test_room_may_be_kept_only_for_a_refused_gang_or_more_urgent_pod(size, priority, is_owed):
    story = story_with(2)
    work(story, "a", size, first=REFUSED, priority=priority)
    work(story, "b", refusal_rule="RULE")
    assert rules_owed(story) == [("RULE", "b")] * is_owed


@pytest.mark.parametrize("stuck", [False, True])
def test_a_pod_that_never_starts_need_not_be_a_victim_and_may_be_removed(stuck):
    story = story_with(1)
    story.bind(low := work(story, "low", stuck=stuck)[0], "n1")
    (high,) = work(story, "high", priority=70)
    assert rules_owed(story) == [("TXN-03", "high")] * (not stuck)
    story.note("write", verb="delete", kind="pods", name="high-0", uid=uid_of(high))
    story.remove(high)
    for _ in range(2):
        story.note("rest")
    story.remove(low)
    assert story.broken == ["GANG-10"] * (not stuck)


@pytest.mark.parametrize(("gpus", "rule"), [(1, "TXN-03"), (2, "GANG-09")])
def test_a_gang_that_does_not_fit_is_blamed_only_for_what_has_room_with_no_eviction(gpus, rule):
    story = story_with(gpus)
    story.bind(work(story, "low")[0], "n1")
    work(story, "large", 4)
    work(story, "high", priority=70)
    assert rules_owed(story) == [(rule, "high")]


def test_a_node_that_is_not_ready_has_no_room_for_a_pod_with_the_usual_tolerations():
    story, taint = Story(), {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    story.change(story.node("n1", {GPU: 1}), {"spec": {"taints": [taint]}})
    work(story, "a", first={"spec": {"tolerations": [{**taint, "effect": "NoExecute", "operator": "Exists"}]}})
    story.settle()
    assert rules_owed(story) == []


def test_an_eviction_in_vain_names_every_pod_that_it_may_have_been_for():
    story = story_with(1)
    story.bind(low := work(story, "low")[0], "n1")
    for name in ("first", "second"):
        work(story, name, gpus=2, priority=70)
    story.change(low, {"metadata": {"deletionTimestamp": "now"}})
    (finding,) = story.judge.findings
    assert finding.requirement == "TXN-04"
    assert all(f"{name} would not fit" in finding.message for name in ("first", "second"))


@pytest.mark.parametrize("is_fragile", [False, True])
def test_room_that_a_broken_gang_leaves_after_a_restart_may_be_used(is_fragile):
    story = story_with(1)
    story.bind(old := story.pod("old", {GPU: 1}), "n1")
    new = story.pod("new", {GPU: 1})
    story.remove(old)
    story.bind(new, "n1")
    assert still_waits([uid_of(new)], [uid_of(old)] * is_fragile)(story.view).holds == is_fragile


@pytest.mark.parametrize(("target", "is_owed"), [("reference", True), ("kueue", False)])
def test_quota_behind_a_gate_may_be_kept_for_the_replacement_of_a_member(target, is_owed, tmp_path):
    (tmp_path / "t.toml").write_text('name = "x"\n[gang]\ndialect = "kueue"')
    story = Story(target=str(tmp_path / "t.toml") if target == "kueue" else target)
    story.node("n1", {GPU: 2})
    members = [story.bind(pod, "n1") for pod in work(story, "g", 2)]
    story.change(members[0], {"status": {"phase": "Failed"}})
    work(story, "p")
    assert rules_owed(story) == [("GANG-03", "p")] * is_owed
    for pod in members:
        story.remove(pod)
    assert rules_owed(story) == [("GANG-03", "p")]


@pytest.mark.parametrize(("size", "broken"), [(1, ["GANG-10"]), (2, [])])
def test_a_single_pod_may_be_moved_for_another_that_the_same_step_made(size, broken):
    story = story_with(1)
    bound = work(story, "p", size, alone=True, quorum=1)[0]
    story.bind(bound, "n1")
    story.remove(bound)
    assert story.broken == broken
