"""What a round can ask for. These are values: `writer` turns them into requests."""

from typing import NamedTuple

from gpuconform_reference.fields import Obj
from gpuconform_reference.scheduler.cards.locks import Lock
from gpuconform_reference.scheduler.objects import Pod


class Bind(NamedTuple):
    """The decision travels in the Binding, so that it lands with the bind or not at all."""

    pod: Pod
    node: str
    annotations: dict[str, str]
    lock: Lock | None = None
    breaks: Lock | None = None
    groups: tuple[str, ...] = ()
    """Each needs a reservation first."""


class Delete(NamedTuple):
    """Pods that have to go together."""

    pods: tuple[Pod, ...]
    reason: str
    message: str


class Event(NamedTuple):
    pod: Pod
    type: str
    reason: str
    message: str


class Patch(NamedTuple):
    """Every round asks for it again, until the object shows it."""

    path: str
    body: Obj
    kind: str = "merge"
    awaited_by: tuple[Pod, ...] = ()
    """The pods that cannot be bound before it has landed."""


Write = Bind | Delete | Event | Patch
