"""Steps for a scheduler of shares of cards."""

import itertools
from collections.abc import Sequence

from gpuconform.areas.common.steps import step
from gpuconform.areas.gang.public import PRIORITIES, Order, PodSteps, Submission
from gpuconform.areas.share.accounting import free_mib, sick_cards
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import CardNode, Shares
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import merge_patch, name_of

_UNROUND_MIB = 1021


class ShareSteps(PodSteps):
    """Sizes are in units of about a GiB. Where the dialect can spell it, the unit is an unround number of MiB."""

    area = "share"
    restart_rule, refusal_rule, reuse_rule = "SHARE-60", "SHARE-46", "SHARE-15"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shares = shares = world.fixture(Shares)
        shares.unit = shares.nearest(_UNROUND_MIB)
        self._cards: dict[str, CardNode] = {}
        self.expected = {
            **self.expected,
            self.reuse_rule: "a request that fits is bound after names were used again",
            self.refusal_rule: "a request that fits is bound while another pod's Bindings are refused",
        }

    @step
    def node(self, name: str, *cards: int) -> None:
        """With a card of each of these sizes."""
        self._cards[name] = self._shares.add_node(*cards, name=self._take(name))
        self._nodes[name] = self._cards[name].obj

    @step
    def pods(
        self,
        name: str,
        *sizes: int,
        count: int = 1,
        init: int = 0,
        sidecar: int = 0,
        priority: int = PRIORITIES[0],
        on: str = "",
        stuck: bool = False,
        gated: int = 0,
        refused: int = 0,
    ) -> None:
        """Pods of no gang, with an app container for each size. With `on`, they select that node."""
        shares = self._shares
        early = [*[shares.ask(sidecar, "sidecar")] * bool(sidecar), *[shares.ask(init, "init")] * bool(init)]
        patch = merge_patch(self._asking_for(*early, *shares.request(*sizes)), self._pinned(on))
        self._submit(name, Order(size=count, priority=priority, patch=patch, stuck=stuck, gated=gated, refused=refused))

    @step
    def whole(self, name: str, cards: int = 1, *, count: int = 1) -> None:
        """Pods that each ask for whole cards."""
        if not self._shares.dialect.resources.cards:
            self.world.unsupported("The dialect has no resource for whole cards.")
        if not self._shares.dialect.decision.whole_cards:
            self.world.unsupported("The dialect names no card for a pod that asks for whole ones.")
        self._submit(name, Order(size=count, priority=PRIORITIES[0], patch=self._asking_for(Ask(cards=cards))))

    @step
    def gang(self, name: str, size: int, *, share: int, priority: int = PRIORITIES[0]) -> None:
        """Each member asks for a share of that size."""
        limits = self._shares.dialect.limits(self._shares.ask(share))
        self._submit(name, Order(size=size, quorum=size, priority=priority, limits=limits))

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

    def _asking_for(self, *asks: Ask) -> Obj:
        return {"spec": self._shares.dialect.containers(asks, self.world.container(""))}

    def _declare(self, key: str, order: Order, patch: Obj) -> Submission:
        """Single pods need no table for gangs."""
        if order.quorum:
            return super()._declare(key, order, patch)
        serial, patch = itertools.count(), merge_patch(patch, {"metadata": {"namespace": order.namespace}})

        def create(more: Obj) -> None:
            name, priority = f"{order.stem}-{next(serial)}", order.priority * self._preempts
            self._shares.submit(name=name, priority=priority, patch=merge_patch(patch, more))

        return Submission(order, key, create, None)

    def _may_rejoin(self, node: str) -> bool:
        """Whether a signal of health outlives its node is up to the dialect."""
        return super()._may_rejoin(node) and not sick_cards(self.world.state, self._cards[node].name)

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
