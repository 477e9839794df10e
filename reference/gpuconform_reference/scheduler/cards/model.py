"""Per-card accounting, in no dialect's words.

A card's memory, cores and slots are entries in the same `Amounts` as a node's CPU, under names such as `0 memory`. So
whatever charges, releases or restores a pod does the same for its cards, with no code of its own.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpuconform_reference import resources
from gpuconform_reference.fields import Obj
from gpuconform_reference.resources import Amounts, Role, whole

ALL_SLOTS = 1 << 20
"""A share takes one slot of a card. A pod that wants the card to itself takes them all."""


class Card(NamedTuple):
    id: str
    memory: int
    healthy: bool = True
    cores: int = 0
    slots: int = ALL_SLOTS


class Want(NamedTuple):
    """This many distinct `cards`, and this much of each. `percent` is of the card's memory, and adds to `memory`."""

    role: Role = "app"
    cards: int = 1
    memory: int = 0
    percent: int = 0
    cores: int = 0
    slots: int = 1


class Slice(NamedTuple):
    card: str
    memory: int = 0
    cores: int = 0
    slots: int = 1


Ask = tuple[Want, ...]
"""Empty for a pod that needs no card. One entry for the whole pod, or one per container, as the dialect places them."""

Decision = tuple[tuple[Slice, ...], ...]
"""The slices given to each entry of an `Ask`."""


class ShareDialect:
    """One family's spelling. This base class knows no cards, and so serves as `--shares none`."""

    unlisted: frozenset[str] = frozenset()
    """Resources that pods ask for but nodes never list."""

    lock_key = ""
    """The node annotation that is the lock, if there is one."""

    health_prefix = ""
    """If set, the ConfigMap `kube-system/<health_prefix><node>` lists a node's unhealthy cards under `gpus`."""

    reserves = False
    """A card is held for its shares by a pod of the scheduler's. See `groups`."""

    def cards(self, node: Obj) -> tuple[Card, ...]:
        return ()

    def of_pod(self, pod: Obj, containers: Sequence[tuple[Role, Amounts]]) -> tuple[Ask, Decision]:
        ask = self.ask(containers)
        return ask, self.read(pod["metadata"].get("annotations", {}), ask) if ask else ()

    def ask(self, containers: Sequence[tuple[Role, Amounts]]) -> Ask:
        return ()

    def read(self, annotations: Obj, ask: Ask) -> Decision:
        """A bound pod's decision, or as much of it as can be read."""
        return ()

    def write(self, pod: "Placed", now: float) -> dict[str, str]:
        """The annotations that carry the decision."""
        return {}

    def is_acknowledged(self, annotations: Obj) -> bool:
        return True

    def lock_value(self, stamp: str, namespace: str, name: str) -> str:
        return stamp


class Placed(NamedTuple):
    """What a dialect may need in order to write a decision."""

    node: str
    cards: tuple[Card, ...]
    containers: Sequence[tuple[Role, Amounts]]
    decision: Decision


def capacity(cards: Iterable[Card]) -> Amounts:
    return _total(Slice(card.id, card.memory, card.cores, card.slots) for card in cards)


def charge(ask: Ask, decision: Decision) -> Amounts:
    return resources.peak((want.role, _total(slices)) for want, slices in zip(ask, decision, strict=False))


def place(ask: Ask, cards: Sequence[Card], free: Callable[[str], int]) -> Decision | None:
    """Give each entry the fullest healthy cards that still hold it, or None if one finds too few."""
    fullest_first = sorted((card for card in cards if card.healthy), key=lambda card: free(f"{card.id} memory"))
    decision: Decision = ()
    for want in ask:
        slices: tuple[Slice, ...] = ()
        for card in fullest_first:
            if len(slices) == want.cards:
                break
            trial = (*slices, slice_of(want, card))
            if all(amount <= free(name) for name, amount in charge(ask, (*decision, trial)).items()):
                slices = trial
        if len(slices) < want.cards:
            return None
        decision += (slices,)
    return decision


def equal_cards(node: Obj, *, count: str, memory: str, unhealthy: str = "") -> tuple[Card, ...]:
    """The inventory of a node that publishes only totals: cards are equal, and named by index."""
    totals = resources.parse(node.get("status", {}).get("capacity"))
    number, bad = min(whole(totals, count), 1024), indexes(unhealthy)
    return tuple(Card(str(i), whole(totals, memory) // number, healthy=str(i) not in bad) for i in range(number))


def indexes(text: str) -> list[str]:
    """The card indexes in a comma-separated list, leaving out whatever is not one."""
    parts = (part.strip() for part in text.split(","))
    return [str(int(part)) for part in parts if part.isdecimal() and len(part) < 10]


def slice_of(want: Want, card: Card) -> Slice:
    return Slice(card.id, want.memory + card.memory * want.percent // 100, want.cores, want.slots)


def _total(slices: Iterable[Slice]) -> Amounts:
    total: Amounts = {}
    for card, memory, cores, slots in slices:
        resources.add(total, {f"{card} memory": memory, f"{card} cores": cores, f"{card} slots": slots})
    return total
