"""How a node shows its cards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpuconform.areas.common import templates
from gpuconform.areas.share import dialect_tables as tables
from gpuconform.areas.share.cards import Card, Malformed
from gpuconform.areas.share.formats import inventory_format
from gpuconform.areas.share.spelling.requests import Requests, amount
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import annotations_of, labels_of


class Inventories(Requests):
    inventory: tables.Inventory

    @property
    def unlisted_resources(self) -> frozenset[str]:
        """What pods ask for but no node lists."""
        names = self.resources
        return frozenset({names.memory, names.percent} - {self.device_resource(), *self.inventory.totals, ""})

    def device_resource(self, *, whole: bool = False) -> str:
        """The resource that the device plugin registers."""
        counts_cards = whole or self.inventory.slots or self.resources.in_annotations
        return self.resources.cards if counts_cards else self.resources.memory

    @property
    def lists_cards(self) -> bool:
        """Whether an inventory can show cards of different sizes."""
        return bool(self.inventory.listing)

    def publish(self, cards: Sequence[Card]) -> dict[str, Any]:
        """A node's `metadata` and `status` as a kubelet and a device plugin leave them. See also `signal_health`."""
        inventory, annotations, labels = self.inventory, {}, dict(self.inventory.labels)
        if listing := inventory.listing:
            annotations[listing[0]] = inventory_format(listing[1]).write(cards, inventory.slots)
        elif len({card.mib for card in cards}) > 1 or any(card.index != n for n, card in enumerate(cards)):
            raise ValueError("this dialect can only publish equal cards, numbered from 0")
        if inventory.size_label and cards:
            labels[inventory.size_label] = str(cards[0].mib)
        resource, memory = self.device_resource(), self.spelt(sum(card.mib for card in cards))
        totals = {resource: "memory" if resource == self.resources.memory else inventory.slots or 1, **inventory.totals}
        totals |= {inventory.count: 1} if inventory.count else {}
        amounts = {name: str(each * len(cards)) if isinstance(each, int) else memory for name, each in totals.items()}
        return {
            "metadata": {"labels": labels, "annotations": annotations},
            "status": {"capacity": amounts, "allocatable": dict(amounts)},
        }

    def inventory_object(self, node: str, cards: Sequence[Card]) -> Obj | None:
        if (template := self.inventory.object) is None:
            return None
        values: Obj = {"node": node, "namespace": "", **dict.fromkeys(("cards", "index", "uuid", "mib", "healthy"))}
        rows = ({"index": c.index, "uuid": c.uuid, "mib": c.mib, "healthy": c.healthy} for c in cards)
        return template.render(node, values | {"cards": [templates.fill(template.card, values | row) for row in rows]})

    def cards(self, node: Obj, real: Sequence[Card] = ()) -> tuple[Card, ...]:
        """The cards that a node shows. A node that shows a count and no memory has cards of size 0.

        Where the inventory has no indexes, a card has that of the one in `real` with its UUID.
        """
        if listing := self.inventory.listing:
            return self._listed(*listing, node, real)
        capacity = node.get("status", {}).get("capacity", {})
        count = amount(capacity.get(self.inventory.count))
        if count > 1024:
            raise Malformed(f"{self.inventory.count} is {count}, which is not a number of cards")
        if label := self.inventory.size_label:
            return tuple(Card(index, amount(labels_of(node).get(label))) for index in range(count))
        units = self.units(self.mib(capacity.get(self.resources.memory)))
        return tuple(Card(index, units // count * self.resources.unit_mib) for index in range(count))

    def _listed(self, key: str, format_: str, node: Obj, real: Sequence[Card]) -> tuple[Card, ...]:
        parser, text = inventory_format(format_), annotations_of(node).get(key)
        try:
            cards = parser.read(text) if text else []
        except ValueError as error:
            raise Malformed(f"the inventory in {key} cannot be read: {error}") from None
        if parser.has_indexes:
            return tuple(cards)
        indexes = {card.uuid: card.index for card in real}
        return tuple(replace(card, index=indexes.get(card.uuid, len(real) + card.index)) for card in cards)
