"""What comes before the Binding of a share whose cards are held by reservation pods. Each step is safe to repeat."""

import time

from gpuconform_reference.fields import Obj, annotations, dig
from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.scheduler.cards.kai import COUNT, GROUP, NAMESPACE
from gpuconform_reference.scheduler.writes import Bind

ANSWER = "run.ai/reserve_for_gpu_index"
PATIENCE = 40
_PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"


def prepare(client: Client, bind: Bind) -> None:
    grant(client, bind, [reserve(client, bind.node, group) for group in bind.groups])
    labels: Obj = {
        key: None for key in dig(client.get(bind.pod.path), "metadata", "labels") or {} if key.startswith(GROUP)
    }
    labels |= {f"{GROUP}/{group}": group for group in bind.groups} if bind.groups[1:] else {GROUP: bind.groups[0]}
    client.patch(bind.pod.path, {"metadata": {"uid": bind.pod.uid, "labels": labels}})


def reserve(client: Client, node: str, group: str) -> str:
    """Returns the card's UUID."""
    if not _reservations(client, group):
        container = {"name": "hold", "image": "reservation.invalid", "resources": {"limits": {COUNT: "1"}}}
        metadata = {"name": f"gpu-reservation-{group}", "labels": {GROUP: group, "app": NAMESPACE}}
        client.request("POST", _PODS, {"metadata": metadata, "spec": {"nodeName": node, "containers": [container]}})
    deadline = time.monotonic() + PATIENCE
    while (found := _reservations(client, group)) and time.monotonic() < deadline:
        if card := annotations(found[0]).get(ANSWER):
            return card
        if dig(found[0], "status", "phase") == "Failed":
            break
        time.sleep(0.02)
    raise ApiError(409, f"no card of node {node} was reserved for group {group}")


def grant(client: Client, bind: Bind, cards: list[str]) -> None:
    pod = bind.pod
    name, folder = f"{pod.annotations.get('runai/shared-gpu-configmap', pod.name)}-0", pod.path.rpartition("/pods/")[0]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
    body = {"metadata": {"name": name, "ownerReferences": [owner]}, "data": {"NVIDIA_VISIBLE_DEVICES": ",".join(cards)}}
    if client.find(f"{folder}/configmaps/{name}"):
        client.patch(f"{folder}/configmaps/{name}", body)
    else:
        client.request("POST", f"{folder}/configmaps", body)


def _reservations(client: Client, group: str) -> list[Obj]:
    return list(client.get(f"{_PODS}?labelSelector={GROUP}%3D{group}")["items"])
