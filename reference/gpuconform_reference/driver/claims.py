"""Prepares and unprepares claims, one at a time."""

import threading
from collections.abc import Sequence

from gpuconform_reference.driver.cards import DRIVER, Card
from gpuconform_reference.driver.files import KIND, CdiFiles, Checkpoint
from gpuconform_reference.fields import Obj
from gpuconform_reference.grpc_api.dra_pb2 import Claim, Device
from gpuconform_reference.kube import Client


class Refusal(Exception):
    """The claim cannot be prepared as it is. The kubelet shows the message in an event of the pod."""


class Claims:
    def __init__(self, client: Client, node: str, cards: Sequence[Card], checkpoint: Checkpoint, cdi: CdiFiles) -> None:
        self._client, self._node, self._checkpoint, self._cdi = client, node, checkpoint, cdi
        self._cards = {card.device: card for card in cards}
        self._prepared = checkpoint.load()
        self._lock = threading.Lock()

    def prepare(self, asked: Claim) -> list[Device]:
        """The CDI file is written each time, since a reboot empties its folder and leaves the checkpoint."""
        results = self.own_results(self.allocation_of(asked))
        with self._lock:
            cards = [self.card_for(each) for each in results]
            self.check_free(asked.uid, results)
            self._save({**self._prepared, asked.uid: results})
            self._cdi.write(asked.uid, list(dict.fromkeys(cards)))
        return [self.describe(asked.uid, *each) for each in zip(results, cards, strict=True)]

    def unprepare(self, asked: Claim) -> None:
        with self._lock:
            self._cdi.remove(asked.uid)
            if asked.uid in self._prepared:
                self._save({uid: each for uid, each in self._prepared.items() if uid != asked.uid})

    def read(self, asked: Claim) -> Obj | None:
        return self._client.find(f"/apis/resource.k8s.io/v1/namespaces/{asked.namespace}/resourceclaims/{asked.name}")

    def allocation_of(self, asked: Claim) -> Obj:
        claim = self.read(asked)
        if not claim or claim["metadata"]["uid"] != asked.uid:
            raise Refusal(f"claim {asked.namespace}/{asked.name} {'was replaced' if claim else 'does not exist'}")
        if "allocation" not in claim.get("status", {}):
            raise Refusal(f"claim {asked.namespace}/{asked.name} is not allocated")
        return dict(claim["status"]["allocation"])

    def own_results(self, allocation: Obj) -> list[Obj]:
        return [each for each in allocation.get("devices", {}).get("results", ()) if each["driver"] == DRIVER]

    def card_for(self, result: Obj) -> Card:
        if result["pool"] != self._node or result["device"] not in self._cards:
            raise Refusal(f"node {self._node} has no device {result['pool']}/{result['device']}")
        return self._cards[result["device"]]

    def check_free(self, uid: str, results: Sequence[Obj]) -> None:
        for other, held in self._prepared.items():
            if other != uid and (both := _taken(held) & _taken(results)):
                raise Refusal(f"device {min(both)} is prepared for the claim with UID {other}")

    def describe(self, uid: str, result: Obj, card: Card) -> Device:
        return Device(
            request_names=[result["request"].partition("/")[0]],
            pool_name=result["pool"],
            device_name=result["device"],
            cdi_device_ids=[f"{KIND}={self._cdi.name(uid, card)}"],
        )

    def _save(self, prepared: dict[str, list[Obj]]) -> None:
        self._checkpoint.save(prepared)
        self._prepared = prepared


def _taken(results: Sequence[Obj]) -> set[str]:
    return {each["device"] for each in results if not each.get("adminAccess")}
