"""What a kubelet does. Each test runs on the stand-in, and with `-m kind` on a real one."""

import json

import pytest

from clusters.kind.scripted_node import MINORS, ScriptedNode, scripted_target
from clusters.kind.scripted_plugin import CARD, CORE, DEVICES, REFUSED
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario

PATCHED = "example.com/patched"
NO_DEVICES = "UnexpectedAdmissionError"


@pytest.fixture(scope="module", params=["stand-in", pytest.param("kind", marks=pytest.mark.kind)])
def runner(request, tmp_path_factory):
    cluster = request.getfixturevalue("kind" if request.param == "kind" else "cluster")
    folder = tmp_path_factory.mktemp(request.param)
    options = Options(out=folder, cluster=cluster.name)
    with ScenarioRunner(options, scripted_target(folder, cluster), cluster, []) as started:
        yield started


@pytest.fixture
def node(runner, request):
    run = runner.begin(Scenario(requirements()["HAND-03"], request.function))
    try:
        yield ScriptedNode(run.prepare())
    finally:
        run.end(None)


# Deletion


def test_deleted_pod_ends_before_it_goes(node):
    pod = node.start("p", {CARD: 1})
    steps = node.follow(pod)
    node.remove(pod)
    assert steps == ["terminating", "ended", "gone"]


def test_pod_that_is_deleted_before_its_admission_is_admitted_and_ends(node):
    with node.gpu.paused():
        pod = node.bind(node.create("p", {CARD: 1}))
        steps = node.follow(pod)
        node.stage.delete(pod)
    node.await_end(pod)
    assert steps == ["terminating", "ended", "gone"]
    assert node.comes_to(lambda: sizes_allocated(node), [1])


def test_pod_that_a_finalizer_keeps_ends_and_frees_its_devices(node):
    pod = node.start("p", {CARD: DEVICES}, finalizers=["example.com/keep"])
    steps = node.follow(pod)
    node.stage.delete(pod)
    node.comes_to(lambda: node.latest(pod)["metadata"]["deletionGracePeriodSeconds"], 0)
    assert node.fate(node.start("next", {CARD: DEVICES})) == "Running"
    assert steps == ["terminating", "ended"]


def test_pod_that_is_deleted_by_force_goes_without_ending(node):
    pod = node.start("p", {CARD: 1})
    steps = node.follow(pod)
    with node.gpu.paused():
        node.remove(pod, grace=0)
    assert steps[-1] == "gone"
    assert "ended" not in steps


# Capacity and allocatable


def test_unhealthy_devices_are_capacity_but_not_allocatable(node):
    node.order(unhealthy=6)
    assert node.shows(CARD, DEVICES, 2)
    assert node.fate(node.start("three", {CARD: 3})) == NO_DEVICES
    assert node.fate(node.start("two", {CARD: 2})) == "Running"


def test_allocatable_follows_a_capacity_that_was_patched_in(node):
    for amount in (2, 3, None):
        node.patch_status(capacity={PATCHED: amount and str(amount)})
        assert node.shows(PATCHED, amount, amount)


def test_allocatable_cannot_be_patched_apart_from_capacity(node):
    node.patch_status(capacity={PATCHED: "2"}, allocatable={PATCHED: "1", "example.com/alone": "1"})
    assert node.shows(PATCHED, 2, 2)
    assert node.shows("example.com/alone", None, None)


def test_patch_of_a_resource_that_a_plugin_serves_is_undone(node):
    node.patch_status(capacity={CARD: "99"}, allocatable={CARD: "99"})
    assert node.shows(CARD, DEVICES, DEVICES)


# Admission


def test_resource_without_a_plugin_counts_only_if_the_node_lists_it(node):
    node.patch_status(capacity={PATCHED: "3"}, allocatable={PATCHED: "3"})
    assert node.fate(node.start("unlisted", {"example.com/unlisted": 100})) == "Running"
    first = node.start("first", {PATCHED: 2})
    assert [node.fate(first), node.fate(node.start("second", {PATCHED: 2}))] == ["Running", f"OutOf{PATCHED}"]
    node.remove(first)
    assert node.fate(node.start("third", {PATCHED: 3})) == "Running"


