"""A failure says what should have happened and what did, and shows the writes that decided it."""

import pytest

from gpuconform.areas.common.pods import is_bound, is_evicted
from gpuconform.areas.gang import conditions as gangs
from gpuconform.engine.registry import installed_areas
from gpuconform.judge.conditions import before
from gpuconform.judge.deciding import writes_before
from gpuconform_clusters.kinds import POD, PRIORITY_CLASS
from histories import GPU, Story

POD_A = {"metadata": {"name": "a", "uid": "1"}}


class Recorded(Story):
    def __init__(self):
        self.entries = []
        super().__init__()

    def note(self, type_, /, **data):
        seq = super().note(type_, **data)
        self.entries.append(self.view.entry)
        return seq

    @property
    def finding(self):
        return self.judge.findings[0]

    @property
    def writes(self):
        return [
            line.partition(" s  ")[2] or line.strip()
            for line in writes_before(self.finding, self.entries, installed_areas())
        ]


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (~gangs.has_bound("ns", "g", 1), "none of the pods of g is bound"),
        (~gangs.has_bound("ns", "g", 3), "fewer than 3 of the pods of g are bound"),
        (~~is_bound(POD_A), "pod a is bound"),
        (~(is_bound(POD_A) | is_evicted(POD_A)), "pod a is not bound and pod a is not evicted"),
        (~(is_evicted(POD_A) & before(5, "the grace")), "pod a is not evicted until the grace has run out"),
    ],
)
def test_an_opposite_is_a_plain_clause(condition, text):
    assert condition.text == text


def test_a_violation_and_a_miss_are_one_sentence_each():
    story = Recorded()
    story.node("n1", {GPU: 1})
    pod = story.pod("a", {GPU: 1})
    story.close(story.open("eventually", is_bound(pod)), deadline=20)
    story.open("never", is_bound(pod))
    story.bind(pod, "n1")
    assert [each.message for each in story.judge.findings] == [
        "Expected within 20 s of the last progress that pod a is bound, but pod a is not bound.",
        "Expected that pod a is not bound, but pod a was bound to n1.",
    ]


def test_binds_and_nodes_are_shown_however_many_annotations_follow():
    story = Recorded()
    story.node("n1", {GPU: 2})
    pods = [story.pod(f"p{n}", {GPU: 1}) for n in range(3)]
    for pod in pods[:2]:
        story.bind(pod, "n1")
    for n in range(50):
        story.change(pods[2], {"metadata": {"annotations": {"step": str(n)}}})
    story.close(story.open("eventually", is_bound(pods[2])), deadline=20)
    assert story.writes == [
        "(47 other entries are only in the history)",
        f"Node n1 created with allocatable {GPU}=2",
        f"Pod p0, p1 created with {GPU}=1",
        f"Pod p2 created with {GPU}=1",
        "Pod p0, p1 bound to n1",
        *(f"Pod p2 step={n}" for n in (47, 48, 49)),
    ]


def test_a_gang_that_seems_complete_is_told_with_the_member_that_does_not_count():
    story, member = Recorded(), {"metadata": {"labels": {gangs.GANG_LABEL: "g"}}}
    story.node("n1", {GPU: 2})
    story.change(story.pod("a", {GPU: 1}), member | {"spec": {"schedulingGates": [{"name": "mine"}]}})
    story.bind(story.change(story.pod("b", {GPU: 1}), member), "n1")
    assert gangs.has_admitted_member("ns", "g", 2)(story.view).text.endswith("2 member(s) exist, 1 of them gated")


def test_pods_that_only_wait_do_not_hide_the_one_that_holds_the_room():
    story = Recorded()
    story.node("n1", {GPU: 1})
    story.bind(story.pod("holder", {GPU: 1}), "n1")
    pods = [story.pod(f"p{n}", {GPU: n}) for n in range(1, 20)]
    story.close(story.open("eventually", is_bound(pods[0])), deadline=20)
    assert "Pod holder bound to n1" in story.writes


def test_namesakes_containers_and_large_amounts_can_be_told_apart():
    story = Recorded()
    story.node("n1", {GPU: 1})
    story.pod("twin", {GPU: 1})
    sidecar, app = ({"name": "c", "resources": {"limits": {GPU: str(n)}}} for n in (2**32, 1))
    spec = {"initContainers": [sidecar | {"restartPolicy": "Always"}], "containers": [app]}
    story.bind(story.add(POD, POD.new("twin", "other", spec=spec)), "n1")
    assert f"ask for 4294967297 {GPU} of the 1 that" in story.finding.message
    assert story.writes[1:3] == [
        f"Pod ns/twin created with {GPU}=1",
        f"Pod other/twin created with {GPU}=4294967297 (containers: sidecar {GPU}=4294967296; app {GPU}=1)",
    ]


def writes_up_to_the_bind_of_a_rival(story):
    rival = story.pod("rival", {GPU: 1})
    story.open("never", is_bound(rival))
    story.bind(rival, "n1")
    return story.writes


@pytest.mark.parametrize(
    ("patch", "line"),
    [
        ({"status": {"phase": "Unknown"}}, "Pod holder phase=Unknown"),
        ({"spec": {"overhead": {"cpu": "1500m"}}}, "Pod holder cpu=1.5"),
    ],
)
def test_a_change_to_what_a_holder_takes_is_shown(patch, line):
    story = Recorded()
    story.node("n1", {GPU: 2})
    story.change(story.bind(story.pod("holder", {GPU: 1}), "n1"), patch)
    assert line in writes_up_to_the_bind_of_a_rival(story)


def test_cpu_is_shown_where_a_node_is_overcommitted_in_it():
    story = Recorded()
    story.node("n1", {GPU: 2, "cpu": 14})
    story.pod("usual", {GPU: 1, "cpu": "10m"})
    story.bind(story.pod("large", {GPU: 1, "cpu": 16}), "n1")
    assert story.writes[:3] == [
        f"Node n1 created with allocatable {GPU}=2, allocatable cpu=14",
        f"Pod usual created with {GPU}=1",
        f"Pod large created with {GPU}=1, cpu=16",
    ]


def test_a_label_that_comes_and_goes_is_shown_and_a_long_value_is_marked_as_cut():
    story = Recorded()
    story.node("n1", {GPU: 1})
    pod = story.change(story.pod("a", {GPU: 1}), {"metadata": {"labels": {"group": "g"}}})
    pod = story.change(pod, {"metadata": {"labels": {"group": None}, "annotations": {"why": "x" * 99}}})
    story.close(story.open("eventually", is_bound(pod)), deadline=20)
    assert story.writes[-2:] == ["Pod a label group=g", f"Pod a label group=(removed), why={'x' * 79}…"]


def test_an_object_with_no_namespace_is_shown_however_many_pods_follow():
    story = Recorded()
    story.node("n1", {GPU: 1})
    story.add(PRIORITY_CLASS, PRIORITY_CLASS.new("high", value=1))
    pods = [story.pod(f"p{n}", {GPU: n}) for n in range(1, 20)]
    story.close(story.open("eventually", is_bound(pods[0])), deadline=20)
    assert "PriorityClass high created" in story.writes
