"""The rules about quotas, volumes and racks, and what the model of steps asks of real jobs, in written histories."""

import dataclasses

import pytest

from gpuconform.areas.gang.conditions import GANG_LABEL, PART_LABEL
from gpuconform.areas.gang.domains import LEVELS
from gpuconform.areas.gang.progress import owed
from gpuconform.areas.gang.quotas import QUEUE_LABEL, Quota, total_exceeds
from gpuconform.areas.gang.work import WORK_LABEL
from gpuconform.report.lanes import Replay
from gpuconform_clusters.kinds import VOLUME, VOLUME_CLAIM
from gpuconform_fixtures.objects import SCENARIO_KEY
from gpuconform_fixtures.storage import SELECTED_NODE, new_volume
from histories import GPU, Story

TERMINATING = {"metadata": {"deletionTimestamp": "now"}}


class Jobs(Story):
    def __init__(self, *gpus, racks="", **more):
        self.entries = []
        super().__init__(**more)
        for n, count in enumerate(gpus):
            self.node(f"n{n + 1}", {GPU: count}, labels={LEVELS["rack"]: racks[n]} if racks else {})

    def note(self, type_, /, **data):
        seq = super().note(type_, **data)
        self.entries.append(self.view.entry)
        return seq

    def quota(self, queue, *arguments, **keywords):
        self.note("quota", queue=queue, quota=dataclasses.asdict(Quota(*arguments, **keywords)), text="set")

    def work(self, name, size=1, *, alone=True, gpus=None, **facts):
        self.note("work", name=name, quorum=1 if alone else size, priority=10, preempts=True, alone=alone, **facts)
        labels = {GANG_LABEL: name, WORK_LABEL: name, SCENARIO_KEY: "s", QUEUE_LABEL: facts.get("queue", "queue")}
        sizes = gpus or [1] * size
        parts = ({PART_LABEL: "worker" if count else "launcher"} for count in sizes)
        return [
            self.pod(f"{name}-{n}", {GPU: count} if count else {}, labels=labels | part)
            for n, (count, part) in enumerate(zip(sizes, parts, strict=True))
        ]

    def running(self, name, size, **facts):
        return [self.bind(pod, "n1") for pod in self.work(name, size, **facts)]

    def claim(self, pod, **fields):
        name = f"for-{pod['metadata']['name']}"
        self.change(pod, {"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": name}}]}})
        return self.add(VOLUME_CLAIM, VOLUME_CLAIM.new(name, "ns", **{"spec": {}, **fields}))

    @property
    def owed(self):
        return [rule for rule, _, _ in owed(self.view)]


@pytest.mark.parametrize(
    ("first", "is_broken"), [({}, True), (TERMINATING, False), ({"status": {"phase": "Failed"}}, False)]
)
def test_only_pods_that_stay_count_against_a_limit(first, is_broken):
    story = Jobs(8)
    story.quota("a", 1, 1)
    one, two = story.work("p", 2, queue="a")
    story.bind(one, "n1")
    story.change(one, first)
    story.bind(two, "n1")
    assert ("QUOTA-01" in story.broken) == is_broken


@pytest.mark.parametrize("is_settled", [False, True])
def test_lowered_limit_counts_only_after_a_settle(is_settled):
    story = Jobs(8)
    story.quota("a", 2, 2)
    story.settle()
    story.note("settling")
    story.quota("a", 1, 1)
    story.note("settled", by="probes")  # it began too early
    if is_settled:
        story.settle()
    story.running("p", 2, queue="a")
    assert story.broken == ["QUOTA-01"] * is_settled


def test_limit_of_a_parent_is_a_rule_of_its_own_and_the_total_counts_each_pod_once():
    story = Jobs(8)
    story.quota("team", 2, 2, is_parent=True)
    for queue in "ab":
        story.quota(queue, 1, 2, parent="team")
    story.running("p", 2, queue="a")
    assert (story.broken, total_exceeds(2)(story.view).holds) == ([], False)
    story.running("q", 1, queue="b")
    assert (story.broken, total_exceeds(2)(story.view).holds) == (["QUOTA-10"], True)


