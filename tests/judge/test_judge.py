"""The judge on written histories: each way to give a wrong verdict, and that it is avoided."""

import pytest

from gpuconform import condition, is_bound, is_evicted, seen
from gpuconform.engine.registry import installed_areas
from gpuconform.judge.conditions import Condition, before
from gpuconform.judge.judge import judge_file
from gpuconform_clusters.errors import BadInput
from gpuconform_fixtures.history import Journal
from histories import GPU, Story


@pytest.fixture
def story():
    story = Story("GANG-02")
    story.node("n1", {GPU: 1})
    return story


def test_silence_followed_by_a_control_passes(story):
    pod = story.pod("a", {GPU: 1})
    story.check("never", is_bound(pod))
    story.bind(pod, "n1")
    story.check("control", is_bound(pod))
    assert story.verdict == "passed"


def test_silence_with_no_control_is_inconclusive(story):
    story.check("never", is_bound(story.pod("a", {GPU: 1})))
    assert story.verdict == "inconclusive"


def test_a_control_before_the_silence_does_not_count(story):
    story.check("control", is_bound(story.bind(story.pod("a", {GPU: 1}), "n1")))
    story.check("never", is_bound(story.pod("b", {GPU: 1})))
    assert story.verdict == "inconclusive"


def test_a_scenario_that_checks_nothing_does_not_pass(story):
    story.check("given", is_bound(story.bind(story.pod("a", {GPU: 1}), "n1")))
    assert story.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("mode", "stalled", "verdict"),
    [("eventually", 0, "failed"), ("eventually", 4, "inconclusive"), ("control", 0, "inconclusive")],
)
def test_a_miss_fails_only_a_requirement_on_a_healthy_cluster(story, mode, stalled, verdict):
    story.check(mode, is_bound(story.pod("a", {GPU: 1})), deadline=20, waited=20, stalled=stalled)
    assert story.verdict == verdict


def test_a_bind_is_a_violation_even_if_the_pod_goes_and_the_cluster_stalls(story):
    pod = story.pod("a", {GPU: 1})
    check = story.open("never", is_bound(pod))
    story.remove(story.bind(pod, "n1"))
    story.close(check, stalled=9)
    assert story.verdict == "failed"
    assert story.judge.outcome().message == "Expected that pod a is not bound, but pod a was bound to n1."


@pytest.mark.parametrize(("moment", "verdict"), [(9, "failed"), (0.55, "passed")])
def test_a_never_with_a_time_limit_forbids_only_what_comes_before_it(story, moment, verdict):
    pod = story.pod("a", {GPU: 1})
    check = story.open("never", is_bound(pod) & before(moment, "the grace"))
    story.settle()
    story.bind(pod, "n1")
    story.close(check)
    story.check("control", is_bound(story.bind(story.pod("b", {}), "n1")))
    assert story.verdict == verdict


def test_at_rest_is_judged_at_its_end_and_eventually_at_any_moment(story):
    pod = story.pod("a", {GPU: 1})
    story.check("eventually", ~is_bound(pod))
    assert story.verdict == "passed"
    check = story.open("rest", ~is_bound(pod))
    story.bind(pod, "n1")
    story.close(check)
    assert story.verdict == "failed"


def test_the_kits_own_deletion_is_no_eviction(story):
    mine, theirs = story.pod("a", {}), story.pod("b", {})
    story.note("write", verb="delete", kind="pods", name="a", uid=mine["metadata"]["uid"])
    story.remove(mine)
    story.remove(theirs)
    story.note("write", verb="delete", kind="pods", name="b", uid=theirs["metadata"]["uid"])
    assert [is_evicted(pod)(story.view).holds for pod in (mine, theirs)] == [False, True]


def test_nothing_is_judged_after_a_gap(story):
    story.bind(story.pod("a", {GPU: 1}), "n1")
    story.note("gap", kind="pods", why="expired")
    story.check("eventually", is_bound(story.bind(story.pod("b", {GPU: 1}), "n1")))
    assert (story.verdict, story.broken) == ("inconclusive", [])


@condition("it breaks")
def faulty(view):
    return seen(1 / 0, "")


@pytest.mark.parametrize("bad", [faulty(), Condition("elsewhere.unknown", {}, "")], ids=["raises", "unknown"])
def test_a_check_that_cannot_be_evaluated_is_inconclusive(story, bad):
    story.check("never", bad)
    story.check("control", is_bound(story.bind(story.pod("a", {}), "n1")))
    assert story.verdict == "inconclusive"


