"""The share dialects against text as each family writes it, with no cluster."""

from datetime import UTC, datetime
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import pytest

from gpuconform.areas.share import formats as share_formats
from gpuconform.areas.share.area import AREA
from gpuconform.areas.share.cards import GIB, NO_GPU, Ask, Card, Grant, Lock, Malformed, charges, make_cards, place
from gpuconform.config.dialects import load_dialect
from gpuconform.config.files import merged
from gpuconform_clusters.errors import BadInput

NOW = datetime(2026, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
CARDS = (Card(0, 16 * GIB, "GPU-a"), Card(1, 16 * GIB, "GPU-b"))
every_dialect = pytest.mark.parametrize("name", AREA.bundled_dialects)


def dialect(name, **override):
    return load_dialect(AREA, AREA.table(dialect=name, override=override), Path("target.toml"))


def pod(name, request, annotations=None):
    return {"metadata": {"annotations": annotations or {}}, "spec": dialect(name).containers(request, {})}


@pytest.mark.parametrize(
    ("name", "ask", "limits"),
    [
        ("aliyun", Ask(4 * GIB), {"aliyun.com/gpu-mem": "4"}),
        ("rainbond", Ask(4 * GIB), {"rainbond.com/gpu-mem": "4"}),
        ("volcano", Ask(4 * GIB), {"volcano.sh/gpu-memory": "4096"}),
        ("volcano", Ask(cards=2), {"volcano.sh/gpu-number": "2"}),
        ("hami", Ask(4 * GIB, cards=2), {"nvidia.com/gpu": "2", "nvidia.com/gpumem": "4096"}),
        ("hami", Ask(percent=50), {"nvidia.com/gpu": "1", "nvidia.com/gpumem-percentage": "50"}),
        ("hami", Ask(), {"nvidia.com/gpu": "1"}),
        ("hami", NO_GPU, {}),
    ],
)
def test_requests_are_spelt_and_read_back(name, ask, limits):
    assert dialect(name).limits(ask) == limits
    assert dialect(name).request(pod(name, (ask,))) == (ask,)


@pytest.mark.parametrize("ask", [Ask(), Ask(100), Ask(GIB, cards=2), Ask(percent=5)])
def test_a_request_that_the_dialect_cannot_spell_is_not_rounded(ask):
    with pytest.raises(ValueError, match="cannot spell"):
        dialect("aliyun").limits(ask)


@pytest.mark.parametrize(("text", "mib"), [("4k", 4000), ("4Ki", 4096), ("4Gi", 4 << 30), ("1e3", 1000)])
def test_shortened_quantities_are_read(text, mib):
    spec = {"containers": [{"resources": {"limits": {"nvidia.com/gpumem": text}}}]}
    assert dialect("hami").request({"spec": spec}) == (Ask(mib),)


@pytest.mark.parametrize(
    ("asks", "starting", "running"),
    [
        ((Ask(6), Ask(6)), 12, 12),
        ((Ask(12, kind="init"), Ask(4)), 12, 4),
        ((Ask(8, kind="sidecar"), Ask(8)), 16, 16),
        ((Ask(2, kind="sidecar"), Ask(9, kind="init"), Ask(1)), 11, 3),
        ((Ask(9, kind="init"), Ask(2, kind="sidecar"), Ask(1)), 9, 3),
    ],
)
def test_a_card_is_charged_what_runs_at_one_time(asks, starting, running):
    placement = place(asks, CARDS)
    assert charges(asks, placement) == {0: starting}
    assert charges(asks, placement, initialised=True) == {0: running}


@every_dialect
def test_a_published_inventory_is_read_back(name):
    node = dialect(name).publish(make_cards("n", [16 * GIB] * 3))
    assert [(card.index, card.mib) for card in dialect(name).cards(node)] == [(0, 16384), (1, 16384), (2, 16384)]
    assert dialect(name).cards(dialect(name).publish(())) == ()


@pytest.mark.parametrize("form", ["hami-json", "hami-fields"])
def test_only_a_list_can_show_uneven_cards(form):
    cards = (Card(0, GIB, "GPU-a"), Card(2, 2 * GIB, "GPU-b", healthy=False))
    hami = dialect("hami", inventory={"format": form})
    assert hami.cards(hami.publish(cards)) == cards
    with pytest.raises(ValueError, match="equal cards"):
        dialect("aliyun").publish(cards)


@pytest.mark.parametrize(
    "text", ["{", "[1]", "[{}]", "3", '[{"id":"a","devmem":1e999}]', pytest.param("[" * 100_000, id="deep")]
)
def test_a_bad_inventory_is_malformed(text):
    with pytest.raises(Malformed):
        dialect("hami").cards({"metadata": {"annotations": {"hami.io/node-nvidia-register": text}}})


def test_decisions_are_written_as_each_scheduler_writes_them():
    asks = (Ask(GIB, kind="init"), NO_GPU, Ask(2 * GIB))
    names = ("aliyun", "rainbond", "volcano", "hami")
    written = {name: dialect(name).decide(asks, place(asks, CARDS[1:]), node="n", at=NOW) for name in names}
    assert written["aliyun"]["annotations"] == {
        "ALIYUN_COM_GPU_MEM_IDX": "1",
        "ALIYUN_COM_GPU_MEM_POD": "2",
        "ALIYUN_COM_GPU_MEM_DEV": "16",
        "ALIYUN_COM_GPU_MEM_ASSIGNED": "false",
        "ALIYUN_COM_GPU_MEM_ASSUME_TIME": "1767323045000006000",
    }
    assert written["volcano"]["annotations"].keys() == {"volcano.sh/gpu-index", "volcano.sh/predicate-time"}
    assert written["hami"]["labels"] == {"hami.io/vgpu-node": "n"}
    for key in ("hami.io/vgpu-devices-allocated", "hami.io/vgpu-devices-to-allocate"):
        assert written["hami"]["annotations"][key] == "GPU-b,NVIDIA,1024,0:;;GPU-b,NVIDIA,2048,0:;"
    for name, patch in written.items():
        decided = pod(name, asks, patch["annotations"])
        assert dialect(name).placement(decided, CARDS) == ((CARDS[1],), (), (CARDS[1],))
        assert dialect(name).wrong_amount(decided, place(asks, CARDS[1:])) is None
        assert not dialect(name).is_acknowledged(decided)
        assert dialect(name).is_acknowledged(merged(decided, {"metadata": dialect(name).acknowledge(asks)}))


@pytest.mark.parametrize(
    ("name", "ask", "text", "cause"),
    [
        ("aliyun", Ask(GIB), "", "is missing"),
        ("aliyun", Ask(GIB), "-1", "not a whole number"),
        ("aliyun", Ask(GIB), "2", "not among"),
        ("volcano", Ask(GIB), "0,1", "asks for 1"),
        ("volcano", Ask(cards=2), "1,1", "twice"),
        ("volcano", Ask(cards=2), "1", "asks for 2"),
        ("hami", Ask(GIB), "GPU-z,NVIDIA,1024,0:;", "not among"),
        ("hami", Ask(GIB), "GPU-a:;", "cannot be read"),
        ("hami", Ask(GIB), ";GPU-a,NVIDIA,1024,0:;", "2 entries"),
    ],
)
def test_a_bad_decision_says_why(name, ask, text, cause):
    with pytest.raises(Malformed, match=cause):
        dialect(name).placement(pod(name, (ask,), {dialect(name).decision.cards: text}), CARDS)


@pytest.mark.parametrize("name", ["aliyun", "hami"])
def test_a_wrong_amount_is_noticed(name):
    patch = dialect(name).decide((Ask(GIB),), (CARDS[:1],), node="n", at=NOW)
    assert "for a request of" in dialect(name).wrong_amount(
        pod(name, (Ask(2 * GIB),), patch["annotations"]), (CARDS[:1],)
    )


@pytest.mark.parametrize(
    ("name", "text", "holder"),
    [("volcano", "2026-01-02T03:04:05Z", None), ("hami", "2026-01-02T03:04:05Z,ns,p", ("ns", "p"))],
)
def test_locks(name, text, holder):
    spelling = dialect(name)
    patch = spelling.write_lock(Lock(NOW, ("ns", "p")))
    assert patch == {"annotations": {spelling.lock.key: text}}
    assert spelling.read_lock({"metadata": patch}) == Lock(NOW.replace(microsecond=0), holder)
    assert spelling.read_lock({"metadata": spelling.write_lock(Lock(NOW))}).holder is None
    assert spelling.read_lock({"metadata": spelling.write_lock(None)}) is None


@pytest.mark.parametrize("name", [name for name in AREA.bundled_dialects if dialect(name).health])
@pytest.mark.parametrize("unhealthy", [{1}, {0, 1}, set()])
def test_health_signals_are_read_back(name, unhealthy):
    signal = dialect(name).signal_health("n", CARDS, unhealthy)
    assert dialect(name).unhealthy(signal, signal) == unhealthy


@pytest.mark.parametrize(
    ("name", "cards", "more", "grant"),
    [
        ("aliyun", "1", {"ALIYUN_COM_GPU_MEM_CONTAINER": "4"}, Grant((1,), (4096,))),
        ("aliyun", "no-gpu-has-4GiB-to-run", {"ALIYUN_COM_GPU_MEM_CONTAINER": "4"}, Grant()),
        ("aliyun", "7", {}, Grant()),
        ("rainbond", "GPU-b", {"RAINBOND_COM_GPU_MEM_CONTAINER": "4"}, Grant((1,), (4096,))),
        ("volcano", "0", {"VOLCANO_GPU_ALLOCATED": "4096"}, Grant((0,), (4096,))),
        ("volcano", "all", {}, Grant((0, 1))),
        (
            "hami",
            "GPU-b,GPU-a",
            {"CUDA_DEVICE_MEMORY_LIMIT_0": "10m", "CUDA_DEVICE_MEMORY_LIMIT_1": "20m"},
            Grant((1, 0), (10, 20)),
        ),
    ],
)
def test_grants(name, cards, more, grant):
    assert dialect(name).read_grant({"NVIDIA_VISIBLE_DEVICES": cards, **more}, CARDS) == grant
    assert dialect(name).read_grant(None, CARDS).refused


def test_a_vendor_adds_a_parser_through_an_entry_point(monkeypatch):
    point = EntryPoint("acme", "gpuconform.areas.share.formats:Uuids", share_formats.GROUP)
    monkeypatch.setattr(share_formats, "entry_points", lambda group: EntryPoints([point]))
    acme = dialect("aliyun", decision={"cards": "acme.example/card", "format": "acme"})
    assert acme.placement(pod("aliyun", (Ask(GIB),), {"acme.example/card": "GPU-b"}), CARDS) == ((CARDS[1],),)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"decision": {"format": "index"}}, "decision.format: unknown format 'index'; did you mean 'indexes'"),
        ({"decision": {"format": "hami-json"}}, "not a subclass of DecisionFormat"),
        ({"decision": {"marks": {"time": {"value": "{unixns}"}}}}, "did you mean 'unix-ns'"),
        ({"inventory": {"count": ""}}, "inventory: needs either count"),
        ({"resources": {"unit-mib": 0}}, "resources.unit-mib"),
        ({"lock": {"key": "k", "value": "x"}}, "lock.value: must contain"),
    ],
)
def test_a_bad_dialect_names_the_key(override, message):
    with pytest.raises(BadInput, match=message):
        dialect("aliyun", **override)