def test_pods_are_admitted_in_the_order_of_their_binds(node):
    older, younger = node.create("a", {CARD: 6}), node.create("b", {CARD: 7})
    with node.gpu.paused():
        node.bind(younger)
        node.bind(older)
    assert [node.fate(younger), node.fate(older)] == ["Running", NO_DEVICES]


def sizes_allocated(node):
    return [len(each["ids"]) for each in node.calls() if each["call"] == "Allocate"]


def in_words(calls):
    """A kubelet picks ids at random, so only their number counts, and how many of them the pod has had before."""
    words, had = [], set()
    for call in calls:
        ids = set(call["ids"])
        words.append(
            {
                "GetPreferredAllocation": f"prefer {call.get('size')} of {call.get('available')} with {len(ids)}",
                "Allocate": f"allocate {len(ids)} with {len(ids & had)}",
                "PreStartContainer": f"start {len(ids)}",
            }.get(call["call"], call["call"])
        )
        had |= ids
    return ", ".join(words)


def cards(*counts):
    return [(each[0], {CARD: each[1]}) if isinstance(each, tuple) else {CARD: each} for each in counts]


SHAPES = {
    "several": (
        cards(1, 0, 2),
        "prefer 1 of 8 with 0, allocate 1 with 0, prefer 2 of 7 with 0, allocate 2 with 0, start 1, start 2",
        "Running",
    ),
    "smaller-init": (
        cards(("init", 1), 3),
        "prefer 1 of 8 with 0, allocate 1 with 0, prefer 3 of 8 with 1, allocate 3 with 1, start 1, start 3",
        "Running",
    ),
    "larger-init": (
        cards(("init", 3), ("init", 1), 2, 2),
        "prefer 3 of 8 with 0, allocate 3 with 0, allocate 1 with 1, allocate 2 with 2, "
        "prefer 2 of 6 with 1, allocate 2 with 1, start 3, start 1, start 2, start 2",
        "Running",
    ),
    "sidecar": (
        cards(("init", 1), ("sidecar", 2), 1),
        "prefer 1 of 8 with 0, allocate 1 with 0, prefer 2 of 8 with 1, allocate 2 with 1, "
        "prefer 1 of 6 with 0, allocate 1 with 0, start 1, start 2, start 1",
        "Running",
    ),
    "refused": (
        cards(1, REFUSED, 1),
        "prefer 1 of 8 with 0, allocate 1 with 0, prefer 5 of 7 with 0, allocate 5 with 0",
        NO_DEVICES,
    ),
    "too-many": (cards(DEVICES + 1), "", NO_DEVICES),
    "all": (cards(DEVICES), "prefer 8 of 8 with 0, allocate 8 with 0, start 8", "Running"),
}


def test_calls_for_each_shape_of_pod(node):
    assert node.comes_to(lambda: in_words(node.calls()), "GetDevicePluginOptions, ListAndWatch")
    for name, (containers, calls, fate) in SHAPES.items():
        before = len(node.calls())
        pod = node.start(name, *containers)
        assert node.fate(pod) == fate, name
        assert node.comes_to(lambda before=before: in_words(node.calls()[before:]), calls) == calls
        node.remove(pod)


# Grants


def test_cards_are_read_in_each_way_of_handing_them_over(node):
    second = node.gpu.cards[1].uuid
    device = f"/dev/nvidia{MINORS[1]}"
    answers = {
        "variable": {"envs": {"NVIDIA_VISIBLE_DEVICES": second}},
        "device": {"devices": [{"host_path": device, "container_path": device, "permissions": "rw"}]},
        "mount": {
            "mounts": [{"host_path": "/dev/null", "container_path": f"/var/run/nvidia-container-devices/{second}"}]
        },
    }
    for name, answer in answers.items():
        node.order(**{CARD: answer})
        assert node.grant(node.start(name, {CARD: 1})).grant.cards == (1,), name


