"""The node lock, which tells a device plugin and other schedulers that a handshake is under way.

Volcano's lock names no owner, so a scheduler killed between lock and bind would shut itself out until the lock expired.
A second annotation therefore says which pod a lock of ours is for. It counts only while it quotes the lock's value.
"""

from typing import NamedTuple

from gpuconform_reference.fields import Obj, annotations, parse_time

OWNER = "reference.gpuconform.dev/lock-owner"


class Lock(NamedTuple):
    key: str
    value: str
    taken: float
    owner: str = ""
    """`<pod UID> <nonce> <value>`, or empty for someone else's lock."""

    @property
    def holder(self) -> str:
        return self.owner.partition(" ")[0]


def read(node: Obj, key: str) -> Lock | None:
    """A lock with no readable time counts as expired."""
    value, owner = annotations(node).get(key), annotations(node).get(OWNER, "")
    if not value:
        return None
    return Lock(key, value, parse_time(value.partition(",")[0]), owner if owner.endswith(f" {value}") else "")


def new(key: str, value: str, *, uid: str, now: float) -> Lock:
    return Lock(key, value, now, f"{uid} {now} {value}")
