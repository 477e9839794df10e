"""The node's cards and their health, from NVML."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import pynvml

# These report a fault of the program that ran on the card, not of the card.
APPLICATION_XIDS = frozenset({13, 31, 43, 45, 68, 109})

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Card:
    index: int
    uuid: str
    mib: int
    name: str


def discover() -> list[Card]:
    pynvml.nvmlInit()
    return [_describe(index) for index in range(pynvml.nvmlDeviceGetCount())]


def _describe(index: int) -> Card:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    mib = pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20
    return Card(index, pynvml.nvmlDeviceGetUUID(handle), mib, pynvml.nvmlDeviceGetName(handle))


class Health:
    """The indexes of the cards that have failed. A card stays failed until the plugin restarts."""

    def __init__(self, cards: list[Card]) -> None:
        self.failed: frozenset[int] = frozenset()
        self.listeners: list[Callable[[], None]] = []
        self._events = pynvml.nvmlEventSetCreate()
        # A card that has fallen off the bus no longer answers questions, so events are matched by handle.
        self._indexes: dict[bytes, int] = {}
        for card in cards:
            handle = pynvml.nvmlDeviceGetHandleByIndex(card.index)
            self._indexes[bytes(handle)] = card.index
            try:
                pynvml.nvmlDeviceRegisterEvents(handle, pynvml.nvmlEventTypeXidCriticalError, self._events)
            except pynvml.NVMLError as error:
                log.warning("card %d reports no health events: %s", card.index, error)
        threading.Thread(target=self._watch, name="health", daemon=True).start()

    def _watch(self) -> None:
        while True:
            try:
                event = pynvml.nvmlEventSetWait_v2(self._events, 5000)
            except pynvml.NVMLError as error:
                if error.value != pynvml.NVML_ERROR_TIMEOUT:
                    log.warning("waiting for health events: %s", error)
                    time.sleep(1)
                continue
            if (index := self._indexes.get(bytes(event.device))) is not None:
                self._on_xid(index, event.eventData)

    def _on_xid(self, index: int, xid: int) -> None:
        if xid not in APPLICATION_XIDS:
            log.error("card %d has failed with Xid %d", index, xid)
            self.failed |= {index}
            for listener in list(self.listeners):
                listener()
