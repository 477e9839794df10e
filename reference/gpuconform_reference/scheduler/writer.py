"""Carrying out writes. Each raises `ApiError` if it did not take effect, and each is safe to send twice."""

import logging
import time
import uuid
from contextlib import suppress

from gpuconform_reference.fields import format_time
from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.scheduler import reserving
from gpuconform_reference.scheduler.cards import locks
from gpuconform_reference.scheduler.objects import DELETING, Pod
from gpuconform_reference.scheduler.writes import Bind, Delete, Event, Patch, Write

OUTCOME_UNKNOWN = (0, 504)

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, client: Client, scheduler_name: str) -> None:
        self._client, self._name = client, scheduler_name
        self._groups_lack_status = False

    def send(self, write: Write) -> None:
        match write:
            case Bind():
                self._bind(write)
            case Delete():
                self._delete(write)
            case Event():
                self._create_event(write)
            case Patch():
                self._patch(write)

    def _bind(self, bind: Bind) -> None:
        """The pod's room is given up only once it is certain that the pod is not bound."""
        if bind.lock:
            self._lock(bind.node, bind.lock, bind.breaks)
        if bind.groups:
            reserving.prepare(self._client, bind)
        metadata = {"name": bind.pod.name, "uid": bind.pod.uid, "annotations": bind.annotations}
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": bind.node}}
        while True:
            try:
                self._client.request_once("POST", f"{bind.pod.path}/binding", binding)
                return
            except ApiError as error:
                if self._is_bound(bind.pod):
                    return
                if error.status not in OUTCOME_UNKNOWN:
                    raise
            time.sleep(0.1)

    def _is_bound(self, pod: Pod) -> bool:
        while True:
            with suppress(ApiError):
                found = self._client.find(pod.path)
                return bool(found and found["metadata"]["uid"] == pod.uid and found["spec"].get("nodeName"))
            time.sleep(0.1)

    def _lock(self, name: str, lock: locks.Lock, breaks: locks.Lock | None) -> None:
        """Written against a fresh version of the node, and over no lock but the one that the round judged dead."""
        node = self._client.get(f"/api/v1/nodes/{name}")
        present = locks.read(node, lock.key)
        if present and present != breaks and present.holder != lock.holder:
            raise ApiError(409, f"the lock of node {name} is taken")
        annotations = {lock.key: lock.value, locks.OWNER: lock.owner}
        metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": annotations}
        self._client.patch(f"/api/v1/nodes/{name}", {"metadata": metadata})

    def _delete(self, delete: Delete) -> None:
        last = delete.pods[-1]
        if len(delete.pods) > 1:
            listing = {DELETING: " ".join(pod.uid for pod in delete.pods)}
            self._client.patch(last.path, {"metadata": {"uid": last.uid, "annotations": listing}})
        for pod in delete.pods:
            self._client.delete(pod.path, {"uid": pod.uid})
            log.info("%s/%s: %s", pod.namespace, pod.name, delete.message)
        with suppress(ApiError):
            for pod in delete.pods:
                self._create_event(Event(pod, "Warning", delete.reason, delete.message))

    def _create_event(self, event: Event) -> None:
        pod, now = event.pod, format_time(time.time())
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        body = {
            "metadata": {"name": str(uuid.uuid4())},
            "involvedObject": subject,
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": self._name},
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        self._client.request("POST", f"/api/v1/namespaces/{pod.namespace}/events", body)

    def _patch(self, patch: Patch) -> None:
        """Volcano's PodGroup has a status subresource in some releases. The bundled dialect's has none."""
        is_group, whole = "/podgroups/" in patch.path, patch.path.removesuffix("/status")
        if is_group and self._groups_lack_status:
            self._client.patch(whole, patch.body, patch.kind)
            return
        try:
            self._client.patch(patch.path, patch.body, patch.kind)
        except ApiError as error:
            if error.status != 404 or not is_group:
                raise
            self._client.patch(whole, patch.body, patch.kind)
            self._groups_lack_status = True