@pytest.mark.parametrize(
    "answer",
    [{"cdi_devices": [{"name": "nvidia.com/gpu=1"}]}, {"annotations": {"cdi.k8s.io/test": "nvidia.com/gpu=1"}}],
    ids=["field", "annotation"],
)
def test_cards_are_read_in_cdi_names(node, answer):
    node.order(**{CARD: answer})
    assert node.grant(node.bind(node.create("p", {CARD: 1}))).grant.cards == (1,)


def test_container_gets_the_answers_for_all_its_resources(node):
    device = {"host_path": f"/dev/nvidia{MINORS[1]}", "container_path": "/dev/card", "permissions": "rw"}
    node.order(**{CARD: {"envs": {"NVIDIA_VISIBLE_DEVICES": "0"}}, CORE: {"devices": [device]}})
    assert node.grant(node.start("p", {CARD: 1, CORE: 1})).grant.cards == (0, 1)


def test_rest_of_an_answer_stays_out_of_the_history(node):
    answer = {
        "envs": {"NVIDIA_VISIBLE_DEVICES": "0", "LICENCE": "hunter2"},
        "annotations": {"example.com/licence": "hunter2"},
        "mounts": [{"host_path": "/dev/null", "container_path": "/var/run/nvidia-container-devices/hunter2"}],
    }
    node.order(**{CARD: answer})
    entry = node.grant(node.start("p", {CARD: 1})).call
    assert entry["env"] == {"NVIDIA_VISIBLE_DEVICES": "0", "LICENCE": "[not kept]"}
    assert "hunter2" not in json.dumps(entry)


# Restarts


def test_plugin_that_is_away_keeps_its_capacity_and_its_pods(node):
    holder = node.start("holder", {CARD: 6})
    node.order(down=True)
    assert node.shows(CARD, DEVICES, 0)
    assert node.fate(node.start("meanwhile", {CARD: 1})) == NO_DEVICES
    node.order()
    node.await_devices()
    assert [node.fate(node.start(f"of-{count}", {CARD: count})) for count in (3, 2)] == [NO_DEVICES, "Running"]
    assert node.fate(holder) == "Running"
    assert node.comes_to(lambda: sizes_allocated(node), [6, 2])


def restart_kubelet_with_the_plugin_away(node, *, checkpoint):
    node.patch_status(capacity={PATCHED: "2"}, allocatable={PATCHED: "2"})
    node.order(down=True)
    assert node.shows(CARD, DEVICES, 0)
    node.gpu.restart_kubelet(checkpoint=checkpoint)
    assert node.shows(CARD, 0, 0)


def test_kubelet_with_its_checkpoint_remembers_grants_and_leaves_patched_resources(node):
    holder = node.start("holder", {CARD: 6})
    node.grant(holder)
    restart_kubelet_with_the_plugin_away(node, checkpoint=True)
    assert node.fate(node.start("meanwhile", {CARD: 1})) == NO_DEVICES
    node.order()
    node.await_devices()
    assert [node.fate(node.start(f"of-{count}", {CARD: count})) for count in (3, 2)] == [NO_DEVICES, "Running"]
    assert (node.fate(holder), node.amounts(PATCHED)) == ("Running", (2, 2))
    assert node.comes_to(lambda: sizes_allocated(node), [6, 2])


def test_kubelet_without_its_checkpoint_forgets_grants_and_ends_their_pods(node):
    """On both, it is the kit that zeroes the node's extended resources."""
    holder = node.start("holder", {CARD: 6})
    node.grant(holder)
    restart_kubelet_with_the_plugin_away(node, checkpoint=False)
    assert node.shows(PATCHED, 0, 0)
    assert node.fate(node.start("meanwhile", {CARD: 1})) == f"OutOf{CARD}"
    # A real kubelet also stops the containers, and may report their exit in place of the rejection.
    assert node.comes_to(lambda: node.fate(holder) in (f"OutOf{CARD}", "Succeeded"), True)
    node.order()
    node.await_devices()
    assert node.fate(node.start("all", {CARD: DEVICES})) == "Running"
