"""How a scheduler says which cards a pod has, and how a device plugin acknowledges that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import Field

from gpuconform.areas.share import dialect_tables as tables
from gpuconform.areas.share.cards import Card, Malformed, Placement, Request, Share, charges, find_card
from gpuconform.areas.share.dialect_tables import fill
from gpuconform.areas.share.formats import decision_format
from gpuconform.areas.share.spelling.inventories import Inventories
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import annotations_of, labels_of


class Decisions(Inventories):
    decision: tables.Decision
    reservation: tables.Reservation | None = None
    acknowledgement: tables.Acknowledgement = Field(default_factory=tables.Acknowledgement)

    @property
    def per_container(self) -> bool:
        """Whether a pod's containers can be given different cards."""
        return decision_format(self.decision.format).per_container

    def needs_decision(self, request: Request) -> bool:
        return any(ask.cards if self.decision.whole_cards else ask.is_share for ask in request)

    def has_decision(self, pod: Obj) -> bool:
        return bool(self.cards_text(pod))

    def cards_text(self, pod: Obj) -> str | None:
        key = self.decision.cards
        if not self.decision.in_labels:
            return annotations_of(pod).get(key)
        named = [value for name, value in sorted(labels_of(pod).items()) if name == key or name.startswith(f"{key}/")]
        return ",".join(named) if named else None

    def with_cards_text(self, text: str) -> dict[str, Any]:
        """The `metadata` patch after which `cards_text` gives this."""
        key = self.decision.cards
        if not self.decision.in_labels:
            return {"annotations": {key: text}}
        return {"labels": {f"{key}/{name}": name for name in text.split(",")} if "," in text else {key: text}}

    def decision_text(self, pod: Obj) -> dict[str, str]:
        """What says which cards and how much, and must outlive the bind."""
        texts = {self.decision.amount: annotations_of(pod).get(self.decision.amount)}
        return {
            key: text for key, text in ({self.decision.cards: self.cards_text(pod)} | texts).items() if text is not None
        }

    def shares(self, pod: Obj, reserved: Mapping[str, int] = {}) -> list[list[Share]]:
        """The decision as it is written, not yet compared with the request or the node.

        `reserved` has the index of each group's card, for a dialect with reservations.
        """
        key, parser = self.decision.cards, decision_format(self.decision.format)
        if not (text := self.cards_text(pod)):
            raise Malformed(f"{key} is missing")
        try:
            entries = parser.read(text)
        except ValueError as error:
            raise Malformed(f"{key} = {text[:200]!r} cannot be read: {error}") from None
        if self.reservation:
            entries = [[_of_group(share, reserved) for share in entry] for entry in entries]
        if not parser.per_container:
            return entries
        rest = iter(entries)
        return [*(next(rest, []) if parser.has_entry(ask) else [] for ask in self.request(pod)), *rest]

    def placement(self, pod: Obj, cards: Sequence[Card], reserved: Mapping[str, int] = {}) -> Placement:
        """Each container's cards. Raises Malformed unless the decision gives it the right number of these cards."""
        request, entries = self.request(pod), self.shares(pod, reserved)
        if not self.per_container:
            return _spread(request, _resolve(entries[0], cards))
        if any(entries[len(request) :]):
            raise Malformed(f"the decision has {len(entries)} entries for {len(request)} containers")
        placement = tuple(_resolve(entry, cards) for entry in entries[: len(request)])
        for position, (ask, given) in enumerate(zip(request, placement, strict=True), 1):
            if len(given) != ask.cards:
                raise Malformed(f"container {position} asks for {ask.cards} card(s) and is given {len(given)}")
        return placement

    def wrong_amount(self, pod: Obj, placement: Placement, reserved: Mapping[str, int] = {}) -> str | None:
        """Says how an amount that the decision records differs from the request."""
        request, entries = self.request(pod), self.shares(pod, reserved)
        # With init containers, "the pod's total" has three fair readings. Whether the card has room is judged apart.
        apps = tuple(() if ask.kind != "app" else cards for ask, cards in zip(request, placement, strict=True))
        loads = [*(charges(request, placement, initialised=done) for done in (False, True)), charges(request, apps)]
        for share, card, fair in self._recorded(request, entries, placement, loads):
            if share.mib not in (None, *fair):
                return f"it records {share.mib} MiB on card {card.index} for a request of {fair[0]} MiB"
        if not self.decision.amount:
            return None
        totals = [sum(load.values()) for load in loads[:2]]
        totals.append(sum(ask.mib or 0 for ask in request if ask.kind == "app"))
        text = annotations_of(pod).get(self.decision.amount)
        if text in [str(self.units(total)) for total in totals]:
            return None
        return f"{self.decision.amount} is {text!r} for a request of {self.units(totals[0])}"

    def _recorded(
        self, request: Request, entries: list[list[Share]], placement: Placement, loads: list[dict[int, int]]
    ) -> list[tuple[Share, Card, list[int]]]:
        """Each share of the decision with its card, and the amounts that it may record."""
        if self.per_container:
            rows = zip(request, entries, placement, strict=False)
            return [(share, card, [ask.of(card)]) for ask, *pair in rows for share, card in zip(*pair, strict=True)]
        cards = _resolve(entries[0], [card for given in placement for card in given])
        return [
            (share, card, [load.get(card.index, 0) for load in loads])
            for share, card in zip(entries[0], cards, strict=True)
        ]

    def decide(self, request: Request, placement: Placement, *, node: str, at: datetime) -> dict[str, Any]:
        """The `metadata` patch that a scheduler makes before it binds. With reservations, a UUID is a group."""
        load, parser = charges(request, placement), decision_format(self.decision.format)
        used = list(dict.fromkeys(card for cards in placement for card in cards))
        pairs = zip(request, placement, strict=True)
        entries = [[(card, ask.of(card)) for card in cards] for ask, cards in pairs if parser.has_entry(ask)]
        text = parser.write(entries if self.per_container else [[(card, load[card.index]) for card in used]])
        seconds = int(at.timestamp())
        values = {"node": node, "card-size": self.units(used[0].mib), "unix": seconds}
        values["unix-ns"] = seconds * 10**9 + at.microsecond * 1000
        marks, named = [mark for mark in self.decision.marks.values() if mark.key], self.with_cards_text(text)
        annotations = {
            **named.get("annotations", {}),
            self.decision.amount: str(self.units(sum(load.values()))),
            self.acknowledgement.remaining: text,
            self.acknowledgement.key: self.acknowledgement.waiting,
            **{mark.key: fill(mark.value, values) for mark in marks},
        }
        return {
            "annotations": {key: value for key, value in annotations.items() if key and value},
            "labels": named.get("labels", {}) | {mark.key: fill(mark.value, values) for mark in marks if mark.label},
        }

    def is_acknowledged(self, pod: Obj) -> bool:
        words = self.acknowledgement
        return not words.key or annotations_of(pod).get(words.key) == words.done

    def acknowledge(self, request: Request) -> dict[str, Any]:
        """The `metadata` patch that a device plugin has made by a pod's last grant."""
        words, parser = self.acknowledgement, decision_format(self.decision.format)
        annotations = {words.key: words.done} if words.key else {}
        if words.remaining:
            annotations[words.remaining] = parser.write([() for ask in request if parser.has_entry(ask)])
        return {"annotations": annotations}


def _of_group(share: Share, reserved: Mapping[str, int]) -> Share:
    if (group := str(share.card)) not in reserved:
        raise Malformed(f"the decision names the group {group!r}, for which no card of the node is reserved")
    return replace(share, card=reserved[group])


def _resolve(shares: Sequence[Share], cards: Sequence[Card]) -> tuple[Card, ...]:
    found: list[Card] = []
    for share in shares:
        card = find_card(cards, share.card)
        if card is None:
            raise Malformed(f"the decision names card {share.card!r}, which is not among the node's {len(cards)}")
        if card in found:
            raise Malformed(f"the decision names card {share.card!r} twice")
        found.append(card)
    return tuple(found)


def _spread(request: Request, cards: tuple[Card, ...]) -> Placement:
    """Shares out one list for a whole pod: every share is on the same cards, and whole cards are dealt in order."""
    placement, dealt, needed = [], 0, 0
    for ask in request:
        first = dealt if ask.whole else 0
        placement.append(cards[first : first + ask.cards])
        needed = max(needed, first + ask.cards)
        if ask.whole and ask.kind != "init":
            dealt += ask.cards
    if needed != len(cards):
        raise Malformed(f"the pod asks for {needed} card(s) and is given {len(cards)}")
    return tuple(placement)
