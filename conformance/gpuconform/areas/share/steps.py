"""Steps for a scheduler of shares of cards."""

import itertools
from collections.abc import Sequence

from gpuconform.areas.common.steps import step
from gpuconform.areas.gang.public import GANG_LABEL, PRIORITIES, PodSteps
from gpuconform.areas.share.accounting import free_mib, sick_cards
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import CardNode, Shares
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of

_UNROUND_MIB = 1021


class ShareSteps(PodSteps):
    """Sizes are in units of about a GiB. Where the dialect can spell it, the unit is an unround number of MiB."""

    area = "share"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shares = shares = world.fixture(Shares)
        shares.unit = shares.dialect.units(_UNROUND_MIB) * shares.dialect.resources.unit_mib or shares.unit
        self._cards: dict[str, CardNode] = {}

    @step
    def node(self, name: str, *cards: int) -> None:
        self._cards[name] = self._shares.add_node(*cards, name=self._take(name))
        self._nodes[name] = self._cards[name].obj

    @step
    def pods(
        self, name: str, *sizes: int, count: int = 1, init: int = 0, priority: int = PRIORITIES[0], on: str = ""
    ) -> None:
        """Pods of no gang, with an app container for each size. With `on`, they select that node."""
        asks = [*([self._shares.ask(init, "init")] if init else []), *self._shares.request(*sizes)]
        self._singles(name, asks, count, priority, on)

    @step
    def whole(self, name: str, cards: int = 1, *, count: int = 1) -> None:
        """Pods that each ask for whole cards."""
        self._singles(name, [Ask(cards=cards)], count, PRIORITIES[0], "")

    @step
    def gang(self, name: str, size: int, *, share: int, priority: int = PRIORITIES[0]) -> None:
        self._submit(name, size, 0, size, priority, limits=self._shares.dialect.limits(self._shares.ask(share)))

    @step
    def sick(self, node: str, *cards: int) -> None:
        """Begins with a check. Then these cards of the node, and no others, are signalled unhealthy."""
        self._rest()
        if node in self._nodes and self._may_lose_room():
            name, note = self._cards[node].name, self.world.stage.journal.note
            cards = tuple(card for card in cards if card < len(self._cards[node].cards))
            still = [card for card in sick_cards(self.world.state, name) if card in cards]
            self._announce_change("nodes")
            note("sick", node=name, cards=still, text=f"cards {list(cards)} of {name} are about to be unhealthy")
            self._shares.signal_health(self._cards[node], cards or None)
            note("sick", node=name, cards=cards, text=f"cards {list(cards)} of {name} are known to be unhealthy")

    def _singles(self, name: str, asks: Sequence[Ask], count: int, priority: int, on: str) -> None:
        self._declare(name, 1, priority, alone=True)
        patch, serial = {"metadata": {"labels": {GANG_LABEL: name}}, **self._pinned(on)}, itertools.count()

        def make() -> None:
            self._shares.submit(*asks, name=f"{name}-{next(serial)}", priority=priority * self._preempts, patch=patch)

        self._made[name] = count, make
        self.replace(name)

    def _free(self, node: Obj, holders: Sequence[Obj]) -> list[int]:
        """By card, in units. Where cards are given whole, a card that is in use has none."""
        with self.world.frozen():
            return [mib // self._shares.unit for mib in free_mib(self.world.state, node, holders)]

    def _ask_for_the_rest(self, name: str) -> bool:
        """The largest first: then every policy leaves room for the others."""
        wanted = [
            (size, node, card)
            for node, now in self._open_nodes().items()
            for card, size in enumerate(self._free(*now))
            if size and card not in sick_cards(self.world.state, name_of(now[0]))
        ]
        for size, node, card in sorted(wanted, reverse=True):
            self.pods(f"{name}{node}c{card}", size, on=node)
        return bool(wanted)

    def _ask_for_more(self, name: str) -> None:
        self.pods(name, 1)

    def _fill(self, node: str) -> list[Obj]:
        free = self._free(*self._now(node))
        return [self._shares.plant(self._cards[node], card, size) for card, size in enumerate(free) if size]

    def _add_like(self, node: str, name: str) -> None:
        self.node(name, *(card.mib // self._shares.unit for card in self._cards[node].cards))
