"""The node lock, which tells a device plugin and other schedulers that a handshake is under way.

Volcano's lock names no owner, so a scheduler killed between lock and bind would shut itself out until the lock expired.
A second annotation therefore says which pod a lock of ours is for. It counts only while it quotes the lock's value.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from gpuconform_reference.kube import Obj
from gpuconform_reference.scheduler.cards.model import ShareDialect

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
    annotations = node["metadata"].get("annotations", {})
    value, owner = annotations.get(key), annotations.get(OWNER, "")
    if not value:
        return None
    try:
        taken = datetime.fromisoformat(value.partition(",")[0]).timestamp()
    except ValueError:
        taken = 0  # a lock with no readable time would never expire
    return Lock(key, value, taken, owner if owner.endswith(f" {value}") else "")


def new(dialect: ShareDialect, *, uid: str, namespace: str, name: str, now: float) -> Lock:
    stamp = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    value = dialect.lock_value(stamp, namespace, name)
    return Lock(dialect.lock_key, value, now, f"{uid} {now} {value}")
