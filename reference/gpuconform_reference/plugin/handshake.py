"""A pod's handshake in no dialect's words, and the choice of the pod that an Allocate call is for.

The kubelet sends only device ids, so all that a call reveals is a resource and a count. The order of calls is not the
order of any timestamp on the pods. So the plugin lists every pod that could be calling, and answers only if it does not
matter which of them it is.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from gpuconform_reference import resources
from gpuconform_reference.fields import FINISHED, Obj, dig
from gpuconform_reference.kube import Client


class Refusal(Exception):
    """The call gets an error, and the kubelet fails its pod."""


class Ambiguous(Refusal):
    """More than one pod could be calling. This may pass, because a pod's status trails its admission."""

    def __init__(self, suspects: Sequence["Handshake"]) -> None:
        super().__init__(f"cannot tell which of {_names(suspects)} is calling")
        self.suspects = suspects


@dataclass(frozen=True)
class Call:
    """One Allocate call that the kubelet will make for a pod."""

    resource: str
    count: int
    env: Mapping[str, str] | None = None
    """The grant, or None where the pod has no usable decision."""


@dataclass(frozen=True)
class Handshake:
    pod: Obj
    calls: tuple[Call, ...]
    served: int
    decided: bool
    """Whether a scheduler wrote a decision, usable or not. Such a pod may hold the node's lock."""

    @property
    def uid(self) -> str:
        return str(self.pod["metadata"]["uid"])

    @property
    def remaining(self) -> tuple[Call, ...]:
        return self.calls[self.served :]

    @property
    def ended(self) -> bool:
        return dig(self.pod, "status", "phase") in FINISHED

    @property
    def admitted(self) -> bool:
        """Whether the kubelet has reported on the pod, which it does only after the last call."""
        status = self.pod.get("status", {})
        return "startTime" in status or status.get("phase", "Pending") != "Pending"

    @property
    def waiting(self) -> bool:
        return bool(self.remaining) and not self.admitted


class Dialect(Protocol):
    """How one family of schedulers spells the handshake."""

    lock: str | None
    """The node annotation that a scheduler holds from its bind to the last grant."""

    def devices(self) -> dict[str, dict[str, int]]:
        """For each resource to register, each device id and the index of its card."""

    def read(self, pod: Obj) -> Handshake: ...

    def progress(self, handshake: Handshake) -> dict[str, str | None]:
        """The pod annotations that record one more served call."""

    def publish(self, client: Client, node: Obj, failed: frozenset[int]) -> None:
        """Write whatever the scheduler should know of the cards and the node lacks."""


def containers(pod: Obj) -> Iterator[Obj]:
    """In the kubelet's order."""
    yield from pod["spec"].get("initContainers", ())
    yield from pod["spec"]["containers"]


def limit(container: Obj, resource: str) -> int:
    return resources.whole(resources.parse(dig(container, "resources", "limits")), resource)


def match(handshakes: Sequence[Handshake], resource: str, count: int, *, last_try: bool) -> Handshake:
    """The handshake whose next call answers this one, and on whose pod it is recorded."""
    live = [each for each in handshakes if not each.ended]
    # A pod that is acknowledged but not admitted may yet call: its answer may have gone to an identical pod, or to one
    # that was deleted before its own call arrived.
    unsure = [each for each in live if not each.remaining and not each.admitted and _asks(each.calls, resource, count)]
    twins = [each for each in live if any(each.calls == other.calls for other in unsure)]
    callers = [each for each in live if _could_be_calling(each, resource, count)]
    callers = callers or [each for each in twins if _asks(each.remaining[:1], resource, count)][:1]
    if not callers:
        raise Refusal(f"no pod on this node is waiting for {count} of {resource}")
    if all(each.remaining[0].env is None for each in callers):
        raise Refusal(f"{_names(callers)}: no decision that names a card of this node")
    return _choose(callers, unsure, last_try=last_try)


def _asks(calls: Collection[Call], resource: str, count: int) -> bool:
    return any((call.resource, call.count) == (resource, count) for call in calls)


def _could_be_calling(handshake: Handshake, resource: str, count: int) -> bool:
    return handshake.waiting and _asks(handshake.remaining[:1], resource, count)


def _choose(callers: list[Handshake], unsure: list[Handshake], *, last_try: bool) -> Handshake:
    """Pods are admitted one at a time, so a pod that is half served is the caller unless it has just been rejected."""
    chosen = max(callers, key=lambda each: each.served)
    rivals = [each for each in [*callers, *unsure] if each.calls != chosen.calls]
    if rivals and not (last_try and chosen.served):
        raise Ambiguous([chosen, *rivals])
    return chosen


def _names(handshakes: Sequence[Handshake]) -> str:
    return ", ".join(each.pod["metadata"]["name"] for each in handshakes)