def test_timeline_shows_a_queue_against_its_limit_and_the_rack_of_a_node():
    story = Jobs(8, racks=["east"])
    story.quota("a", 1, 1)
    story.running("p", 2, queue="a")
    story.quota("a", 1, 3)
    lanes = {lane.label: lane for lane in Replay(story.entries).lanes.values()}
    assert [(each.style, each.text) for each in lanes["queue a"].spans] == [
        ("free", "uses 0; limit 1, guarantee 1"),
        ("used", "uses 1; limit 1, guarantee 1"),
        ("over", "uses 2; limit 1, guarantee 1"),
        ("used", "uses 2; limit 3, guarantee 1"),
    ]
    assert lanes["node n1"].asks == "rack east"


@pytest.mark.parametrize("last", ["bind", "claim", "volume"])
@pytest.mark.parametrize("node", ["n1", "n2"])
def test_pod_away_from_its_volume_shows_in_whichever_order_the_watches_report(last, node):
    story = Jobs(1, 1)
    claim = story.claim(pod := story.work("p")[0])
    events = {
        "bind": lambda: story.bind(pod, node),
        "claim": lambda: story.change(claim, {"spec": {"volumeName": "v"}}),
        "volume": lambda: story.add(VOLUME, new_volume("v", "class", "n1", {})),
    }
    for name in sorted(events, key=last.__eq__):
        events[name]()
    assert story.broken == ["VOL-01"] * (node == "n2")


@pytest.mark.parametrize(("racks", "rules"), [("aab", ["TOPO-01"]), ("abc", [])])
def test_gang_is_owed_a_rack_only_if_one_has_room(racks, rules):
    story = Jobs(1, 1, 1, racks=racks)
    first, second = story.work("g", 2, alone=False, within="rack")
    assert story.owed == rules
    story.bind(first, "n1")
    story.bind(second, "n2")
    assert story.broken == ["TOPO-02"] * (not rules)


@pytest.mark.parametrize("gpus", [3, 4])
def test_launcher_takes_no_gpu_and_does_not_start_alone(gpus):
    story = Jobs(gpus)
    launcher, *_ = story.work("g", 3, alone=False, gpus=[0, 2, 2])
    assert story.owed == ["ROLE-01"] * (gpus == 4)
    story.bind(launcher, "n1")
    assert story.broken == ["ROLE-02"] * (gpus == 3)


@pytest.mark.parametrize(("tied_to", "rules"), [("", ["VOL-01"]), ("n2", ["VOL-01"]), ("n1", [])])
def test_pod_whose_volume_was_ordered_for_a_full_node_is_owed_nothing(tied_to, rules):
    story = Jobs(1, 1)
    story.running("holder", 1)
    story.claim(story.work("p", provisioned=True)[0], annotations={SELECTED_NODE: tied_to})
    assert story.owed == rules


@pytest.mark.parametrize(("limit", "rival", "rules"), [(1, False, []), (2, False, ["QUOTA-06"]), (2, True, [])])
def test_borrowing_is_owed_below_the_limit_and_with_no_rival(limit, rival, rules):
    story = Jobs(4)
    story.quota("queue", 3)
    story.quota("a", 1, limit)
    story.running("p", 1, queue="a")
    story.work("more", queue="a")
    if rival:
        story.work("huge", gpus=[9])
    assert story.owed == rules


def test_borrowers_are_owed_back_down_to_their_guarantee_and_no_further():
    story = Jobs(3)
    story.quota("queue", 2)
    story.quota("a", 1)
    held = story.running("held", 3, queue="a")
    story.work("g", 2, alone=False)
    assert story.owed == ["QUOTA-07"]
    for pod in held[:2]:
        story.change(pod, TERMINATING)
    assert story.broken == []
    story.change(held[2], TERMINATING)
    assert story.broken == ["QUOTA-08"]