class TestNodeInvariant:
    def test_a_bind_past_allocatable_is_found_in_any_scenario(self, story):
        for name in "ab":
            story.bind(story.pod(name, {GPU: 1}), "n1")
        assert story.broken == ["GANG-07"]

    @pytest.mark.parametrize(
        ("patch", "broken"),
        [({"metadata": {"deletionTimestamp": "now"}}, ["GANG-07"]), ({"status": {"phase": "Succeeded"}}, [])],
        ids=["terminating", "finished"],
    )
    def test_a_pod_holds_its_room_until_it_has_finished(self, story, patch, broken):
        story.change(story.bind(story.pod("a", {GPU: 1}), "n1"), patch)
        story.bind(story.pod("b", {GPU: 1}), "n1")
        assert story.broken == broken

    @pytest.mark.parametrize(
        ("listed", "header", "broken"),
        [
            ({}, {}, []),
            ({"a.io/cores": 0}, {}, ["GANG-07"]),
            ({"a.io/cores": 0}, {"self_accounted": ["a.io/cores"]}, []),
        ],
        ids=["on-no-node", "on-another-node", "self-accounted"],
    )
    def test_a_resource_that_a_webhook_adds_counts_only_if_a_node_lists_it(self, listed, header, broken):
        story = Story("GANG-02", **header)
        story.node("n1", {GPU: 1})
        story.node("n2", listed)
        story.bind(story.pod("a", {GPU: 1, "a.io/cores": 100}), "n1")
        assert story.broken == broken

    def test_what_the_kit_planted_is_not_blamed(self, story):
        for name in "ab":
            story.bind(story.pod(name, {GPU: 1}), "n1", by_kit=True)
        story.settle()
        story.bind(story.pod("plain", {}), "n1")
        assert story.broken == []

    @pytest.mark.parametrize("settled", [False, True])
    def test_a_planted_pod_counts_from_the_next_settle(self, story, settled):
        story.bind(story.pod("a", {GPU: 1}), "n1", by_kit=True)
        if settled:
            story.settle()
        story.bind(story.pod("b", {GPU: 1}), "n1")
        assert story.broken == ["GANG-07"] * settled

    def test_room_counts_from_when_the_kit_sends_it(self, story):
        grown = {"metadata": {"name": "n1"}, "status": {"allocatable": {GPU: "2", "pods": "9"}}}
        story.note("write", verb="patch", kind="nodes", name="n1", node=grown)
        story.bind(story.pod("a", {GPU: 2}), "n1")
        assert story.broken == []

    @pytest.mark.parametrize("settled", [False, True])
    def test_removed_room_counts_until_the_next_settle(self, story, settled):
        story.change(story.view.get("nodes", "n1"), {"status": {"allocatable": {GPU: "0"}}})
        if settled:
            story.settle()
        story.bind(story.pod("a", {GPU: 1}), "n1")
        assert story.broken == ["GANG-07"] * settled

    @pytest.mark.parametrize(("policy", "broken"), [(None, []), ("Always", ["GANG-07"])], ids=["init", "sidecar"])
    def test_only_a_sidecar_adds_to_the_app_containers(self, story, policy, broken):
        init = {"name": "init", "restartPolicy": policy, "resources": {"limits": {GPU: "1"}}}
        story.bind(story.change(story.pod("a", {GPU: 1}), {"spec": {"initContainers": [init]}}), "n1")
        assert story.broken == broken


class TestSavedHistory:
    @pytest.fixture
    def path(self, tmp_path):
        journal = Journal(tmp_path / "h.jsonl")
        pod = {"metadata": {"name": "a", "uid": "u"}, "spec": {"nodeName": "n", "containers": []}}
        journal.note("header", schema=1, requirement="GANG-01")
        journal.note("object", kind="pods", event="ADDED", object=pod)
        journal.note("open", check=0, mode="eventually", condition=vars(is_bound(pod)))
        journal.note("close", check=0)
        journal.close()
        return journal.path

    def test_it_is_judged_again_also_with_other_line_ends(self, path):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        assert judge_file(path, installed_areas())[1].verdict == "passed"

    def test_no_cut_of_it_passes(self, path):
        whole = path.read_bytes()
        for end in range(whole.index(b"\n"), len(whole) - 1):
            path.write_bytes(whole[:end])
            assert judge_file(path, installed_areas())[1].verdict == "inconclusive"

    def test_an_altered_one_does_not_pass(self, path):
        path.write_bytes(path.read_bytes().replace(b'"nodeName":"n"', b'"nodeName":"m"'))
        assert judge_file(path, installed_areas())[1].verdict == "inconclusive"

    def test_a_later_format_is_refused(self, path):
        path.write_bytes(path.read_bytes().replace(b'"schema":1', b'"schema":99'))
        with pytest.raises(BadInput, match="schema: 99"):
            judge_file(path, installed_areas())
