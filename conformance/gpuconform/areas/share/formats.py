"""The parsers behind a share dialect's `format` keys.

A vendor adds one by subclassing `DecisionFormat` or `InventoryFormat` and naming the class in the entry point group
`gpuconform.share_formats`. A parser raises ValueError on text that it cannot read.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar

from gpuconform.areas.share.cards import Ask, Card, Share
from gpuconform_clusters.errors import nearest
from gpuconform_fixtures.objects import quantity

GROUP = "gpuconform.share_formats"


class DecisionFormat(ABC):
    """The text of a decision: one list of shares for each container, or a single list for the whole pod."""

    per_container = False

    def has_entry(self, ask: Ask) -> bool:
        """Whether a list by container has one for a container that asks for this."""
        return True

    @abstractmethod
    def read(self, text: str) -> list[list[Share]]: ...

    @abstractmethod
    def write(self, entries: Sequence[Sequence[tuple[Card, int]]]) -> str:
        """Each entry holds cards, with the MiB taken on each."""


class InventoryFormat(ABC):
    """The text of a node annotation that lists the cards."""

    has_indexes = True
    """If not, `read` numbers the cards by their places, which mean nothing."""

    @abstractmethod
    def read(self, text: str) -> list[Card]: ...

    @abstractmethod
    def write(self, cards: Sequence[Card], slots: int) -> str:
        """`slots` is the number of containers that one card takes."""


def natural(text: str) -> int:
    """Stricter than `int`, which also takes signs, spaces and underscores."""
    if not re.fullmatch(r"[0-9]{1,19}", text):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(text)


class Indexes(DecisionFormat):
    """`0,2`"""

    def read(self, text: str) -> list[list[Share]]:
        return [[Share(natural(part)) for part in text.split(",")]]

    def write(self, entries: Sequence[Sequence[tuple[Card, int]]]) -> str:
        return ",".join(str(card.index) for card, _ in entries[0])


class Uuids(DecisionFormat):
    """`GPU-a,GPU-b`"""

    def read(self, text: str) -> list[list[Share]]:
        return [[Share(part) for part in text.split(",")]]

    def write(self, entries: Sequence[Sequence[tuple[Card, int]]]) -> str:
        return ",".join(card.uuid for card, _ in entries[0])


class HamiDevices(DecisionFormat):
    """`<uuid>,NVIDIA,<MiB>,<cores>:` for each card, and `;` after each container."""

    per_container = True

    def read(self, text: str) -> list[list[Share]]:
        containers = text.removesuffix(";").split(";")
        return [[self._share(part) for part in entry.split(":") if part] for entry in containers]

    def write(self, entries: Sequence[Sequence[tuple[Card, int]]]) -> str:
        return "".join("".join(f"{card.uuid},NVIDIA,{mib},0:" for card, mib in entry) + ";" for entry in entries)

    @staticmethod
    def _share(text: str) -> Share:
        fields = text.split(",")
        if len(fields) < 4:
            raise ValueError(f"{text[:80]!r} is not a UUID, a type, an amount and a share of cores")
        natural(fields[3])
        return Share(fields[0], natural(fields[2]))


class VgpuDevices(HamiDevices):
    """As HAMi's, but `;` is only between containers, and only app containers that ask for a GPU are listed."""

    def has_entry(self, ask: Ask) -> bool:
        return ask.cards > 0 and ask.kind == "app"

    def write(self, entries: Sequence[Sequence[tuple[Card, int]]]) -> str:
        return super().write(entries).removesuffix(";")


