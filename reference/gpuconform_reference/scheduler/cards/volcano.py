"""Volcano's dialect: memory on one card (`gpu-memory`) or whole cards (`gpu-number`), by index, with a node lock."""

from collections.abc import Sequence

from gpuconform_reference import resources
from gpuconform_reference.fields import Obj
from gpuconform_reference.resources import Amounts, Role, whole
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.model import Ask, Card, Decision, Placed, Slice, Want

MEMORY = "volcano.sh/gpu-memory"
NUMBER = "volcano.sh/gpu-number"
INDEX = "volcano.sh/gpu-index"


class Volcano(model.ShareDialect):
    lock_key = "gpu"

    def cards(self, node: Obj) -> tuple[Card, ...]:
        unhealthy = node["metadata"].get("annotations", {}).get("volcano.sh/gpu-unhealthy-ids", "")
        return model.equal_cards(node, count=NUMBER, memory=MEMORY, unhealthy=unhealthy)

    def ask(self, containers: Sequence[tuple[Role, Amounts]]) -> Ask:
        total = resources.peak(containers)
        if number := whole(total, NUMBER):
            return (Want(cards=number, slots=model.ALL_SLOTS),)
        memory = whole(total, MEMORY)
        return (Want(memory=memory),) if memory else ()

    def read(self, annotations: Obj, ask: Ask) -> Decision:
        cards = model.indexes(annotations.get(INDEX, ""))
        return (tuple(Slice(card, ask[0].memory, slots=ask[0].slots) for card in cards),) if cards else ()

    def write(self, pod: Placed, now: float) -> dict[str, str]:
        cards = ",".join(piece.card for piece in pod.decision[0])
        return {INDEX: cards, "volcano.sh/predicate-time": str(int(now * 1e9))}

    def is_acknowledged(self, annotations: Obj) -> bool:
        return annotations.get("volcano.sh/gpu-assigned") == "true"
