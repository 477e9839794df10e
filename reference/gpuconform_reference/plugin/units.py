"""The Aliyun and Volcano dialects, in which a device is one unit of a card's memory."""

from collections.abc import Set

from gpuconform_reference.fields import Obj, annotations, dig
from gpuconform_reference.kube import Client
from gpuconform_reference.plugin.cards import Card
from gpuconform_reference.plugin.handshake import Call, Handshake, containers, limit

# Neither dialect can say that a pod is half served, and that has to outlive the plugin.
SERVED = "gpuconform.io/served-calls"
ADDED = "reference.gpuconform.dev/added-gpus"


class Units:
    """What the two dialects share."""

    memory: str
    index: str
    assigned: str

    def __init__(self, cards: list[Card], unit_mib: int) -> None:
        self.cards = cards
        self.unit_mib = unit_mib
        # Schedulers divide the node's total by its card count, so unequal cards are all offered at the smallest size.
        self.size = min(card.mib for card in cards) // unit_mib
        self._published: frozenset[int] | None = None

    def progress(self, handshake: Handshake) -> dict[str, str | None]:
        if len(handshake.remaining) > 1:
            return {SERVED: str(handshake.served + 1)}
        return {SERVED: None, self.assigned: "true"}

    def _decided_cards(self, pod: Obj) -> list[Card]:
        """Empty unless the whole decision is usable."""
        by_index = {str(card.index): card for card in self.cards}
        named = annotations(pod).get(self.index, "").split(",")
        usable = len(set(named)) == len(named) and by_index.keys() >= set(named)
        return [by_index[name] for name in named] if usable else []

    def _handshake(self, pod: Obj, calls: list[Call]) -> Handshake:
        notes = annotations(pod)
        counted = {str(n): n for n in range(len(calls))}.get(notes.get(SERVED, ""), 0)
        served = len(calls) if notes.get(self.assigned) == "true" else counted
        return Handshake(pod, tuple(calls), served, decided=self.index in notes)

    def _sizes(self, pod: Obj, resource: str) -> list[int]:
        return [size for container in containers(pod) if (size := limit(container, resource))]


def _listed(cards: Set[int] | Set[str]) -> str:
    return ",".join(sorted(map(str, cards)))


def _entries(text: str | None) -> set[str]:
    return {entry.strip() for entry in (text or "").split(",")} - {""}


