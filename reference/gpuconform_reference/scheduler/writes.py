"""What a round can ask for. These are values: `writer` turns them into requests."""

from typing import NamedTuple

from gpuconform_reference.kube import Obj
from gpuconform_reference.scheduler.cards.locks import Lock
from gpuconform_reference.scheduler.objects import Group, Pod


class Bind(NamedTuple):
    """The decision travels in the Binding, so that it lands with the bind or not at all."""

    pod: Pod
    node: str
    annotations: dict[str, str]
    lock: Lock | None = None
    breaks: Lock | None = None


class Delete(NamedTuple):
    """Pods that have to go together."""

    pods: tuple[Pod, ...]
    reason: str
    message: str


class Unlock(NamedTuple):
    node: str
    lock: Lock


class Explain(NamedTuple):
    pod: Pod
    message: str
    nominated: str


class Announce(NamedTuple):
    pod: Pod
    type: str
    reason: str
    message: str


class SetStatus(NamedTuple):
    gang: str
    group: Group
    status: Obj


Report = Explain | Announce | SetStatus
Write = Bind | Delete | Unlock | Report
