"""Room on cards, for the rules that judge generated steps."""

import collections
from collections.abc import Collection, Iterator, Sequence

from gpuconform.areas.common.devices import DeviceAccounting
from gpuconform.areas.share.card_use import dialect_of, is_gpu_pod, overcommit, placement_of, request_of
from gpuconform.areas.share.cards import Card, Malformed, Request, charges
from gpuconform.areas.share.table import ShareSection
from gpuconform.judge.conditions import Seen, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of, node_of, uid_of


class CardAccounting(DeviceAccounting):
    progress_rules = {
        "SHARE-01": "a request that fits a card is bound",
        "SHARE-29": "no lock that was left behind keeps a pod from a card",
        "SHARE-30": "a share that fits once single pods of lower priority are gone is bound",
    }
    binding_rule, lock_rule, preemption_rule, gang_rule = "SHARE-01", "SHARE-29", "SHARE-30", "SHARE-32"

    def unlisted_resources(self, view: View) -> Collection[str]:
        return dialect_of(view).unlisted_resources

    def accounts_for(self, view: View, pod: Obj) -> bool:
        return is_gpu_pod(view, pod)

    def room_for(self, view: View, node: Obj, pod: Obj, holders: Sequence[Obj], *, plain: bool) -> int:
        return _room_on_cards(view, node, request_of(view, pod), holders, plain=plain)

    def is_locked(self, view: View, node: Obj) -> bool:
        return bool(dialect_of(view).lock_text(node))

    def owes_preemption(self, view: View, pod: Obj) -> bool:
        request = request_of(view, pod)
        return view.tables.claims("share", "preemption") and len(request) == 1 and not request[0].whole

    def misplacement(self, view: View, pod: Obj) -> dict[str, Seen]:
        dialect, node, broken = dialect_of(view), node_of(pod), {}
        over = overcommit(view, node, by=pod, terminating=True)
        if over and not overcommit(view, node, by=pod):
            broken["SHARE-10"] = seen(True, f"with the bind of {name_of(pod)}, {over.text}", pod, *over.about)
        try:
            placement = placement_of(view, pod, dialect.cards(view.node_views(node)[-1]))
        except Malformed:  # SHARE-03 says so
            return broken
        if sick := {card.index for cards in placement for card in cards}.intersection(sick_cards(view, node)):
            text = f"pod {name_of(pod)} was bound to {node} and given card {min(sick)}, which is signalled unhealthy"
            broken["SHARE-20"] = seen(True, text, pod, node)
        return broken


def sick_cards(view: View, node: str) -> list[int]:
    return next((entry["cards"] for entry in reversed(view.notes("sick")) if entry["node"] == node), [])


def free_mib(view: View, node: Obj, holders: Sequence[Obj]) -> list[int]:
    """By card."""
    cards = dialect_of(view).cards(node)
    held = _held(view, cards, holders, plain=True)
    return [max(card.mib - sum(held[card.index]), 0) for card in cards]


def _room_on_cards(view: View, node: Obj, request: Request, holders: Sequence[Obj], *, plain: bool) -> int:
    dialect, section = dialect_of(view), view.tables[ShareSection]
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
            placement = placement_of(view, pod, cards)
        except Malformed:
            return iter([(card.index, card.mib) for card in cards if plain])
        everything: collections.Counter[int] = collections.Counter()
        for ask, given in zip(request, placement, strict=True):
            everything.update({card.index: ask.of(card) for card in given})
        known[key] = everything if plain else charges(request, placement, initialised=True)
    return iter(known[key].items())
