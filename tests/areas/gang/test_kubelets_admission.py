"""The two invariants that stand for the kubelet's admission, on written histories."""

import pytest

from gpuconform_clusters.kinds import POD
from histories import GPU, Story


def asking(gpus):
    return {"containers": [{"name": "main", "resources": {"limits": {GPU: str(gpus)}}}]}


@pytest.mark.parametrize(("by_kit", "broken"), [(True, []), (False, ["GANG-07"])])
def test_a_pod_that_is_created_on_a_full_node_is_blamed_on_who_made_it(by_kit, broken):
    story = Story()
    story.node("n1", {GPU: 0})
    if by_kit:
        story.note("write", verb="create", kind="pods", namespace="ns", name="a")
    story.add(POD, POD.new("a", "ns", spec=asking(1) | {"nodeName": "n1"}))
    assert story.broken == broken


@pytest.mark.parametrize(("first", "then"), [(1, 2), (2, 1)], ids=["grown", "shrunk"])
def test_a_resized_pod_counts_with_its_smaller_size(first, then):
    story = Story()
    story.node("n1", {GPU: 2})
    story.change(story.bind(story.pod("a", {GPU: first}), "n1"), {"metadata": {"generation": 2}, "spec": asking(then)})
    story.bind(story.pod("b", {GPU: 1}), "n1")
    assert story.broken == []
    story.bind(story.pod("c", {GPU: 1}), "n1")
    assert story.broken == ["GANG-07"]


@pytest.mark.parametrize(
    ("effect", "is_settled", "broken"),
    [("NoExecute", True, ["GANG-31"]), ("NoExecute", False, []), ("NoSchedule", True, [])],
    ids=["known", "racing", "not-the-kubelets"],
)
def test_a_taint_counts_once_the_scheduler_has_to_know_of_it(effect, is_settled, broken):
    story = Story()
    story.change(story.node("n1", {GPU: 1}), {"spec": {"taints": [{"key": "a.io/x", "effect": effect}]}})
    if is_settled:
        story.settle()
    story.bind(story.pod("a", {GPU: 1}), "n1")
    assert story.broken == broken
