"""A share dialect: how one family spells requests, inventories, decisions, locks, health and grants.

Every method is pure. Readers take objects as the API gives them, and writers return JSON merge patches.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from gpuconform.areas.share import dialect_tables as tables
from gpuconform.areas.share.cards import (
    Ask,
    Card,
    Grant,
    Lock,
    Malformed,
    Placement,
    Request,
    Share,
    charges,
    find_card,
)
from gpuconform.areas.share.dialect_tables import fill, match
from gpuconform.areas.share.formats import decision_format, inventory_format, natural
from gpuconform.config.files import Model
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import annotations_of, quantity

_MOST_CARDS = 64


class ShareDialect(Model):
    resources: tables.Resources
    inventory: tables.Inventory
    decision: tables.Decision
    acknowledgement: tables.Acknowledgement
    lock: tables.NodeLock | None = None
    health: tables.Health | None = None
    grant: tables.Environment = Field(default_factory=tables.Environment)

    # Requests

    @property
    def unlisted_resources(self) -> frozenset[str]:
        """What pods ask for but no node lists."""
        names = self.resources
        return frozenset({names.memory, names.percent} - {self.device_resource(), ""})

    def units(self, mib: int) -> int:
        return mib // self.resources.unit_mib

    def device_resource(self, *, whole: bool = False) -> str:
        """The resource that the device plugin registers."""
        return self.resources.cards if whole or self.inventory.slots else self.resources.memory

    def limits(self, ask: Ask) -> dict[str, str]:
        names = self.resources
        if not ask.cards:
            return {}
        if ask.whole:
            limits = {names.cards: ask.cards}
        else:
            limits = {names.percent: ask.percent} if ask.mib is None else {names.memory: self.units(ask.mib)}
            if names.shares_name_cards:
                limits[names.cards] = ask.cards
        if "" in limits or (ask.mib or 0) % names.unit_mib or (ask.cards > 1 and names.cards not in limits):
            raise ValueError(f"this dialect cannot spell {ask}")
        return {name: str(amount) for name, amount in limits.items()}

    def containers(self, request: Request, template: Obj) -> dict[str, list[dict[str, Any]]]:
        """The `containers` and `initContainers` of a pod's spec: copies of the template, named c0, c1 and so on."""
        spec: dict[str, list[dict[str, Any]]] = {}
        for position, ask in enumerate(request):
            resources = template.get("resources", {})
            limits = {**resources.get("limits", {}), **self.limits(ask)}
            container = {**template, "name": f"c{position}", "resources": {**resources, "limits": limits}}
            if ask.kind == "sidecar":
                container["restartPolicy"] = "Always"
            spec.setdefault("containers" if ask.kind == "app" else "initContainers", []).append(container)
        return spec

    def request(self, pod: Obj) -> Request:
        spec = pod["spec"]
        early = [
            self._ask(each, "sidecar" if each.get("restartPolicy") == "Always" else "init")
            for each in spec.get("initContainers", ())
        ]
        return (*early, *(self._ask(each, "app") for each in spec["containers"]))

    def _ask(self, container: Obj, kind: Literal["app", "init", "sidecar"]) -> Ask:
        names, limits = self.resources, container.get("resources", {}).get("limits", {})
        units, cards, percent = (_amount(limits.get(name)) for name in (names.memory, names.cards, names.percent))
        if units:
            return Ask(units * names.unit_mib, (names.shares_name_cards and cards) or 1, kind)
        return Ask(None, cards or 1, kind, percent) if percent else Ask(None, cards, kind)

    # Inventories

    @property
    def lists_cards(self) -> bool:
        """Whether an inventory can show cards of different sizes."""
        return bool(self.inventory.annotation)

    def publish(self, cards: Sequence[Card]) -> dict[str, Any]:
        """A node's `metadata` and `status` as a kubelet and a device plugin leave them. See also `signal_health`."""
        inventory, annotations = self.inventory, {}
        if inventory.annotation:
            annotations[inventory.annotation] = inventory_format(inventory.format).write(cards, inventory.slots)
        elif len({card.mib for card in cards}) > 1 or any(card.index != n for n, card in enumerate(cards)):
            raise ValueError("this dialect can only publish equal cards, numbered from 0")
        devices = sum(inventory.slots or self.units(card.mib) for card in cards)
        amounts = {self.device_resource(): str(devices)}
        if inventory.count:
            amounts[inventory.count] = str(len(cards))
        return {
            "metadata": {"labels": dict(inventory.labels), "annotations": annotations},
            "status": {"capacity": amounts, "allocatable": dict(amounts)},
        }

    def cards(self, node: Obj) -> tuple[Card, ...]:
        """The cards that a node shows. A node that shows a count and no memory has cards of size 0."""
        if key := self.inventory.annotation:
            text = annotations_of(node).get(key)
            try:
                return tuple(inventory_format(self.inventory.format).read(text)) if text else ()
            except ValueError as error:
                raise Malformed(f"the inventory in {key} cannot be read: {error}") from None
        capacity = node.get("status", {}).get("capacity", {})
        count, units = _amount(capacity.get(self.inventory.count)), _amount(capacity.get(self.resources.memory))
        if count > 1024:
            raise Malformed(f"{self.inventory.count} is {count}, which is not a number of cards")
        return tuple(Card(index, units // count * self.resources.unit_mib) for index in range(count))

    # Decisions

    @property
    def per_container(self) -> bool:
        """Whether a pod's containers can be given different cards."""
        return decision_format(self.decision.format).per_container

    def has_decision(self, pod: Obj) -> bool:
        return bool(annotations_of(pod).get(self.decision.cards))

    def decision_text(self, pod: Obj) -> dict[str, str]:
        """The annotations that say which cards and how much, and that must outlive the bind."""
        annotations = annotations_of(pod)
        return {key: annotations[key] for key in (self.decision.cards, self.decision.amount) if key in annotations}

    def shares(self, pod: Obj) -> list[list[Share]]:
        """The decision as it is written, not yet compared with the request or the node."""
        key = self.decision.cards
        if not self.has_decision(pod):
            raise Malformed(f"{key} is missing")
        text = annotations_of(pod)[key]
        try:
            return decision_format(self.decision.format).read(text)
        except ValueError as error:
            raise Malformed(f"{key} = {text[:200]!r} cannot be read: {error}") from None

    def placement(self, pod: Obj, cards: Sequence[Card]) -> Placement:
        """Each container's cards. Raises Malformed unless the decision gives it the right number of these cards."""
        request, entries = self.request(pod), self.shares(pod)
        if not self.per_container:
            return _spread(request, _resolve(entries[0], cards))
        if any(entries[len(request) :]):
            raise Malformed(f"the decision has {len(entries)} entries for {len(request)} containers")
        placement = tuple(_resolve(entries[n] if n < len(entries) else (), cards) for n in range(len(request)))
        for position, (ask, given) in enumerate(zip(request, placement, strict=True), 1):
            if len(given) != ask.cards:
                raise Malformed(f"container {position} asks for {ask.cards} card(s) and is given {len(given)}")
        return placement

    def wrong_amount(self, pod: Obj, placement: Placement) -> str | None:
        """Says how an amount that the decision records differs from the request."""
        request = self.request(pod)
        if self.per_container:
            for ask, entry, cards in zip(request, self.shares(pod), placement, strict=False):
                for share, card in zip(entry, cards, strict=True):
                    if share.mib not in (None, ask.of(card)):
                        return f"it records {share.mib} MiB on card {card.index} for a request of {ask.of(card)} MiB"
        if not self.decision.amount:
            return None
        # With init containers, "the pod's total" has three fair readings. Whether the card has room is judged apart.
        totals = [sum(charges(request, placement, initialised=done).values()) for done in (False, True)]
        totals.append(sum(ask.mib or 0 for ask in request if ask.kind == "app"))
        text = annotations_of(pod).get(self.decision.amount)
        if text in [str(self.units(total)) for total in totals]:
            return None
        return f"{self.decision.amount} is {text!r} for a request of {self.units(totals[0])}"

    def decide(self, request: Request, placement: Placement, *, node: str, at: datetime) -> dict[str, Any]:
        """The `metadata` patch that a scheduler makes before it binds."""
        load = charges(request, placement)
        used = list(dict.fromkeys(card for cards in placement for card in cards))
        entries = [[(card, ask.of(card)) for card in cards] for ask, cards in zip(request, placement, strict=True)]
        text = decision_format(self.decision.format).write(
            entries if self.per_container else [[(card, load[card.index]) for card in used]]
        )
        seconds = int(at.timestamp())
        values = {"node": node, "card-size": self.units(used[0].mib), "unix": seconds}
        values["unix-ns"] = seconds * 10**9 + at.microsecond * 1000
        marks = [mark for mark in self.decision.marks.values() if mark.key]
        annotations = {
            self.decision.cards: text,
            self.decision.amount: str(self.units(sum(load.values()))),
            self.acknowledgement.remaining: text,
            self.acknowledgement.key: self.acknowledgement.waiting,
            **{mark.key: fill(mark.value, values) for mark in marks},
        }
        return {
            "annotations": {key: value for key, value in annotations.items() if key and value},
            "labels": {mark.key: fill(mark.value, values) for mark in marks if mark.label},
        }

    # Acknowledgements

    def is_acknowledged(self, pod: Obj) -> bool:
        return annotations_of(pod).get(self.acknowledgement.key) == self.acknowledgement.done

    def acknowledge(self, request: Request) -> dict[str, Any]:
        """The `metadata` patch that a device plugin has made by a pod's last grant."""
        annotations = {self.acknowledgement.key: self.acknowledgement.done}
        if self.acknowledgement.remaining:
            annotations[self.acknowledgement.remaining] = decision_format(self.decision.format).write(
                [()] * len(request)
            )
        return {"annotations": annotations}

    # Node locks

    def lock_text(self, node: Obj) -> str | None:
        return annotations_of(node).get(self.lock.key) if self.lock else None

    def read_lock(self, node: Obj) -> Lock | None:
        text = self.lock_text(node)
        if self.lock is None or not text:
            return None
        values = match(self.lock.value, text) or {"time": text}
        try:
            since = datetime.fromisoformat(values["time"])
        except ValueError:
            raise Malformed(f"the lock {self.lock.key} = {text[:200]!r} has no RFC 3339 time") from None
        holder = (values.get("namespace", ""), values["pod"]) if "pod" in values else None
        return Lock(since if since.tzinfo else since.replace(tzinfo=UTC), holder)

    def write_lock(self, lock: Lock | None) -> dict[str, Any]:
        """The `metadata` patch that takes a node's lock, or with None releases it."""
        if self.lock is None:
            raise ValueError("this dialect has no node lock")
        text = lock and lock.since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        if lock and lock.holder:
            text = fill(self.lock.value, {"time": text, "namespace": lock.holder[0], "pod": lock.holder[1]})
        return {"annotations": {self.lock.key: text}}

    # Health

    def signal_health(self, node: str, cards: Sequence[Card], unhealthy: Collection[int] | None) -> dict[str, Any]:
        """The Node or ConfigMap, with only the fields that mark these cards. None clears the signal; () empties it."""
        if self.health is None:
            raise ValueError("this dialect has no health signal")
        value = None if unhealthy is None else ",".join(map(str, sorted(unhealthy)))
        if self.health.source == "config-map":
            metadata = {"namespace": self.health.namespace, "name": fill(self.health.name, {"node": node})}
            return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {self.health.key: value}}
        annotations = {self.health.key: value}
        if self.health.source == "inventory":
            marked = [replace(card, healthy=card.index not in (unhealthy or ())) for card in cards]
            annotations = self.publish(marked)["metadata"]["annotations"]
        return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "annotations": annotations}}

    def unhealthy(self, node: Obj, config_map: Obj | None = None) -> frozenset[int]:
        """The indexes of the cards that are signalled unhealthy."""
        if self.health is None:
            return frozenset()
        if self.health.source == "inventory":
            return frozenset(card.index for card in self.cards(node) if not card.healthy)
        source = annotations_of(node) if self.health.source == "annotation" else (config_map or {}).get("data", {})
        parts = (part.strip() for part in source.get(self.health.key, "").split(","))
        return frozenset(int(part) for part in parts if re.fullmatch("[0-9]{1,9}", part))

    # Grants

    def kept_of_grant(self, envs: Mapping[str, str]) -> dict[str, str]:
        """Only the values that `read_grant` needs. A plugin may hand a container a credential in any other."""
        read = {self.grant.cards, *(fill(self.grant.amount, {"position": n}) for n in range(_MOST_CARDS))}
        return {name: value if name in read else "[not kept]" for name, value in envs.items()}

    def read_grant(self, envs: Mapping[str, str] | None, cards: Sequence[Card], handed: Collection[int] = ()) -> Grant:
        """Reads the variables of an Allocate reply, or None for a gRPC error, against the node's real cards.

        `handed` has the indexes of the cards that the reply hands over in other ways.
        """
        envs = envs or {}
        text = envs.get(self.grant.cards, "")
        names = [part.strip() for part in text.split(",")]
        named = (find_card(cards, int(name) if re.fullmatch("[0-9]{1,9}", name) else name) for name in names)
        indexes = tuple(card.index for card in (cards if text == "all" else named) if card)
        indexes += tuple(sorted({*handed} - {*indexes}))
        amounts = []
        for position in range(len(indexes)):
            values = match(self.grant.amount_value, envs.get(fill(self.grant.amount, {"position": position}), "")) or {}
            try:
                mib = natural(values["mib"]) if "mib" in values else natural(values["units"]) * self.resources.unit_mib
            except (KeyError, ValueError):
                return Grant(indexes)
            amounts.append(mib)
        return Grant(indexes, tuple(amounts))


def _amount(value: str | None) -> int:
    return int(quantity(value)) if value else 0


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
    """Shares out one list for a whole pod: memory is all on one card, and whole cards are dealt in order."""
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
