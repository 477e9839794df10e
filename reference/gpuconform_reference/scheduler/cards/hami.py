"""HAMi's dialect: each container gets memory and cores on cards of its own choosing, by UUID, with a node lock."""

import json
import re
from collections.abc import Sequence

from gpuconform_reference.fields import Obj
from gpuconform_reference.resources import Amounts, Role, whole
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.model import Ask, Card, Decision, Placed, Slice, Want

COUNT = "nvidia.com/gpu"
MEMORY = "nvidia.com/gpumem"
PERCENT = "nvidia.com/gpumem-percentage"
CORES = "nvidia.com/gpucores"
ALLOCATED = "hami.io/vgpu-devices-allocated"
_SLICE = re.compile(r"([^,:;]+),[^,:;]*,(\d{1,18}),(\d{1,18})")


class Hami(model.ShareDialect):
    unlisted = frozenset({MEMORY, PERCENT, CORES})
    lock_key = "hami.io/mutex.lock"

    def cards(self, node: Obj) -> tuple[Card, ...]:
        register = node["metadata"].get("annotations", {}).get("hami.io/node-nvidia-register", "[]")
        try:
            return tuple(_card(entry) for entry in json.loads(register))
        except (ValueError, TypeError, KeyError):
            return ()

    def ask(self, containers: Sequence[tuple[Role, Amounts]]) -> Ask:
        wants = tuple(_want(role, requests) for role, requests in containers)
        return wants if any(want.cards for want in wants) else ()

    def read(self, annotations: Obj, ask: Ask) -> Decision:
        decision = tuple(
            tuple(Slice(card, int(memory), int(cores)) for card, memory, cores in _SLICE.findall(entry))
            for entry in annotations.get(ALLOCATED, "").split(";")[: len(ask)]
        )
        return decision if any(decision) else ()

    def write(self, pod: Placed, now: float) -> dict[str, str]:
        devices = "".join(
            "".join(f"{piece.card},NVIDIA,{piece.memory},{piece.cores}:" for piece in slices) + ";"
            for slices in pod.decision
        )
        return {
            "hami.io/vgpu-node": pod.node,
            "hami.io/vgpu-time": str(int(now)),
            ALLOCATED: devices,
            "hami.io/vgpu-devices-to-allocate": devices,
            "hami.io/bind-phase": "allocating",
            "hami.io/bind-time": str(int(now)),
        }

    def is_acknowledged(self, annotations: Obj) -> bool:
        return annotations.get("hami.io/bind-phase") != "allocating"

    def lock_value(self, stamp: str, namespace: str, name: str) -> str:
        return f"{stamp},{namespace},{name}"


def _card(entry: Obj) -> Card:
    """Zero and false are left out of the register, so a card with no `health` is unhealthy."""
    return Card(
        id=str(entry["id"]),
        memory=int(entry.get("devmem", 0)),
        healthy=entry.get("health") is True,
        cores=int(entry.get("devcore", 0)),
        slots=int(entry.get("count", 0)),
    )


def _want(role: Role, requests: Amounts) -> Want:
    count, memory, percent, cores = (whole(requests, name) for name in (COUNT, MEMORY, PERCENT, CORES))
    return Want(
        role,
        cards=count or int(bool(memory or percent or cores)),
        memory=memory,
        percent=0 if memory else percent or 100,
        cores=cores,
    )
