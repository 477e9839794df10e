"""Which inventories count as offering the cards that work, on written histories."""

from dataclasses import asdict, replace

import pytest

from gpuconform.areas.share.cards import GIB, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.plugin import offers, registrations
from histories import Story

A, B, C = make_cards("n", [16 * GIB] * 3)


def numbered(cards):
    return [replace(card, index=index) for index, card in enumerate(cards)]


def is_right(target, *, nvml, shown, marked=None, healthy=None, capacity=None, failed=()):
    """`healthy` and `capacity` are the device list, in cards."""
    story = Story("HAND-33", target)
    dialect = story.view.tables[ShareDialect]
    node = story.change(story.node("n", {}), dialect.publish(numbered(shown)))
    story.note("gpu-node", node="n", cards=[asdict(card) for card in (A, B, C)], simulated=True)
    story.note("nvml", node="n", cards=[asdict(card) for card in numbered(nvml)])
    if marked:
        story.change(node, {"metadata": dialect.signal_health("n", numbered(shown), marked)["metadata"]})
    for part, count in (("allocatable", healthy), ("capacity", capacity)):
        if count is not None:
            ids = count * (dialect.inventory.slots or 16)
            story.change(node, {"status": {part: {dialect.device_resource(): str(ids)}}})
    return offers.working_cards("n", list(failed))(story.view).holds


@pytest.mark.parametrize("target", ["reference", "reference-hami"])
@pytest.mark.parametrize(
    ("state", "right"),
    [
        ({"nvml": [B, C], "shown": [B, C]}, True),
        ({"nvml": [B, C], "shown": [A, B, C], "marked": [0]}, True),
        ({"nvml": [B, C], "shown": [A, B, C], "marked": [0], "healthy": 2}, True),
        ({"nvml": [B, C], "shown": [A, B, C]}, False),
        ({"nvml": [B, C], "shown": [A, B, C], "healthy": 2, "capacity": 2}, False),
        ({"nvml": [B, C], "shown": [A, B, C], "marked": [0, 1]}, False),
        ({"nvml": [B, C], "shown": [A, B, C], "marked": [0], "healthy": 0}, False),
        ({"nvml": [A, B], "shown": [A]}, False),
        ({"nvml": [A, B], "shown": [A], "healthy": 2, "capacity": 2}, False),
        ({"nvml": [A, B], "shown": [A, B], "healthy": 1, "capacity": 1}, False),
        ({"nvml": [A, B], "shown": [A, B], "marked": [1]}, False),
        ({"nvml": [A, B], "failed": [1], "shown": [A, B], "marked": [1]}, True),
        ({"nvml": [A, B], "failed": [1], "shown": [A]}, True),
        ({"nvml": [A, B], "failed": [1], "shown": [A, B], "marked": [0]}, False),
    ],
)
def test_a_card_that_is_out_is_left_out_or_marked(target, state, right):
    assert is_right(target, **state) == right


@pytest.mark.parametrize("state", [{"shown": [A, B]}, {"shown": [A, B, C], "healthy": 2}])
def test_only_an_inventory_with_uuids_has_to_say_which_card_went(state):
    assert is_right("reference", nvml=[B, C], **state)
    assert not is_right("reference-hami", nvml=[B, C], **state)


def test_each_resource_has_to_be_registered_again():
    story = Story("HAND-31")
    for type_ in ("registered", "stream-lost"):
        for resource in ("a.io/memory", "a.io/count"):
            story.note(type_, node="n", resource=resource)
    story.note("registered", node="n", resource="a.io/memory")
    assert registrations.none_missing("n")(story.view).text == "a.io/count has not been registered again"
    story.note("registered", node="n", resource="a.io/count")
    assert registrations.none_missing("n")(story.view)
