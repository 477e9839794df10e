"""Aliyun's gpushare dialect: memory on one card, by index, with no lock and with health in a ConfigMap."""

from collections.abc import Sequence

from gpuconform_reference import resources
from gpuconform_reference.fields import Obj
from gpuconform_reference.resources import Amounts, Role, whole
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.model import Ask, Card, Decision, Placed, Slice, Want

MEMORY = "aliyun.com/gpu-mem"
PREFIX = "ALIYUN_COM_GPU_MEM_"


class Aliyun(model.ShareDialect):
    health_prefix = "unhealthy-gpu-"

    def cards(self, node: Obj) -> tuple[Card, ...]:
        return model.equal_cards(node, count="aliyun.com/gpu-count", memory=MEMORY)

    def ask(self, containers: Sequence[tuple[Role, Amounts]]) -> Ask:
        memory = whole(resources.peak(containers), MEMORY)
        return (Want(memory=memory),) if memory else ()

    def read(self, annotations: Obj, ask: Ask) -> Decision:
        cards = model.indexes(annotations.get(f"{PREFIX}IDX", ""))
        return ((Slice(cards[0], ask[0].memory),),) if cards else ()

    def write(self, pod: Placed, now: float) -> dict[str, str]:
        [[piece]] = pod.decision
        app_sum = sum(whole(requests, MEMORY) for role, requests in pod.containers if role == "app")
        return {
            f"{PREFIX}IDX": piece.card,
            f"{PREFIX}POD": str(app_sum or piece.memory),
            f"{PREFIX}DEV": str(pod.cards[0].memory),
            f"{PREFIX}ASSIGNED": "false",
            f"{PREFIX}ASSUME_TIME": str(int(now * 1e9)),
        }

    def is_acknowledged(self, annotations: Obj) -> bool:
        return annotations.get(f"{PREFIX}ASSIGNED") != "false"
