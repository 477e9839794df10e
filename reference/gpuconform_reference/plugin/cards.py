"""The node's cards and their health, from NVML."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import pynvml

# These report a fault of the program that ran on the card, not of the card.
APPLICATION_XIDS = frozenset({13, 31, 43, 45, 68, 109})
OFF_THE_BUS = 79
_NAMELESS = "lost-"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Card:
    index: int
    uuid: str
    mib: int
    name: str


def discover() -> list[Card]:
    """A card that does not answer keeps its place, so that the others have the indexes that their pods name."""
    pynvml.nvmlInit()
    found = _scan()
    size = min((card.mib for card in found if card), default=0)
    return [card or Card(index, f"{_NAMELESS}{index}", size, "") for index, card in enumerate(found)] if size else []


def _scan() -> list[Card | None]:
    """By NVML's index. It looks until it sees the same twice, since cards may shift in between."""
    earlier = None
    while (found := [_describe(index) for index in range(pynvml.nvmlDeviceGetCount())]) != earlier:
        earlier = found
    return found


def _describe(index: int) -> Card | None:
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        mib = pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20
        return Card(index, pynvml.nvmlDeviceGetUUID(handle), mib, pynvml.nvmlDeviceGetName(handle))
    except pynvml.NVMLError:
        return None


class Health:
    """The cards, and the indexes of those that have failed.

    A card keeps its index while the plugin runs, whatever NVML's becomes, because schedulers charge pods by it. One
    that has gone or does not answer is failed until it is back. Any other fault lasts until the card has been away.
    """

    def __init__(self, cards: list[Card]) -> None:
        self.cards = cards
        self.failed: frozenset[int] = frozenset()
        self.listeners: list[Callable[[], None]] = []
        self._faulty: set[int] = set()
        self._away = {card.index for card in cards}
        self._changing = threading.RLock()
        self._events = pynvml.nvmlEventSetCreate()
        # A card that has fallen off the bus no longer answers questions, so events are matched by handle.
        self._indexes: dict[bytes, int] = {}
        self.look_again()
        threading.Thread(target=self._watch, name="health", daemon=True).start()

    def look_again(self) -> None:
        with self._changing:
            found = [card for card in _scan() if card]
            for card in found:
                if all(card.uuid != each.uuid for each in self.cards):
                    self._add(card)
            here = [card for card in self.cards if any(card.uuid == each.uuid for each in found)]
            for card in here:
                if card.index in self._away:
                    self._faulty.discard(card.index)
                    self._subscribe(card)
            self._away = {card.index for card in self.cards if card not in here}
            self._tell()

    def _add(self, card: Card) -> None:
        is_expected = any(each.uuid == f"{_NAMELESS}{card.index}" for each in self.cards)
        index = card.index if is_expected else len(self.cards)
        log.info("card %d is %s", index, card.uuid)
        self.cards = [*self.cards[:index], replace(card, index=index), *self.cards[index + 1 :]]
        self._away.add(index)

    def _subscribe(self, card: Card) -> None:
        try:
            handle = pynvml.nvmlDeviceGetHandleByUUID(card.uuid)
            self._indexes[bytes(handle)] = card.index
            pynvml.nvmlDeviceRegisterEvents(handle, pynvml.nvmlEventTypeXidCriticalError, self._events)
        except pynvml.NVMLError as error:
            log.warning("card %d reports no health events: %s", card.index, error)

    def _watch(self) -> None:
        while True:
            try:
                event = pynvml.nvmlEventSetWait_v2(self._events, 5000)
                if (index := self._indexes.get(bytes(event.device))) is not None:
                    self._on_xid(index, event.eventData)
            except pynvml.NVMLError as error:
                if error.value != pynvml.NVML_ERROR_TIMEOUT:
                    log.warning("waiting for health events: %s", error)
                    time.sleep(1)

    def _on_xid(self, index: int, xid: int) -> None:
        if xid not in APPLICATION_XIDS:
            log.error("card %d has failed with Xid %d", index, xid)
            with self._changing:
                if xid == OFF_THE_BUS:  # it may be back by now
                    self.look_again()
                else:
                    self._faulty.add(index)
                    self._tell()

    def _tell(self) -> None:
        if (failed := frozenset(self._faulty | self._away)) != self.failed:
            self.failed = failed
            for listener in list(self.listeners):
                listener()
