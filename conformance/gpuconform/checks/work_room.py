"""How many copies of a pod the nodes have room for, whichever node and card a scheduler prefers.

Copies of one pod pack the same way under every policy, so the count is exact. What is uncertain is what a scheduler
knows, and so there are two counts: the room that is plainly there, and the most that it could believe in.
"""

import collections
from collections.abc import Callable, Iterator, Sequence

from gpuconform.cards import Card, Malformed, Request, charges
from gpuconform.checks.card_use import dialect_of, is_gpu_pod, request_of
from gpuconform.checks.gangs import GANG_LABEL
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import allocatable_of, labels_of, name_of, requests_of, uid_of

Frees = Callable[[Obj], object]
"""Says of a bound pod that its room counts as free."""


def plain_room(view: View, pod: Obj, frees: Frees, *, locked: bool = True) -> int:
    """With `locked` off, a node whose lock is taken has none."""
    wants_cards = is_gpu_pod(view, pod)
    return sum(
        _room_on(view, node, pod, [each for each in view.pods_on(name_of(node)) if not frees(each)], plain=True)
        for node in view.all(NODE)
        if locked or not (wants_cards and dialect_of(view).lock_text(node))
    )


def believable_room(view: View, pod: Obj, frees: Frees) -> int:
    """Under the kindest version of each node, and without pods that the implementation made, such as placeholders."""
    room = 0
    for name in view.node_names():
        ours = (each for each in view.known_pods_on(name) if GANG_LABEL in labels_of(each) or _is_planted(view, each))
        holders = [each for each in ours if not frees(each)]
        room += max(_room_on(view, node, pod, holders, plain=False) for node in view.node_views(name))
    return room


def admits(node: Obj, pod: Obj) -> bool:
    """Knows only the selectors, taints and tolerations that the kit writes."""
    spec = node.get("spec") or {}
    tolerated = {each.get("key") for each in pod["spec"].get("tolerations", ())}
    return (
        pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items()
        and not spec.get("unschedulable")
        and all(taint["key"] in tolerated for taint in spec.get("taints") or ())
    )


def sick_cards(view: View, node: str) -> list[int]:
    return next((entry["cards"] for entry in reversed(view.notes("sick")) if entry["node"] == node), [])


def free_mib(view: View, node: Obj, holders: Sequence[Obj]) -> list[int]:
    """By card."""
    cards = dialect_of(view).cards(node)
    held = _held(view, cards, holders, plain=True)
    return [max(card.mib - sum(held[card.index]), 0) for card in cards]


def asks_of(view: View, pod: Obj) -> collections.Counter[str]:
    """In thousandths."""
    known: dict[str, collections.Counter[str]] = view.memo.setdefault("work requests", {})
    if uid_of(pod) not in known:
        known[uid_of(pod)] = requests_of(pod)
    return known[uid_of(pod)]


def _is_planted(view: View, pod: Obj) -> bool:
    return uid_of(pod) in view.planted


def _room_on(view: View, node: Obj, pod: Obj, holders: Sequence[Obj], *, plain: bool) -> int:
    if not admits(node, pod):
        return 0
    has, counts = allocatable_of(node), []
    for resource, amount in asks_of(view, pod).items():
        if resource not in view.areas.unlisted_resources:
            free = int(has.get(resource, 0) * 1000) - sum(asks_of(view, each)[resource] for each in holders)
            counts.append(max(free // amount, 0))
    if is_gpu_pod(view, pod) and min(counts):
        counts.append(_room_on_cards(view, node, request_of(view, pod), holders, plain=plain))
    return min(counts)


def _room_on_cards(view: View, node: Obj, request: Request, holders: Sequence[Obj], *, plain: bool) -> int:
    dialect, section = dialect_of(view), view.areas.share
    assert section
    cards, asks = dialect.cards(node), [ask for ask in request if ask.cards]
    held = _held(view, cards, holders, plain=plain)
    usable = [card for card in cards if not plain or card.index not in sick_cards(view, name_of(node))]
    if asks[0].whole:
        return sum(not held[card.index] for card in usable) // sum(ask.cards for ask in asks)
    limit, room = section.max_pods_per_card or dialect.inventory.slots, 0
    for card in usable:
        # Several containers plainly fit where one card takes them all, and may fit where the largest does.
        size = (sum if plain else max)([ask.of(card) for ask in asks])
        copies = (card.mib - sum(held[card.index])) // size
        if plain and limit:
            copies = min(copies, (limit - len(held[card.index])) // len(asks))
        room += max(copies, 0)
    return room


def _held(view: View, cards: Sequence[Card], holders: Sequence[Obj], *, plain: bool) -> dict[int, list[int]]:
    """By card, one amount for each container that may be on it."""
    held: dict[int, list[int]] = collections.defaultdict(list)
    for pod in holders:
        if is_gpu_pod(view, pod):
            others = [0] * (len(request_of(view, pod)) - 1)
            for index, mib in _charges(view, pod, cards, plain=plain):
                held[index] += [mib, *others]
    return held


def _charges(view: View, pod: Obj, cards: Sequence[Card], *, plain: bool) -> Iterator[tuple[int, int]]:
    """A scheduler may go on charging an init container, or add it to the others. A bad decision may be anywhere."""
    known: dict[tuple[str, bool], dict[int, int]] = view.memo.setdefault("work charges", {})
    if (key := (uid_of(pod), plain)) not in known:
        request = request_of(view, pod)
        try:
            placement = dialect_of(view).placement(pod, cards)
        except Malformed:
            return iter([(card.index, card.mib) for card in cards if plain])
        everything: collections.Counter[int] = collections.Counter()
        for ask, given in zip(request, placement, strict=True):
            everything.update({card.index: ask.of(card) for card in given})
        known[key] = everything if plain else charges(request, placement, initialised=True)
    return iter(known[key].items())
