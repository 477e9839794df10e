"""The rules for an allocation, and the conditions on a pod's claims, on written histories."""

import dataclasses

import pytest

from gpuconform.areas.dra import step_rules
from gpuconform.areas.dra.kinds import CLAIM, CLASS, FINALIZER, SLICE
from gpuconform.areas.dra.objects import Consumer, slice_spec
from gpuconform.areas.dra.reading import may_start
from gpuconform.areas.dra.shapes import ALL, DRIVER, Device, Request, card, claim_spec, class_spec, gpus, partitions
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.targets import load_target
from gpuconform.judge.evidence import describe
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.kinds import POD
from histories import Story

SHARED = [Device("gpu-0", shareable=True)]


class Devices(Story):
    """One node, `n1`, with these devices."""

    def __init__(self, devices):
        super().__init__("DRA-07", "kube-scheduler-dra")
        self.n1 = self.node("n1", {})
        self.add(SLICE, SLICE.new("n1-1", spec=slice_spec(self.n1, "n1", devices)))
        for name in ("gpu", "mig"):
            self.add(CLASS, CLASS.new(name, spec=class_spec(name)))

    def claim(self, *wishes):
        name = f"c{len(self.view.all(CLAIM))}"
        return self.add(CLAIM, CLAIM.new(name, "ns", spec=claim_spec(wishes or [Request()], str)))

    def allocate(self, claim, *devices, request="r1", sources=("Class", "Claim"), node="n1", **more):
        results = [{"request": request, "driver": DRIVER, "pool": "n1", "device": each, **more} for each in devices]
        config = [{"source": f"From{each}", **class_spec("gpu")["config"][0]} for each in sources]
        allocation = {"devices": {"results": results, "config": config}}
        if node:
            rule = {"key": "metadata.name", "operator": "In", "values": [node]}
            allocation["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [rule]}]}
        return self.change(claim, {"status": {"allocation": allocation}})

    def share(self, asked, recorded, share_id):
        amounts = {"consumedCapacity": {"memory": recorded}} if recorded else {}
        self.allocate(self.claim(Request(share=asked)), "gpu-0", shareID=share_id, **amounts)

    def user_of(self, *claims):
        entries = [{"name": f"c{n}", "resourceClaimName": each["metadata"]["name"]} for n, each in enumerate(claims)]
        return Consumer(self.add(POD, POD.new("p", "ns", spec={"containers": [], "resourceClaims": entries})))


def test_a_device_in_two_claims():
    story = Devices(gpus(2))
    story.allocate(story.claim(), "gpu-0")
    story.allocate(story.claim(), "gpu-1")
    assert story.broken == []
    story.allocate(story.claim(), "gpu-1")
    assert story.broken == ["DRA-01"]
    assert "was given to claim c2 while claim c1 had it" in story.judge.findings[0].message


def test_a_device_that_was_given_back_is_free():
    story = Devices(gpus(1))
    story.change(story.allocate(story.claim(), "gpu-0"), {"status": {"allocation": None}})
    story.remove(story.allocate(story.claim(), "gpu-0"))
    story.allocate(story.claim(), "gpu-0")
    assert story.broken == []


def test_admin_access_holds_nothing_before_or_after():
    story = Devices(gpus(1))
    for admin in (True, False, True):
        story.allocate(story.claim(Request(admin=admin)), "gpu-0", adminAccess=admin)
    assert story.broken == []


def test_what_the_kit_plants_accuses_nobody_and_holds_its_device():
    story = Devices(gpus(1))
    planted = story.claim()
    story.note("write", verb="patch", kind=CLAIM.key, name="c0", uid=planted["metadata"]["uid"], subresource="status")
    story.allocate(planted, "gpu-0", sources=())
    assert story.broken == []
    story.allocate(story.claim(), "gpu-0")
    assert story.broken == ["DRA-01"]


def test_a_claim_whose_metadata_the_kit_patched_is_still_judged():
    story = Devices(gpus(1))
    story.allocate(story.claim(), "gpu-0")
    second = story.claim()
    story.note("write", verb="patch", kind=CLAIM.key, name="c1", uid=second["metadata"]["uid"], subresource="")
    story.allocate(second, "gpu-0")
    assert story.broken == ["DRA-01"]


@pytest.mark.parametrize(
    ("wishes", "devices", "more", "told"),
    [
        ([Request(2)], ["gpu-0"], {}, "with 1 device(s) for r1, which asks for 2"),
        ([Request(1)], ["gpu-0", "gpu-1"], {}, "with 2 device(s) for r1"),
        ([Request(2)], ["gpu-0", "gpu-0"], {}, "with gpu-0 of n1 2 times"),
        ([Request(1), Request(1)], ["gpu-0"], {}, "with no device for r2"),
        ([Request(ALL)], [], {}, "with no device for r1"),
        ([Request(1)], ["gpu-7"], {}, "which was never published"),
        ([Request(1)], ["gpu-0"], {"sources": ["Claim"]}, "that its class has"),
        ([Request(1)], ["gpu-0"], {"sources": ["Class"]}, "that its claim has"),
        ([{"a": Request(1), "b": Request(2)}], ["gpu-0"], {"request": "r1/b"}, "for r1/b, which asks for 2"),
    ],
)
def test_a_claim_that_is_not_whole(wishes, devices, more, told):
    story = Devices(gpus(2))
    story.allocate(story.claim(*wishes), *devices, **more)
    assert story.broken == ["DRA-02"]
    assert told in story.judge.findings[0].message


def test_an_allocation_may_arrive_before_its_slice():
    story = Devices([])
    story.note("write", verb="create", kind=SLICE.key, name="s", object={"spec": slice_spec(story.n1, "n1", gpus(1))})
    story.allocate(story.claim(), "gpu-0")
    assert story.broken == []


@pytest.mark.parametrize(
    ("asked", "broken"),
    [
        (Request(memory="16Gi", where={"root": "x"}), []),
        (Request(memory="17Gi"), ["DRA-06"]),
        (Request(where={"root": "y"}), ["DRA-06"]),
        (Request(where={"nonesuch": "x"}), ["DRA-06"]),
        (Request(of="mig"), ["DRA-06"]),
    ],
)
def test_selectors(asked, broken):
    story = Devices(gpus(1, root="x"))
    story.allocate(story.claim(asked), "gpu-0")
    assert story.broken == broken


def test_a_selector_of_somebody_elses_is_not_taken_for_true():
    story = Devices(gpus(1))
    story.add(CLASS, CLASS.new("odd", spec={"selectors": [{"cel": {"expression": "1 < 2"}}]}))
    story.allocate(story.claim(Request(of="odd")), "gpu-0")
    assert story.broken == []
    assert "DRA-06 was not judged" in story.judge.outcome().unjudged[0]


@pytest.mark.parametrize(("quarter", "broken"), [("a-quarter-1", ["DRA-23"]), ("a-quarter-2", []), ("b-quarter-1", [])])
def test_partitions_overlap_only_in_one_counter_of_one_card(quarter, broken):
    story = Devices([*card("a"), *card("b")])
    story.allocate(story.claim(partitions("half")), "a-half-0")
    story.allocate(story.claim(partitions("quarter")), quarter)
    assert story.broken == broken


def test_a_shared_partition_counts_once():
    story = Devices(card("a", shareable=True))
    for n in "12":
        asked = partitions("half", share="4Gi")
        story.allocate(story.claim(asked), "a-half-0", shareID=n, consumedCapacity={"memory": "4Gi"})
    assert story.broken == []


@pytest.mark.parametrize(
    ("second", "told"),
    [
        (("6Gi", "6Gi", "2"), ""),
        (("5Gi", "7Gi", "2"), "brings its memory to 17Gi of 16Gi"),
        (("6Gi", "4Gi", "2"), "records only 4Gi"),
        (("6Gi", "", "2"), "records no amount"),
        (("6Gi", "6Gi", "1"), "no shareID of its own"),
    ],
)
def test_shares(second, told):
    story = Devices(SHARED)
    story.share("10Gi", "10Gi", "1")
    story.share(*second)
    assert story.broken == ["DRA-25"] * bool(told)
    assert all(told in each.message for each in story.judge.findings)


def test_a_bound_pod_is_backed_and_started_only_with_all_three():
    story = Devices(gpus(1))
    user = story.user_of(claim := story.claim())
    story.bind(user.pod, "n1")
    assert "is not allocated" in user.is_backed(story.view).text
    story.allocate(claim, "gpu-0")
    assert "lacks the finalizer" in user.is_backed(story.view).text
    story.change(claim, {"metadata": {"finalizers": [FINALIZER]}})
    assert "is not reserved" in user.is_backed(story.view).text
    assert not may_start(story.view, user.pod)
    story.change(claim, {"status": {"reservedFor": [{"name": "p", "uid": user.pod["metadata"]["uid"]}]}})
    assert describe(story.view, installed_areas()) == "ResourceClaim c0 reservedFor=p"
    assert user.is_backed(story.view)
    assert may_start(story.view, user.pod)


@pytest.mark.parametrize(
    ("bound_to", "selected", "holds"), [("n1", "n1", True), ("n1", "", False), ("n1", "n2", False), ("n2", "n2", False)]
)
def test_a_pod_is_local(bound_to, selected, holds):
    story = Devices(gpus(1))
    story.node("n2", {})
    user = story.user_of(story.allocate(story.claim(), "gpu-0", node=selected))
    story.bind(user.pod, bound_to)
    assert user.is_local(story.view).holds == holds


@pytest.mark.parametrize(
    ("devices", "wishes", "is_owed"),
    [
        (gpus(2), [Request(1), Request(1)], True),
        (gpus(2), [Request(1), Request(2)], False),
        ([dataclasses.replace(gpus(1)[0], memory="80Gi"), Device("b")], [Request(1), Request(memory="40Gi")], True),
        (card("a"), [partitions("quarter", 2), partitions("half")], True),
        (card("a"), [partitions("quarter", 3), partitions("half")], False),
    ],
)
def test_steps_owe_a_bind_only_if_there_is_a_way(devices, wishes, is_owed):
    story = Devices(devices)
    story.user_of(*map(story.claim, wishes))
    assert step_rules.owes_nothing("DRA-07", "")(story.view).holds != is_owed
    story.change(story.n1, {"spec": {"unschedulable": True}})
    assert step_rules.owes_nothing("DRA-07", "")(story.view)


def test_a_device_has_a_lane_that_turns_red():
    story, (area,) = Devices(gpus(1)), (each for each in installed_areas() if each.name == "dra")
    lanes = []
    for _ in range(3):
        lanes += area.device_lanes(story.view, story.n1)
        story.allocate(story.claim(), "gpu-0")
    assert lanes == [("gpu-0", "free", "free"), ("gpu-0", "used", "in c0"), ("gpu-0", "over", "in c0 and c1")]


@pytest.mark.parametrize(
    ("line", "key"), [('features = ["gang-claims"]', "features"), ('queue-label = "q"', "queue-label")]
)
def test_what_needs_gangs_is_refused_without_them(line, key, tmp_path):
    (tmp_path / "t.toml").write_text(f'name = "x"\n[dra]\n{line}\n')
    with pytest.raises(BadInput, match=rf"t.toml: dra.{key}: .*\[gang\] table"):
        load_target(str(tmp_path / "t.toml"))
