"""Conditions on what a device plugin says of its node: the registration, the device list, the cards and their health.

The node's status is there on any cluster. Entries of the kubelet stand-in add what only the kubelet can see.
"""

from gpuconform.areas.share.cards import Card, Malformed
from gpuconform.areas.share.plugin.handshakes import dialect_of, notes_on, offered_mib, real_cards
from gpuconform.areas.share.table import ShareSection
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import quantity


def shares_memory(view: View) -> bool:
    return view.tables[ShareSection].memory


def resource_of(view: View) -> str:
    return dialect_of(view).device_resource(whole=not shares_memory(view))


def _node(view: View, name: str) -> Obj:
    return view.get(NODE, name) or {"metadata": {}}


def device_count(view: View, node: str, part: str) -> int:
    return int(quantity(_node(view, node).get("status", {}).get(part, {}).get(resource_of(view), 0)))


def _last(view: View, type_: str, node: str) -> Entry:
    return next((each for each in notes_on(view, type_, node)[::-1] if each["resource"] == resource_of(view)), {})


def _is_simulated(view: View, node: str) -> bool:
    return any(entry["simulated"] for entry in notes_on(view, "gpu-node", node))


def ids_of(view: View, card: Card) -> int:
    dialect = dialect_of(view)
    return dialect.inventory.slots or (dialect.units(offered_mib(view, card)) if shares_memory(view) else 1)


def published(view: View, node: str) -> tuple[tuple[Card, ...], str]:
    """The cards that a scheduler would read off the node, and the same in words."""
    try:
        cards = dialect_of(view).cards(_node(view, node), real_cards(view, node))
    except Malformed as error:
        return (), f"on node {node}, {error}"
    return cards, f"node {node} shows " + (f"cards of {[card.mib for card in cards]} MiB" if cards else "no cards")


@condition("the device plugin of node {node} calls the kubelet", name="inventory/calls-kubelet")
def calls_kubelet(view: View, node: str) -> Seen:
    called = notes_on(view, "registered", node) or notes_on(view, "registration-refused", node)
    called_a_real_one = device_count(view, node, "allocatable")
    return seen(called or called_a_real_one, f"no device plugin has registered with the kubelet of node {node}", node)


@condition(
    "the kubelet of node {node} refuses a registration",
    opposite="the kubelet of node {node} refuses no registration",
    name="inventory/registration-refused",
)
def registration_refused(view: View, node: str) -> Seen:
    errors = [entry["error"] for entry in notes_on(view, "registration-refused", node)]
    return seen(errors, f"the kubelet refused the registration: {errors[0]}" if errors else "none was refused", node)


@condition("the device plugin of node {node} is registered and lists healthy devices", name="inventory/serving")
def serving(view: View, node: str) -> Seen:
    resource, registered, lost = resource_of(view), _last(view, "registered", node), _last(view, "stream-lost", node)
    if _is_simulated(view, node):
        if not registered:
            others = sorted({entry["resource"] for entry in notes_on(view, "registered", node)})
            return seen(False, f"{resource} is not registered" + "".join(f"; {each} is" for each in others), node)
        if any(entry["seq"] > registered["seq"] for entry in notes_on(view, "kubelet-restarted", node)):
            return seen(False, f"{resource} has not been registered since the kubelet restarted", node)
        if lost and lost["seq"] > registered["seq"]:
            return seen(False, f"the device list of {resource} ended: {lost['error']}", node)
    allocatable = _node(view, node).get("status", {}).get("allocatable", {})
    for other in dialect_of(view).inventory.totals:
        if not quantity(allocatable.get(other, 0)):
            return seen(False, f"node {node} has 0 allocatable {other}", node)
    count = device_count(view, node, "allocatable")
    return seen(count, f"node {node} has {count} allocatable {resource}", node)


@condition(
    "the device list of node {node} is too large for the kubelet",
    opposite="the device list of node {node} is small enough for the kubelet",
    name="inventory/list-too-large",
)
def list_too_large(view: View, node: str) -> Seen:
    for lost in notes_on(view, "stream-lost", node):
        if lost.get("too-large"):
            return seen(True, f"the device list of {lost['resource']} ended: {lost['error']}", node)
    return seen(False, "no list was too large", node)


@condition("node {node} shows its cards", name="inventory/shows-cards")
def shows_cards(view: View, node: str) -> Seen:
    return seen(*published(view, node), node)


