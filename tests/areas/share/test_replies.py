"""Which cards an Allocate reply hands over, and what of it reaches a history."""

import pytest

from gpuconform.areas.share.cards import GIB, Grant, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.plugin.replies import Replies
from gpuconform.engine.targets import load_target
from gpuconform_fixtures.devices import Reply
from gpuconform_fixtures.history import Journal
from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb

CARDS = make_cards("n", [16 * GIB] * 2)
DIALECT = load_target("reference").tables[ShareDialect]
VARIABLE, LIST = "NVIDIA_VISIBLE_DEVICES", "/var/run/nvidia-container-devices"


@pytest.fixture
def noted(tmp_path):
    def note(answer):
        entries = []
        journal = Journal(tmp_path / "history", entries.append)
        reply = Reply.of([pb.ContainerAllocateResponse(**answer)])
        Replies(journal, DIALECT, CARDS, minors=(1, 7)).note(reply, "", {"pod": "p", "container": "c"})
        journal.close()
        return entries[:-1]

    return note


def cdi(*names):
    return {"cdi_devices": [{"name": name} for name in names]}


def devices(*paths):
    return {"devices": [{"host_path": path, "container_path": f"/dev/nvidia{n}"} for n, path in enumerate(paths)]}


def mount(inside, outside="/dev/null"):
    return {"mounts": [{"container_path": inside, "host_path": outside}]}


@pytest.mark.parametrize(
    ("answer", "handed"),
    [
        (cdi("nvidia.com/gpu=1"), {"CDI": [1]}),
        (cdi("nvidia.com/gpu=all"), {"CDI": [0, 1]}),
        (cdi(f"k8s.device-plugin.nvidia.com/gpu={CARDS[0].uuid}", "nvidia.com/gds=all"), {"CDI": [0]}),
        (cdi(f"example.com/slice={CARDS[1].uuid}", "nvidia.com/imex-channel=0"), {"CDI": [1]}),
        (cdi("nvidia.com/gpu=2", "nvidia.com/gds=all", "", "all"), None),
        ({"annotations": {"cdi.k8s.io/a": "nvidia.com/gpu=0,nvidia.com/gpu=1"}}, {"CDI": [0, 1]}),
        ({"annotations": {"example.com/a": "nvidia.com/gpu=0"}}, None),
        ({"envs": {VARIABLE: "nvidia.com/gpu=1"}}, {"CDI": [1]}),
        (devices("/dev/nvidiactl", "/dev/nvidia1"), {"device file": [0]}),
        (devices("/run/nvidia/driver/dev/nvidia7"), {"device file": [1]}),
        (devices("/dev/nvidia0", "/dev/nvidia-caps/nvidia-cap1"), None),
        (mount(f"{LIST}/{CARDS[1].uuid}"), {"mount": [1]}),
        (mount(f"{LIST}//all/"), {"mount": [0, 1]}),
        (mount(f"{LIST}/cdi/nvidia.com/gpu/0"), {"CDI": [0]}),
        (mount(f"{LIST}/0", "/tmp"), None),
        (mount("/dev/nvidia1", "/dev/nvidia1"), None),
        (cdi("nvidia.com/gpu=0") | devices("/dev/nvidia7"), {"CDI": [0], "device file": [1]}),
    ],
)
def test_cards_that_a_reply_hands_over(noted, answer, handed):
    [entry] = noted(answer)
    assert entry.get("handed") == handed


def test_kind_that_cannot_be_read_is_trouble_only_if_no_card_is_named(noted):
    unknown = cdi("example.com/slice=hunter2")
    entries = noted(unknown)
    assert [each["type"] for each in entries] == ["trouble", "allocate"]
    assert "hunter2" not in str(entries)
    assert [each["type"] for each in noted(unknown | {"envs": {VARIABLE: "0"}})] == ["allocate"]


@pytest.mark.parametrize(
    ("variable", "handed", "cards"), [("1", [1], (1,)), ("1", [0, 1, 0], (1, 0)), ("void", [1], (1,))]
)
def test_grant_is_the_union_and_keeps_the_order_of_the_variable(variable, handed, cards):
    env = {VARIABLE: variable, "VOLCANO_GPU_ALLOCATED": "4096"}
    assert DIALECT.read_grant(env, CARDS, handed) == Grant(cards, (4096,) * len(cards))
