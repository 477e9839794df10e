"""Dialects that count in bytes, ask in annotations, list cards in an object, or name them through a reservation."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gpuconform.areas.share.area import AREA
from gpuconform.areas.share.cards import GIB, NO_GPU, Ask, Card, Malformed, place
from gpuconform.config.dialects import load_dialect
from gpuconform.config.files import merged

NOW = datetime(2026, 1, 2, tzinfo=UTC)
CARDS = (Card(0, 16 * GIB, "GPU-a"), Card(1, 16 * GIB, "GPU-b"))
VGPU, KOORDINATOR, KAI = (
    load_dialect(AREA, AREA.table(dialect=name), Path("target.toml")) for name in ("volcano-vgpu", "koordinator", "kai")
)


def pod(dialect, *asks, **metadata):
    return dialect.respelt({"metadata": {"name": "p", **metadata}, "spec": dialect.containers(asks, {})})


@pytest.mark.parametrize(
    ("ask", "limits"),
    [
        (Ask(4 * GIB), {"koordinator.sh/gpu-memory": "4096Mi"}),
        (Ask(4 * GIB, cards=2), {"koordinator.sh/gpu-memory": "8192Mi", "koordinator.sh/gpu.shared": "2"}),
        (Ask(percent=94), {"koordinator.sh/gpu-memory-ratio": "94"}),
        (Ask(cards=2), {"nvidia.com/gpu": "2"}),
    ],
)
def test_koordinator_asks_for_totals_in_bytes(ask, limits):
    assert KOORDINATOR.limits(ask) == limits
    assert KOORDINATOR.request(pod(KOORDINATOR, ask)) == (ask,)


@pytest.mark.parametrize(
    ("asks", "annotations"),
    [
        ((Ask(4000),), {"gpu-memory": "4000"}),
        ((Ask(4000, cards=2),), {"gpu-memory": "4000", "gpu-fraction-num-devices": "2"}),
        ((Ask(percent=7),), {"gpu-fraction": "0.07"}),
        ((NO_GPU, Ask(4000)), {"gpu-memory": "4000", "gpu-fraction-container-name": "c1"}),
        ((Ask(cards=0, kind="init"), Ask(4000)), {"gpu-memory": "4000"}),
    ],
)
def test_kai_asks_in_annotations(asks, annotations):
    made = pod(KAI, *asks)
    assert made["metadata"]["annotations"] == annotations | {"runai/shared-gpu-configmap": "p-shared-gpu"}
    assert not any(each["resources"]["limits"] for each in made["spec"]["containers"])
    assert KAI.request(made) == asks


@pytest.mark.parametrize("index", [0, 1])
def test_kais_container_reads_its_card_from_a_config_map_as_its_webhook_has_it(index):
    containers = pod(KAI, *[NO_GPU] * index, Ask(4000))["spec"]["containers"]
    source = {"configMapKeyRef": {"name": f"p-shared-gpu-{index}", "key": "NVIDIA_VISIBLE_DEVICES"}}
    due = [{"name": "NVIDIA_VISIBLE_DEVICES", "valueFrom": source}]
    assert [each.get("env") for each in containers] == [*[None] * index, due]


def test_kai_leaves_whole_cards_to_the_kubelet_and_has_one_share_for_a_pod():
    whole = pod(KAI, Ask(cards=2))
    assert whole["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "2"}
    assert (KAI.needs_decision(KAI.request(whole)), KAI.needs_decision((Ask(1),))) == (False, True)
    with pytest.raises(ValueError, match="one share"):
        pod(KAI, Ask(1), Ask(1))


def test_a_group_stands_for_the_card_that_is_reserved_for_it():
    decided = pod(KAI, Ask(4000, cards=2), labels={"runai-gpu-group/x": "x", "runai-gpu-group/y": "y"})
    assert KAI.placement(decided, CARDS, {"x": 1, "y": 0}) == (CARDS[::-1],)
    with pytest.raises(Malformed, match="group 'y', for which no card"):
        KAI.placement(decided, CARDS, {"x": 1})
    with pytest.raises(Malformed, match="twice"):
        KAI.placement(decided, CARDS, {"x": 1, "y": 1})


def test_vgpu_lists_only_the_containers_that_ask_for_a_gpu():
    asks = (Ask(cards=0, kind="init"), Ask(GIB), NO_GPU, Ask(2 * GIB))
    placement = ((), CARDS[:1], (), CARDS[1:])
    written = VGPU.decide(asks, placement, node="n", at=NOW)
    assert written["annotations"]["volcano.sh/vgpu-ids-new"] == "GPU-a,NVIDIA,1024,0:;GPU-b,NVIDIA,2048,0:"
    assert VGPU.placement(pod(VGPU, *asks, **written), CARDS) == placement


def test_vgpu_lists_three_resources_and_cards_in_any_order():
    node = VGPU.publish(CARDS[::-1])
    assert node["status"]["allocatable"] == {
        "volcano.sh/vgpu-number": "20",
        "volcano.sh/vgpu-memory": "32768",
        "volcano.sh/vgpu-cores": "200",
    }
    assert VGPU.cards(node, CARDS) == CARDS[::-1]
    assert [card.index for card in VGPU.cards(node, CARDS[:1])] == [1, 0]


def test_koordinator_has_its_cards_in_a_device():
    device = KOORDINATOR.inventory_object("n", [CARDS[0], Card(1, GIB, "GPU-b", healthy=False)])
    assert (device["kind"], device["metadata"]) == ("Device", {"name": "n"})
    rows = [(each["minor"], each["health"], each["resources"]) for each in device["spec"]["devices"]]
    assert [(*row[:2], row[2]["koordinator.sh/gpu-memory"]) for row in rows] == [
        (0, True, "16384Mi"),
        (1, False, "1024Mi"),
    ]


@pytest.mark.parametrize(
    ("memory", "flaw"), [("4Gi", None), ("4294967296", None), ("3Gi", "records 3072 MiB on card 1")]
)
def test_koordinator_records_the_pods_amount_on_its_card(memory, flaw):
    text = json.dumps({"gpu": [{"minor": 1, "resources": {"koordinator.sh/gpu-memory": memory}}]})
    asks = (Ask(GIB), Ask(3 * GIB))
    decided = merged(pod(KOORDINATOR, *asks), {"metadata": KOORDINATOR.with_cards_text(text)})
    assert KOORDINATOR.placement(decided, CARDS) == place(asks, CARDS[1:])
    found = KOORDINATOR.wrong_amount(decided, place(asks, CARDS[1:]))
    assert flaw in found if flaw else found is None


@pytest.mark.parametrize(
    "text", ["x", "[]", "{}", '{"gpu":[1]}', '{"gpu":[{"minor":-1}]}', '{"gpu":[{"resources":{}}]}']
)
def test_a_bad_koordinator_decision_is_malformed(text):
    with pytest.raises(Malformed):
        KOORDINATOR.placement(pod(KOORDINATOR, Ask(1), **KOORDINATOR.with_cards_text(text)), CARDS)
