"""The conditions on grants and inventories, judged on written histories."""

from dataclasses import asdict
from datetime import UTC, datetime

import pytest

from gpuconform.areas.share.cards import GIB, Ask, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.plugin import handshakes, inventories
from gpuconform_clusters.kinds import POD
from histories import Story

CARDS = make_cards("n", [16 * GIB] * 2)


class Node(Story):
    def __init__(self):
        super().__init__("HAND-04", "reference-hami")
        self.dialect = self.view.tables[ShareDialect]
        self.obj = self.change(self.node("n", {}), self.dialect.publish(CARDS))
        self.note("gpu-node", node="n", cards=[asdict(card) for card in CARDS], simulated=True)

    def decision(self, card, gib):
        return self.dialect.decide((Ask(gib * GIB),), ((CARDS[card],),), node="n", at=datetime.now(UTC))

    def granted(self, name, *, card, visible, gib=10, limit="10240m"):
        pod = self.add(POD, POD.new(name, "ns", spec=self.dialect.containers((Ask(gib * GIB),), {})))
        self.bind(pod, "n", self.decision(card, gib)["annotations"], by_kit=True)
        env = {"NVIDIA_VISIBLE_DEVICES": visible, "CUDA_DEVICE_MEMORY_LIMIT_0": limit}
        self.note("allocate", node="n", pod=name, uid=pod["metadata"]["uid"], container="c0", env=env)
        return pod

    def holds(self, check, pod):
        return check(pod["metadata"]["uid"], pod["metadata"]["name"])(self.view).holds


@pytest.mark.parametrize(
    ("visible", "granted", "own"),
    [("1", True, True), (CARDS[1].uuid, True, True), ("0", True, False), ("all", True, False), ("none", False, True)],
)
def test_a_grant_is_compared_as_cards(visible, granted, own):
    node = Node()
    pod = node.granted("p", card=1, visible=visible)
    assert (node.holds(handshakes.granted, pod), node.holds(handshakes.only_own_cards, pod)) == (granted, own)
    assert node.holds(handshakes.served, pod) == (granted and own)


def test_a_wrong_grant_is_told_with_the_pod_whose_card_it_is():
    node = Node()
    node.granted("owner", card=0, visible="0")
    pod = node.granted("p", card=1, visible="0")
    assert "which is what was decided for pod owner" in handshakes.served(pod["metadata"]["uid"], "p")(node.view).text


def test_nobody_waits_for_the_acknowledgement_of_a_plugin_that_says_it_gave_up():
    node = Node()
    pod, words = node.granted("p", card=0, visible="0"), node.dialect.acknowledgement
    is_acknowledged = handshakes.acknowledged(pod["metadata"]["uid"], "p")
    assert not is_acknowledged(node.view).is_hopeless
    node.change(node.view.latest(pod["metadata"]["uid"]), {"metadata": {"annotations": {words.key: words.failed}}})
    assert is_acknowledged(node.view).is_hopeless
    assert "says that it gave up" in is_acknowledged(node.view).text


@pytest.mark.parametrize(("limit", "right"), [("10240m", True), ("10m", False), ("", False)])
def test_a_missing_amount_is_a_wrong_one(limit, right):
    node = Node()
    assert node.holds(handshakes.right_amounts, node.granted("p", card=0, visible="0", limit=limit)) == right


def test_rewriting_the_kits_decision_does_not_make_a_grant_right():
    node = Node()
    pod = node.granted("p", card=0, visible="0")
    node.note("decided", uid=pod["metadata"]["uid"], cards=[[1]])
    assert not node.holds(handshakes.only_own_cards, pod)


def test_overcommitment_goes_by_grants_and_ends_when_a_deletion_is_sent():
    node = Node()
    first = node.granted("first", card=0, visible="1")
    node.granted("second", card=1, visible="1")
    assert "20480 MiB of card 1" in handshakes.overcommitted("n")(node.view).text
    node.note("write", verb="delete", kind="pods", name="first", uid=first["metadata"]["uid"])
    assert not handshakes.overcommitted("n")(node.view)


def test_a_status_from_before_a_kubelet_restart_is_no_registration():
    node = Node()
    assert not inventories.serving("n")(node.view)
    node.note("registered", node="n", resource="nvidia.com/gpu")
    assert inventories.serving("n")(node.view)
    node.note("kubelet-restarted", node="n")
    assert not inventories.serving("n")(node.view)


def test_repeated_ids_are_found_although_the_capacity_is_right():
    node = Node()
    assert inventories.agrees_with_nvml("n")(node.view)
    node.note("devices", node="n", resource="nvidia.com/gpu", listed=21, distinct=20)
    assert not inventories.agrees_with_nvml("n")(node.view)


def test_the_right_number_of_unhealthy_devices_on_the_wrong_card_is_wrong():
    node = Node()
    node.change(node.obj, {"status": {"allocatable": {"nvidia.com/gpu": "10"}}})
    node.note("devices", node="n", resource="nvidia.com/gpu", **{"unhealthy-samples": [f"{CARDS[0].uuid}-3"]})
    assert [inventories.card_unhealthy("n", card)(node.view).holds for card in (0, 1)] == [True, False]
    assert inventories.sound_card_unhealthy("n", [1])(node.view)


@pytest.mark.parametrize("has_gone", [False, True])
def test_the_devices_of_a_plugin_that_has_gone_are_no_unhealthy_cards(has_gone):
    node = Node()
    node.note("devices", node="n", resource="nvidia.com/gpu")
    if has_gone:
        node.note("stream-lost", node="n", resource="nvidia.com/gpu", error="closed")
    node.change(node.obj, {"status": {"allocatable": {"nvidia.com/gpu": "0"}}})
    assert inventories.sound_card_unhealthy("n", [1])(node.view).holds is not has_gone
