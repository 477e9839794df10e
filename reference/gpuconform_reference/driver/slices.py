"""Keeps the node's one ResourceSlice as the cards are. The pool has the node's name."""

import logging
import threading
from collections.abc import Sequence
from typing import NoReturn

from gpuconform_reference.driver.cards import DRIVER, Card
from gpuconform_reference.fields import Obj
from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError, Client

SLICES = "/apis/resource.k8s.io/v1/resourceslices"
_RETRY = 0.5

log = logging.getLogger(__name__)


def devices_of(cards: Sequence[Card]) -> list[Obj]:
    return [
        {
            "name": card.device,
            "attributes": {
                "type": {"string": "gpu"},
                "uuid": {"string": card.uuid},
                "productName": {"string": card.product},
            },
            "capacity": {"memory": {"value": f"{card.mib}Mi" if card.mib % 1024 else f"{card.mib // 1024}Gi"}},
        }
        for card in cards
    ]


class Publisher:
    def __init__(self, client: Client, node: str, cards: Sequence[Card]) -> None:
        self._client, self._node, self._cards = client, node, cards
        self._changed = threading.Event()
        self._slices = Informer(
            client, f"{SLICES}?fieldSelector=spec.nodeName={node},spec.driver={DRIVER}", self._changed
        )

    def run(self) -> NoReturn:
        pause = None
        while True:
            self._changed.wait(pause)
            self._changed.clear()
            try:
                self.reconcile(list(self._slices.objects().values()))
                pause = None
            except ApiError as error:
                log.warning("publishing the cards: %s", error)
                pause = _RETRY

    def reconcile(self, present: Sequence[Obj]) -> None:
        """The slice has a fixed name, so a view that is out of date leads to a conflict, and never to a second one."""
        name = f"{self._node[: 252 - len(DRIVER)]}-{DRIVER}"
        own = next((each for each in present if each["metadata"]["name"] == name), None)
        if not own:
            self._client.request("POST", SLICES, {"metadata": self._metadata(name), "spec": self.spec(1)})
        elif own["spec"].get("devices") != (spec := self.spec(own["spec"]["pool"]["generation"] + 1))["devices"]:
            self._client.request("PUT", f"{SLICES}/{name}", own | {"spec": spec})
        for other in (each["metadata"] for each in present if each is not own):
            self._client.delete(f"{SLICES}/{other['name']}", {"uid": other["uid"]})

    def spec(self, generation: int) -> Obj:
        pool = {"name": self._node, "generation": generation, "resourceSliceCount": 1}
        return {"driver": DRIVER, "nodeName": self._node, "pool": pool, "devices": devices_of(self._cards)}

    def _metadata(self, name: str) -> Obj:
        uid = self._client.get(f"/api/v1/nodes/{self._node}")["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "Node", "name": self._node, "uid": uid, "controller": True}
        return {"name": name, "ownerReferences": [owner]}