class KoordinatorJson(DecisionFormat):
    """`{"gpu": [{"minor": 0, "id": "<uuid>", "resources": {...}}]}`. The node goes by the minor number."""

    _MEMORY = "koordinator.sh/gpu-memory"

    def read(self, text: str) -> list[list[Share]]:
        try:
            return [
                [
                    Share(natural(str(each.get("minor", 0))), int(quantity(each["resources"][self._MEMORY])) >> 20)
                    for each in json.loads(text)["gpu"]
                ]
            ]
        except (AttributeError, LookupError, TypeError, ArithmeticError, RecursionError):
            raise ValueError("it has no list `gpu` of cards, each with its memory") from None

    def write(self, entries: Sequence[Sequence[tuple[Card, int]]]) -> str:
        def amounts(card: Card, mib: int) -> dict[str, str]:
            cores = {"koordinator.sh/gpu-core": "100"} if mib == card.mib else {}
            return {self._MEMORY: f"{mib}Mi", f"{self._MEMORY}-ratio": str(100 * mib // card.mib), **cores}

        rows = [{"minor": card.index, "id": card.uuid, "resources": amounts(card, mib)} for card, mib in entries[0]]
        return json.dumps({"gpu": rows}, separators=(",", ":"))


class HamiJson(InventoryFormat):
    """A JSON list that leaves out zero and false, so a card with no `health` is unhealthy."""

    def read(self, text: str) -> list[Card]:
        try:
            return [
                Card(int(each.get("index", 0)), int(each.get("devmem", 0)), str(each["id"]), each.get("health") is True)
                for each in json.loads(text)
            ]
        except (AttributeError, KeyError, TypeError, OverflowError, RecursionError):
            raise ValueError("it is not a list of cards, each with an id") from None

    def write(self, cards: Sequence[Card], slots: int) -> str:
        common = {"count": slots, "devcore": 100, "type": "NVIDIA-Simulated", "mode": "hami-core"}
        rows = ({"id": c.uuid, "index": c.index, "devmem": c.mib, "health": c.healthy, **common} for c in cards)
        return json.dumps([{key: value for key, value in row.items() if value} for row in rows], separators=(",", ":"))


class HamiFields(InventoryFormat):
    """`uuid,count,mem,cores,type,numa,health,index,mode:` for each card, as HAMi wrote it up to v2.7.1."""

    def read(self, text: str) -> list[Card]:
        rows = [part.split(",") for part in text.split(":") if part]
        if any(len(row) != 9 for row in rows):
            raise ValueError("a card does not have nine fields")
        return [Card(natural(row[7]), natural(row[2]), row[0], row[6] == "true") for row in rows]

    def write(self, cards: Sequence[Card], slots: int) -> str:
        return "".join(
            f"{c.uuid},{slots},{c.mib},100,NVIDIA-Simulated,0,{str(c.healthy).lower()},{c.index},hami-core:"
            for c in cards
        )


class VgpuFields(InventoryFormat):
    """`uuid,count,mem,type,health,mode:` for each card, in any order."""

    has_indexes = False

    def read(self, text: str) -> list[Card]:
        rows = [part.split(",") for part in text.split(":") if part]
        if any(len(row) != 6 for row in rows):
            raise ValueError("a card does not have six fields")
        return [Card(place, natural(row[2]), row[0], row[4] == "true") for place, row in enumerate(rows)]

    def write(self, cards: Sequence[Card], slots: int) -> str:
        return "".join(f"{c.uuid},{slots},{c.mib},NVIDIA-Simulated,{str(c.healthy).lower()},hami-core:" for c in cards)


_BUNDLED = {
    "indexes": Indexes,
    "uuids": Uuids,
    "hami-devices": HamiDevices,
    "hami-json": HamiJson,
    "hami-fields": HamiFields,
    "vgpu-devices": VgpuDevices,
    "vgpu-fields": VgpuFields,
    "koordinator-json": KoordinatorJson,
}
F = TypeVar("F")


def _load(name: str, base: type[F]) -> F:
    found: object = _BUNDLED.get(name)
    if found is None:
        installed = entry_points(group=GROUP)
        if name not in installed.names:
            bundled = [key for key, value in _BUNDLED.items() if issubclass(value, base)]
            raise ValueError(f"unknown format {name[:60]!r}; {nearest(name, [*bundled, *installed.names])}")
        try:
            found = installed[name].load()
        except Exception as error:
            raise ValueError(f"the entry point {name!r} in {GROUP} does not load: {error}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{name!r} is not a subclass of {base.__name__}")
    return found()


@cache
def decision_format(name: str) -> DecisionFormat:
    return _load(name, DecisionFormat)  # type: ignore[type-abstract]


@cache
def inventory_format(name: str) -> InventoryFormat:
    return _load(name, InventoryFormat)  # type: ignore[type-abstract]
