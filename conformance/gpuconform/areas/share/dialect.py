"""A share dialect: how one family spells requests, inventories, decisions, locks, health and grants.

Every method is pure. Readers take objects as the API gives them, and writers return JSON merge patches.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from gpuconform.areas.share import dialect_tables as tables
from gpuconform.areas.share.cards import (
    Card,
    Grant,
    Lock,
    Malformed,
    find_card,
)
from gpuconform.areas.share.dialect_tables import fill, match
from gpuconform.areas.share.formats import natural
from gpuconform.areas.share.spelling.decisions import Decisions
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import annotations_of

_MOST_CARDS = 64


class ShareDialect(Decisions):
    lock: tables.NodeLock | None = None
    health: tables.Health | None = None
    grant: tables.Environment = Field(default_factory=tables.Environment)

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

    def unhealthy(self, node: Obj, config_map: Obj | None = None, real: Sequence[Card] = ()) -> frozenset[int]:
        """The indexes of the cards that are signalled unhealthy."""
        if self.health is None:
            return frozenset()
        if self.health.source == "inventory":
            return frozenset(card.index for card in self.cards(node, real) if not card.healthy)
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
