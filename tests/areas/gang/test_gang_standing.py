"""What counts as admitted, evicted and waiting in each gang dialect, on written histories."""

import pytest

from gpuconform.areas.gang import conditions as checks
from gpuconform.areas.gang.area import AREA
from gpuconform_clusters.kinds import EVENT, Kind
from histories import GPU, Story

ADMISSION, TOPOLOGY = {"name": "kueue.x-k8s.io/admission"}, {"name": "kueue.x-k8s.io/topology"}


@pytest.fixture
def story_in(tmp_path):
    def story(dialect):
        path = tmp_path / "target.toml"
        path.write_text(f'name = "nobody"\n[gang]\ndialect = "{dialect}"\n')
        return Story(target=str(path))

    return story


def member(story, name="g-0", gang="g"):
    return story.pod(name, {GPU: 1}, labels={checks.GANG_LABEL: gang})


def admitted(story):
    """Whether a member ever was, and whether one is now."""
    return tuple(
        each(story.view).holds for each in (checks.has_admitted_member("ns", "g"), checks.has_admitted("ns", "g", 1))
    )


@pytest.mark.parametrize("dialect", [each for each in AREA.bundled_dialects if each != "kueue"])
def test_only_a_members_bind_admits(story_in, dialect):
    story = story_in(dialect)
    pod = story.change(member(story), {"status": {"nominatedNodeName": "n"}})
    placeholder = story.pod("tg-g", {GPU: 1}, annotations={"internal.yunikorn.apache.org/placeholder": "true"})
    story.bind(placeholder, "n")
    story.bind(member(story, "h-0", gang="h"), "n")
    assert admitted(story) == (False, False)
    story.bind(pod, "n")
    assert admitted(story) == (True, True)
    assert not checks.has_admitted_member("other", "g")(story.view)


def test_kueue_admits_by_lifting_its_admission_gate(story_in):
    story = story_in("kueue")
    pod = story.change(member(story), {"spec": {"schedulingGates": [ADMISSION, TOPOLOGY]}})
    story.change(pod, {"spec": {"schedulingGates": [ADMISSION]}})
    assert admitted(story) == (False, False)
    story.change(pod, {"spec": {"schedulingGates": [TOPOLOGY]}})
    assert admitted(story) == (True, True)
    assert not checks.has_bound("ns", "g", 1)(story.view)


@pytest.mark.parametrize(
    "end", [{"metadata": {"deletionTimestamp": "2000-01-01T00:00:00Z"}}, {"status": {"phase": "Failed"}}, None]
)
def test_ended_member_leaves_the_quorum_but_its_bind_is_not_forgotten(story_in, end):
    story = story_in("volcano")
    pod = story.bind(member(story), "n")
    story.change(pod, end) if end else story.remove(pod)
    assert admitted(story) == (True, False)


def test_deletion_by_the_kit_is_no_eviction(story_in):
    story = story_in("volcano")
    ours, theirs = (story.bind(member(story, name), "n") for name in ("g-0", "g-1"))
    story.note("write", verb="delete", kind="pods", name="g-0", uid=ours["metadata"]["uid"])
    story.remove(ours)
    assert not checks.has_evicted("ns", "g", 1)(story.view)
    story.remove(theirs)
    assert checks.has_evicted("ns", "g", 1)(story.view)
    assert not checks.has_evicted("ns", "g", 2)(story.view)


def conditions(type_, status):
    return {"conditions": [{"type": "Other", "status": "Unknown"}, {"type": type_, "status": status, "reason": "Any"}]}


def on(api_version, kind, status):
    of = Kind(api_version, kind, f"{kind.lower()}s", True)
    return lambda story, gang, pod: story.add(of, of.new(gang, "ns", status=status))


def event(**fields):
    def add(story, gang, pod):
        story.add(EVENT, EVENT.new(f"{gang}-event", "ns", involvedObject={"name": pod["metadata"]["name"]}, **fields))

    return add


def unscheduled(story, gang, pod):
    story.change(pod, {"status": conditions("PodScheduled", "False")})


VOLCANO = ("scheduling.volcano.sh/v1beta1", "PodGroup")
KUEUE = ("kueue.x-k8s.io/v1beta2", "Workload")
KAI = ("scheduling.run.ai/v2alpha2", "PodGroup")
COSCHEDULING = ("scheduling.x-k8s.io/v1alpha1", "PodGroup")
KOORDINATOR = ("scheduling.sigs.k8s.io/v1alpha1", "PodGroup")
ALPHA, BETA = ("scheduling.k8s.io/v1alpha2", "PodGroup"), ("scheduling.k8s.io/v1beta1", "PodGroup")


@pytest.mark.parametrize(
    ("dialect", "show", "standing"),
    [
        ("pfnet", event(reason="GangOtherPodGetsRejected"), "waiting"),
        ("pfnet", event(reason="GangReady"), "admitted"),
        ("pfnet", event(reason="Activated"), None),
        ("coscheduling", unscheduled, "waiting"),
        ("coscheduling", on(*COSCHEDULING, {"phase": "Running"}), "admitted"),
        ("coscheduling", on(*COSCHEDULING, {"phase": "Scheduling"}), None),
        ("volcano", on(*VOLCANO, conditions("Unschedulable", "True")), "waiting"),
        ("volcano", on(*VOLCANO, {"phase": "Running"}), "admitted"),
        ("volcano", on(*VOLCANO, {"phase": "Inqueue", **conditions("Unschedulable", "False")}), None),
        ("kai", on(*KAI, {"schedulingConditions": [{"type": "UnschedulableOnNodePool"}]}), "waiting"),
        ("yunikorn", event(reason="GangScheduling", action="CreatingPlaceholders"), "waiting"),
        ("yunikorn", event(reason="GangScheduling", action="GangReservationComplete"), "admitted"),
        ("yunikorn", event(reason="GangScheduling", action="PlaceholderAllocated"), None),
        ("kueue", on(*KUEUE, conditions("QuotaReserved", "False")), "waiting"),
        ("kueue", on(*KUEUE, conditions("Admitted", "True")), "admitted"),
        ("kueue", on(*KUEUE, conditions("Admitted", "False")), None),
        ("koordinator", unscheduled, "waiting"),
        ("koordinator-podgroup", on(*KOORDINATOR, {"phase": "Scheduled"}), "admitted"),
        ("koordinator-podgroup", on(*COSCHEDULING, {"phase": "Running"}), None),
        ("upstream-1.35", unscheduled, "waiting"),
        ("upstream-1.36", on(*ALPHA, conditions("PodGroupScheduled", "False")), "waiting"),
        ("upstream-1.37", on(*BETA, conditions("PodGroupInitiallyScheduled", "True")), "admitted"),
        ("upstream-1.37", on(*BETA, conditions("PodGroupScheduled", "True")), None),
    ],
)
def test_sign_speaks_for_its_own_gang_only(story_in, dialect, show, standing):
    story = story_in(dialect)

    def shown():
        return [each for each in ("waiting", "admitted") if checks.shows("ns", "g", each)(story.view)]

    ours = member(story)
    show(story, "h", member(story, "h-0", gang="h"))
    assert shown() == []
    show(story, "g", ours)
    assert shown() == ([standing] if standing else [])
