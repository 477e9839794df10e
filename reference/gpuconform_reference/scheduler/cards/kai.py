"""KAI's dialect: a pod asks in its annotations, and is given groups. The kubelet, not the scheduler, picks the card.

So a node's cards have no names of their own. `groups` names them after what is on them.
"""

from collections.abc import Sequence
from contextlib import suppress

from gpuconform_reference import resources
from gpuconform_reference.fields import Obj, annotations, dig
from gpuconform_reference.resources import Amounts, Role, whole
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.model import Ask, Card, Decision, Slice, Want

COUNT = "nvidia.com/gpu"
GROUP = "runai-gpu-group"
NAMESPACE = "kai-resource-reservation"


class Kai(model.ShareDialect):
    unlisted = frozenset({COUNT})
    reserves = True

    def cards(self, node: Obj) -> tuple[Card, ...]:
        count = whole(resources.parse(dig(node, "status", "allocatable")), COUNT)
        size = dig(node, "metadata", "labels", "nvidia.com/gpu.memory") or ""
        return (Card("", int(size) if size.isdecimal() else 0),) * min(count, 1024)

    def of_pod(self, pod: Obj, containers: Sequence[tuple[Role, Amounts]]) -> tuple[Ask, Decision]:
        if pod["metadata"]["namespace"] == NAMESPACE:
            return (), (tuple(map(Slice, groups_of(pod))),)
        if count := whole(resources.peak(containers), COUNT):
            held = (Slice(f"{pod['metadata']['uid']}/{n}", slots=model.ALL_SLOTS) for n in range(min(count, 1024)))
            return (Want(cards=count, slots=model.ALL_SLOTS),), (tuple(held),)
        if not (want := _want(annotations(pod))):
            return (), ()
        return (want,), (tuple(Slice(group, want.memory) for group in groups_of(pod)),)


def groups_of(pod: Obj) -> list[str]:
    return [value for key, value in pod["metadata"].get("labels", {}).items() if key.partition("/")[0] == GROUP]


def _want(asked: Obj) -> Want | None:
    """A request that cannot be read fits nowhere."""
    if not asked.keys() & {"gpu-memory", "gpu-fraction"}:
        return None
    with suppress(ValueError):
        cards, memory = int(asked.get("gpu-fraction-num-devices", 1)), int(asked.get("gpu-memory", 0))
        percent = int(asked.get("gpu-fraction", "0.0").removeprefix("0.").ljust(2, "0"))
        if cards > 0 and memory >= 0 and percent >= 0:
            return Want(cards=cards, memory=memory, percent=percent)
    return Want(percent=101)
