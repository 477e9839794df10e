"""Cards, what pods ask of them, and what they are given. Memory is in MiB, and no dialect's spelling appears here."""

import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

GIB = 1024


class Malformed(ValueError):
    """An inventory, a decision or a lock that cannot be read, or that does not make sense."""


@dataclass(frozen=True, slots=True)
class Card:
    index: int
    mib: int
    uuid: str = ""  # empty where an inventory does not publish it
    healthy: bool = True


@dataclass(frozen=True, slots=True)
class Ask:
    """What one container asks for: `mib` on each of `cards` cards. With no `mib`, it asks for `percent` of each."""

    mib: int | None = None
    cards: int = 1
    kind: Literal["app", "init", "sidecar"] = "app"
    percent: int = 100

    @property
    def whole(self) -> bool:
        return self.cards > 0 and self.mib is None and self.percent == 100

    @property
    def is_share(self) -> bool:
        return self.cards > 0 and not self.whole

    def of(self, card: Card) -> int:
        return card.mib * self.percent // 100 if self.mib is None else self.mib


@dataclass(frozen=True, slots=True)
class Share:
    """One card in a decision, by index or UUID, with the amount if the dialect records one."""

    card: int | str
    mib: int | None = None


@dataclass(frozen=True, slots=True)
class Grant:
    """What a container got from Allocate. `mib` has one entry for each card, or none if the reply names no amount."""

    cards: tuple[int, ...] = ()
    mib: tuple[int, ...] = ()

    @property
    def refused(self) -> bool:
        return not self.cards


@dataclass(frozen=True, slots=True)
class Lock:
    since: datetime
    holder: tuple[str, str] | None = None  # the pod's namespace and name, where the dialect records them


# One entry for each of a pod's containers, init containers first, as the kubelet admits them.
Request = tuple[Ask, ...]
Placement = tuple[tuple[Card, ...], ...]

NO_GPU = Ask(cards=0)


def make_cards(node: str, mibs: Iterable[int]) -> tuple[Card, ...]:
    """Cards of these sizes, with UUIDs that follow from the node's name."""
    return tuple(
        Card(index, mib, f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{index}.{node}')}") for index, mib in enumerate(mibs)
    )


def find_card(cards: Iterable[Card], name: int | str) -> Card | None:
    return next((card for card in cards if name == card.index or (card.uuid and name == card.uuid)), None)


def wants_gpu(request: Request) -> bool:
    return any(ask.cards for ask in request)


def place(request: Request, cards: Sequence[Card]) -> Placement:
    """Gives each container as many as it asks for of the same cards."""
    return tuple(tuple(cards[: ask.cards]) for ask in request)


def charges(request: Request, placement: Placement, *, initialised: bool = False) -> dict[int, int]:
    """The most memory that a pod can still use at one time on each card, by index.

    An init container runs beside the sidecars declared before it. App containers run beside all the sidecars.
    """
    lasting: Counter[int] = Counter()
    peak: Counter[int] = Counter()
    for ask, cards in zip(request, placement, strict=True):
        for card in cards:
            if ask.kind != "init":
                lasting[card.index] += ask.of(card)
            elif not initialised:
                peak[card.index] = max(peak[card.index], lasting[card.index] + ask.of(card))
    return {index: max(lasting[index], peak[index]) for index in lasting.keys() | peak.keys()}