class Aliyun(Units):
    memory = "aliyun.com/gpu-mem"
    count = "aliyun.com/gpu-count"
    index = "ALIYUN_COM_GPU_MEM_IDX"
    assigned = "ALIYUN_COM_GPU_MEM_ASSIGNED"
    lock: str | None = None

    def devices(self) -> dict[str, dict[str, int]]:
        return {self.memory: {f"{card.uuid}-_-{n}": card.index for card in self.cards for n in range(self.size)}}

    def read(self, pod: Obj) -> Handshake:
        cards = self._decided_cards(pod)
        total = sum(limit(container, self.memory) for container in pod["spec"]["containers"])
        calls = [
            Call(self.memory, size, self._grant(cards[0], size, total) if len(cards) == 1 else None)
            for size in self._sizes(pod, self.memory)
        ]
        return self._handshake(pod, calls)

    def _grant(self, card: Card, size: int, total: int) -> dict[str, str]:
        return {
            "NVIDIA_VISIBLE_DEVICES": card.uuid,
            "ALIYUN_COM_GPU_MEM_IDX": str(card.index),
            "ALIYUN_COM_GPU_MEM_POD": str(total),
            "ALIYUN_COM_GPU_MEM_CONTAINER": str(size),
            "ALIYUN_COM_GPU_MEM_DEV": str(self.size),
        }

    def publish(self, client: Client, node: Obj, failed: frozenset[int]) -> None:
        count, name = {self.count: str(len(self.cards))}, node["metadata"]["name"]
        if any(not count.items() <= node["status"].get(part, {}).items() for part in ("capacity", "allocatable")):
            client.patch(f"/api/v1/nodes/{name}/status", {"status": {"capacity": count, "allocatable": count}})
        if failed or failed != self._published:
            self._publish_health(client, node, failed)
            self._published = failed

    def _publish_health(self, client: Client, node: Obj, failed: frozenset[int]) -> None:
        """Schedulers read this ConfigMap, not the devices' health. Administrators write to it too.

        So the plugin notes which entries it added, takes back only those, and writes against the version that it read.
        """
        owner = {"apiVersion": "v1", "kind": "Node", "name": node["metadata"]["name"], "uid": node["metadata"]["uid"]}
        collection, name = "/api/v1/namespaces/kube-system/configmaps", f"unhealthy-gpu-{owner['name']}"
        existing = client.find(f"{collection}/{name}")
        listed = _entries(dig(existing, "data", "gpus"))
        added = _entries(dig(existing, "metadata", "annotations", ADDED))
        theirs = listed - added
        ours = set(map(str, failed)) - theirs
        if (theirs | ours, ours) == (listed, added):
            return
        # Aliyun's extender reads an empty list as card 0, so the key goes with its last entry.
        data, notes = {"gpus": _listed(theirs | ours) or None}, {ADDED: _listed(ours) or None}
        if existing:
            metadata = {"resourceVersion": existing["metadata"]["resourceVersion"], "annotations": notes}
            client.patch(f"{collection}/{name}", {"metadata": metadata, "data": data})
        else:
            metadata = {"name": name, "ownerReferences": [owner], "annotations": notes}
            client.request("POST", collection, {"metadata": metadata, "data": data})


class Volcano(Units):
    memory = "volcano.sh/gpu-memory"
    number = "volcano.sh/gpu-number"
    index = "volcano.sh/gpu-index"
    assigned = "volcano.sh/gpu-assigned"
    unhealthy = "volcano.sh/gpu-unhealthy-ids"
    lock: str | None = "gpu"

    def devices(self) -> dict[str, dict[str, int]]:
        """Both resources are served, so the kubelet itself publishes the card count."""
        return {
            self.memory: {f"{card.index}-{n}": card.index for card in self.cards for n in range(self.size)},
            self.number: {card.uuid: card.index for card in self.cards},
        }

    def read(self, pod: Obj) -> Handshake:
        cards = self._decided_cards(pod)
        shares, wholes = self._sizes(pod, self.memory), self._sizes(pod, self.number)
        usable = len(cards) == 1 and not wholes
        calls = [Call(self.memory, size, self._grant(cards, size) if usable else None) for size in shares]
        return self._handshake(pod, calls + self._whole_card_calls(pod, [] if shares else cards))

    def _whole_card_calls(self, pod: Obj, cards: list[Card]) -> list[Call]:
        """Deal the pod's cards out in order. An ordinary init container hands its cards on to the next container."""
        calls, dealt = [], 0
        for container in containers(pod):
            if count := limit(container, self.number):
                own = cards[dealt : dealt + count]
                calls.append(Call(self.number, count, self._grant(own, self.size) if len(own) == count else None))
                if container in pod["spec"]["containers"] or container.get("restartPolicy") == "Always":
                    dealt += count
        return calls

    def _grant(self, cards: list[Card], size: int) -> dict[str, str]:
        return {
            "NVIDIA_VISIBLE_DEVICES": ",".join(card.uuid for card in cards),
            "VOLCANO_GPU_ALLOCATED": str(size * self.unit_mib),
            "VOLCANO_GPU_MEMORY_TOTAL": str(cards[0].mib),
        }

    def publish(self, client: Client, node: Obj, failed: frozenset[int]) -> None:
        if (failed or failed != self._published) and annotations(node).get(self.unhealthy, "") != _listed(failed):
            change = {"annotations": {self.unhealthy: _listed(failed) or None}}
            client.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": change})
        self._published = failed
