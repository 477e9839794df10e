"""Conditions on what a driver has published for its node, and on its registration."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuconform.areas.dra.driver.table import driver_table
from gpuconform.areas.dra.kinds import SLICE
from gpuconform.areas.dra.reading import DeviceId, current_pools
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.history import Entry


class Offer(NamedTuple):
    """A published device that is a card."""

    card: int
    id: DeviceId
    node: str
    is_partition: bool


def is_for_a_node_of(obj: Obj, scenario: str) -> bool:
    """Whether an object is a slice that a driver has published for one of the scenario's nodes."""
    spec = obj.get("spec") or {}
    if "driver" not in spec or not isinstance(spec.get("pool"), dict):
        return False
    return any(name.startswith(f"{scenario}-") for name in (spec.get("nodeName", ""), spec["pool"].get("name", "")))


def notes_on(view: View, type_: str, node: str) -> list[Entry]:
    return [each for each in view.notes(type_) if each["node"] == node]


def _cards(view: View, node: str) -> list[Obj]:
    return list(notes_on(view, "dra-node", node)[-1]["cards"])


def _pools(view: View) -> dict[tuple[str, str], list[Obj]]:
    return {key: [each["spec"] for each in slices] for key, slices in current_pools(view.all(SLICE)).items()}


def offers(view: View, node: str) -> Iterator[Offer]:
    table, cards = driver_table(view.tables), _cards(view, node)
    for (driver, pool), specs in _pools(view).items():
        for spec, device in ((each, device) for each in specs for device in each.get("devices") or ()):
            if (card := table.card_of(driver, device, cards)) is not None:
                place = spec.get("nodeName") or device.get("nodeName", "")
                yield Offer(card, DeviceId(driver, pool, device["name"]), place, "consumesCounters" in device)


@condition("the DRA driver of node {node} shows a sign of life", name="driver/alive")
def is_alive(view: View, node: str) -> Seen:
    has_socket = notes_on(view, "dra-registered", node) or notes_on(view, "dra-not-registered", node)
    is_there = bool(has_socket or has_devices(node)(view))
    return seen(is_there, "it has" if is_there else "it has no socket in plugins_registry, and no ResourceSlice", node)


@condition("a device is published for node {node}", name="driver/has-devices")
def has_devices(view: View, node: str) -> Seen:
    specs = [spec for specs in _pools(view).values() for spec in specs]
    count = sum(
        len(each.get("devices") or ()) for each in specs if node in (each.get("nodeName"), each["pool"]["name"])
    )
    return seen(count, f"{count} are published", node)


@condition("at least {count} of the cards of node {node} are published", name="driver/has-cards")
def has_cards(view: View, node: str, count: int) -> Seen:
    found = len({each.card for each in offers(view, node)})
    return seen(found >= count, f"{found} are published", node)


@condition("each card of node {node} is published once, for that node and in a complete pool", name="driver/inventory")
def is_complete(view: View, node: str) -> Seen:
    found, pools = list(offers(view, node)), _pools(view)
    for card in _cards(view, node):
        own = [each for each in found if each.card == card["index"]]
        if not own:
            return seen(False, f"card {card['index']} is in no ResourceSlice", node)
        if len(own) > 1 and not all(each.is_partition for each in own):
            return seen(False, f"card {card['index']} is published as {', '.join(e.id.device for e in own)}", node)
    for each in found:
        specs = pools[each.id.driver, each.id.pool]
        if each.node != node:
            return seen(False, f"device {each.id.device} has the nodeName {each.node or 'of no node'}", node)
        if counts := {spec["pool"].get("resourceSliceCount", 0) for spec in specs} - {len(specs)}:
            text = f"pool {each.id.pool} has {len(specs)} slice(s), and a resourceSliceCount of {min(counts)}"
            return seen(False, text, node)
        if sum(device["name"] == each.id.device for spec in specs for device in spec.get("devices") or ()) > 1:
            return seen(False, f"pool {each.id.pool} has two devices named {each.id.device}", node)
    return seen(True, "each is", node)


@condition("the cards of node {node} are published under the names that they had", name="driver/same-names")
def keeps_names(view: View, node: str, names: list[list[str]]) -> Seen:
    """`names` has the driver, pool and device of each card."""
    found = list(offers(view, node))
    for card, earlier in enumerate(names):
        if DeviceId(*earlier) not in (now := [each.id for each in found if each.card == card]):
            fate = f"is now {'/'.join(now[0])}" if now else "is in no ResourceSlice"
            return seen(False, f"card {card} was {'/'.join(earlier)}, and {fate}", node)
    return seen(True, "they are", node)


@condition("the driver {driver} is registered with the kubelet of node {node}", name="driver/registered")
def is_registered(view: View, node: str, driver: str, after: int) -> Seen:
    """Since the entry `after`."""
    names = {each["driver"] for each in notes_on(view, "dra-registered", node) if each["seq"] > after}
    if driver in names:
        return seen(True, "it is", node)
    causes = [f"a driver has registered as {name!r}, which is not the name in the slices" for name in sorted(names)]
    causes += [each["text"] for each in reversed(notes_on(view, "dra-not-registered", node)) if each["seq"] > after]
    no_socket = "no new socket has appeared in plugins_registry, under {kubelet-dir} or /var/lib/kubelet"
    return seen(False, next(iter(causes), no_socket), node)
