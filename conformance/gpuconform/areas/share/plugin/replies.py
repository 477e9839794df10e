"""Puts what a container was handed into the history: the cards that it names, and nothing that could be a secret."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuconform.areas.share.cards import Card
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform_fixtures.devices import Reply
from gpuconform_fixtures.history import Journal

# NVIDIA's runtime takes a mount of /dev/null in this folder for a request of the card that it is named after.
_MOUNTED_LIST = "/var/run/nvidia-container-devices/"
_MOUNTED_CDI = re.compile("cdi/([^/]+/[^/]+)/(.+)")
_DEVICE_FILE = re.compile(".*/dev/nvidia([0-9]{1,3})")  # the driver may have a root of its own
_CDI_NAME = re.compile("(?P<kind>[^/=]+/(?P<class>[^/=]+))=(?P<name>.+)")


@dataclass(frozen=True)
class Replies:
    """Those on one node."""

    journal: Journal
    dialect: ShareDialect
    cards: Sequence[Card]
    minors: Sequence[int]
    """Each card's minor number."""

    def note(self, reply: Reply, lead: str, caller: Mapping[str, Any]) -> None:
        """Notes an `allocate` entry with the fields of `caller`, and a text that begins with `lead`."""
        env, handed = self.dialect.kept_of_grant(reply.env), self._handed(reply)
        if not handed and self.dialect.read_grant(env, self.cards).refused and (kinds := self._unknown_kinds(reply)):
            message = (
                f"The grant of container {caller['pod']}/{caller['container']} cannot be read: it has CDI devices of "
                f"kind {', '.join(kinds)[:200]}. The kit knows a card by the class `gpu`, or by its UUID."
            )
            self.journal.note("trouble", message=message)
        words = [f"cards {indexes} by {way}" for way, indexes in handed.items()]
        words += [f"{name}={value}" for name, value in sorted(env.items())]
        more = {"handed": handed} if handed else {}
        self.journal.note("allocate", **caller, env=env, **more, text=lead + " ".join(words)[:300])

    def _handed(self, reply: Reply) -> dict[str, list[int]]:
        """The indexes of cards, by each way of handing them over other than the plain variable."""
        minors = {int(found[1]) for path in reply.devices if (found := _DEVICE_FILE.fullmatch(_clean(path)))}
        ways = {
            "CDI": {index for device in self._cdi(reply) for index in self._of_cdi(device)},
            "device file": {card.index for card in self.cards if self.minors[card.index] in minors},
            "mount": {index for name in _mounted(reply) for index in self._named(name)},
        }
        return {way: sorted(indexes) for way, indexes in ways.items() if indexes}

    def _cdi(self, reply: Reply) -> list[re.Match[str]]:
        """NVIDIA's runtime also takes CDI names from the variable and from mounts."""
        mounted = (f"{found[1]}={found[2]}" for name in _mounted(reply) if (found := _MOUNTED_CDI.fullmatch(name)))
        names = (*reply.cdi, *reply.env.get(self.dialect.grant.cards, "").split(","), *mounted)
        return [found for name in names if (found := _CDI_NAME.fullmatch(name.strip()))]

    def _of_cdi(self, device: re.Match[str]) -> list[int]:
        """In another class, `all` or a number is something else, as in `nvidia.com/imex-channel=0`."""
        if device["class"] == "gpu":
            return self._named(device["name"])
        return [card.index for card in self.cards if card.uuid == device["name"]]

    def _named(self, name: str) -> list[int]:
        return [card.index for card in self.cards if name in ("all", str(card.index), card.uuid)]

    def _unknown_kinds(self, reply: Reply) -> list[str]:
        """Only a vendor's own CDI file says what these are. With the class `gpu` beside them, they are no cards."""
        devices = self._cdi(reply)
        return [] if any(each["class"] == "gpu" for each in devices) else sorted({each["kind"] for each in devices})


def _mounted(reply: Reply) -> Iterator[str]:
    for inside, outside in reply.mounts.items():
        if _clean(outside) == "/dev/null" and _clean(inside).startswith(_MOUNTED_LIST):
            yield _clean(inside).removeprefix(_MOUNTED_LIST)


def _clean(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")