@condition("the devices and cards that node {node} shows are those that NVML has", name="inventory/agrees-with-nvml")
def agrees_with_nvml(view: View, node: str) -> Seen:
    real, listing, unit = real_cards(view, node), _last(view, "devices", node), dialect_of(view).resources.unit_mib
    truth = f"NVML has cards of {[card.mib for card in real]} MiB"
    if listing and listing["listed"] != listing["distinct"]:
        return seen(False, f"of {listing['listed']} device ids, only {listing['distinct']} are distinct", node)
    if (count := device_count(view, node, "capacity")) != (due := sum(ids_of(view, card) for card in real)):
        return seen(False, f"{truth}, which makes {due} of {resource_of(view)}, and node {node} has {count}", node)
    cards, shown = published(view, node)
    agree = len(cards) == len(real) and all(
        card.uuid in ("", true.uuid)
        and card.index == true.index
        and (not shares_memory(view) or card.mib == offered_mib(view, true) // unit * unit)
        for card, true in zip(sorted(cards, key=lambda card: card.index), real, strict=True)
    )
    names = "".join(f", card {card.index} being {card.uuid}" for card in cards if card.uuid)
    return seen(agree, f"{truth}, and {shown}{names}", node)


@condition(
    "node {node} shows a card as larger than it is",
    opposite="node {node} shows no card as larger than it is",
    name="inventory/card-oversized",
)
def card_oversized(view: View, node: str) -> Seen:
    real = {card.index: card for card in real_cards(view, node)}
    cards, shown = published(view, node)
    for card in cards:
        if card.index in real and card.mib > offered_mib(view, real[card.index]):
            return seen(True, f"{shown}, but card {card.index} has {real[card.index].mib} MiB", node)
    return seen(False, shown, node)


def signalled(view: View, node: str) -> frozenset[int]:
    config_maps = [entry["object"] for entry in notes_on(view, "health-config-map", node)]
    try:
        return dialect_of(view).unhealthy(
            _node(view, node), config_maps[-1] if config_maps else None, real_cards(view, node)
        )
    except Malformed:
        return frozenset()


def _health(view: View, node: str) -> tuple[frozenset[int], int, str]:
    """The cards that are known to be marked, the number of unhealthy devices, and both in words."""
    samples = _last(view, "devices", node).get("unhealthy-samples", ())
    in_ids = {card.index for card in real_cards(view, node) if any(card.uuid in sample for sample in samples)}
    marked, devices = signalled(view, node) | in_ids, device_count(view, node, "capacity")
    down = devices - device_count(view, node, "allocatable")
    cards = f"cards {sorted(marked)} are" if len(marked) > 1 else f"card {min(marked)} is" if marked else "no card is"
    return marked, down, f"on node {node}, {down} of {devices} devices are unhealthy, and {cards} marked so"


@condition(
    "card {card} of node {node} is published as unhealthy",
    opposite="card {card} of node {node} is not published as unhealthy",
    name="inventory/card-unhealthy",
)
def card_unhealthy(view: View, node: str, card: int) -> Seen:
    """In the device list, or in the dialect's own signal."""
    marked, down, text = _health(view, node)
    all_its_devices = down >= ids_of(view, real_cards(view, node)[card]) and marked <= {card}
    return seen(card in signalled(view, node) or all_its_devices, text, node)


@condition(
    "a card of node {node} that has not failed is published as unhealthy",
    opposite="no sound card of node {node} is published as unhealthy",
    name="inventory/sound-card-unhealthy",
)
def sound_card_unhealthy(view: View, node: str, failed: list[int]) -> Seen:
    marked, down, text = _health(view, node)
    if _last(view, "stream-lost", node).get("seq", 0) > _last(view, "devices", node).get("seq", 0):
        down = 0  # the kubelet takes out every device of a plugin that has gone, which says nothing of its cards
    allowed = sum(ids_of(view, card) for card in real_cards(view, node) if card.index in failed)
    truth = f"only card {failed[0]} has failed" if failed else "no card has failed"
    return seen(marked - set(failed) or down > allowed, f"{text}, though {truth}", node)


@condition(
    "the scheduler has been told that card {card} of node {node} is unhealthy", name="inventory/signalled-unhealthy"
)
def signalled_unhealthy(view: View, node: str, card: int) -> Seen:
    return seen(card in signalled(view, node), _health(view, node)[2], node)


@condition(
    "a pod is bound with a decision for card {card} of node {node}",
    opposite="no pod is bound with a decision for card {card} of node {node}",
    name="inventory/card-given-out",
)
def card_given_out(view: View, node: str, card: int) -> Seen:
    cards = real_cards(view, node)
    for pod in view.pods_on(node):
        try:
            placement = dialect_of(view).placement(pod, cards)
        except Malformed:
            continue
        if any(cards[card] in given for given in placement):
            text = f"pod {pod['metadata']['name']} was bound with a decision for card {card}, which has failed"
            return seen(True, text, pod, node)
    return seen(False, f"no pod has card {card}", node)
