"""The HAMi dialect, in which a device is a slot on a card and each container has a decision of its own."""

import json
import re

from gpuconform_reference.fields import Obj, annotations
from gpuconform_reference.kube import Client
from gpuconform_reference.plugin.cards import Card
from gpuconform_reference.plugin.handshake import Call, Handshake, containers, limit

RESOURCE = "nvidia.com/gpu"
REGISTER = "hami.io/node-nvidia-register"
ALLOCATED = "hami.io/vgpu-devices-allocated"
TO_ALLOCATE = "hami.io/vgpu-devices-to-allocate"
PHASE = "hami.io/bind-phase"
SLOTS = 10


class Hami:
    lock: str | None = "hami.io/mutex.lock"

    def __init__(self, cards: list[Card]) -> None:
        self.cards = cards

    def devices(self) -> dict[str, dict[str, int]]:
        return {RESOURCE: {f"{card.uuid}-{n}": card.index for card in self.cards for n in range(SLOTS)}}

    def read(self, pod: Obj) -> Handshake:
        notes = annotations(pod)
        counts = {place: count for place, each in enumerate(containers(pod)) if (count := limit(each, RESOURCE))}
        decided = dict(enumerate(notes.get(ALLOCATED, "").split(";")))
        calls = [Call(RESOURCE, count, self._grant(decided.get(place, ""), count)) for place, count in counts.items()]
        left = len([entry for entry in notes.get(TO_ALLOCATE, "").split(";") if entry])
        served = max(len(calls) - left, 0) if ALLOCATED in notes else 0
        return Handshake(pod, tuple(calls), served, decided=ALLOCATED in notes)

    def _grant(self, entry: str, count: int) -> dict[str, str] | None:
        shares = re.findall(r"([^,:]+),[^,:]*,([0-9]+),([0-9]+):", entry)
        uuids = [uuid for uuid, _, _ in shares]
        known = {card.uuid for card in self.cards}.intersection(uuids)
        if not len(known) == len(shares) == entry.count(":") == count:
            return None
        limits = {f"CUDA_DEVICE_MEMORY_LIMIT_{place}": f"{mib}m" for place, (_, mib, _) in enumerate(shares)}
        return {"NVIDIA_VISIBLE_DEVICES": ",".join(uuids), "CUDA_DEVICE_SM_LIMIT": shares[0][2], **limits}

    def progress(self, handshake: Handshake) -> dict[str, str | None]:
        left = re.sub("[^;]+", "", annotations(handshake.pod)[TO_ALLOCATE], count=1)
        return {TO_ALLOCATE: left, PHASE: "allocating" if len(handshake.remaining) > 1 else "success"}

    def publish(self, client: Client, node: Obj, failed: frozenset[int]) -> None:
        register = json.dumps([self._entry(card, card.index not in failed) for card in self.cards])
        if annotations(node).get(REGISTER) != register:
            change = {"annotations": {REGISTER: register}}
            client.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": change})

    def _entry(self, card: Card, healthy: bool) -> Obj:
        entry = {"id": card.uuid, "index": card.index, "count": SLOTS, "devmem": card.mib, "devcore": 100}
        return {**entry, "type": f"NVIDIA-{card.name}", "mode": "hami-core", "health": healthy}
