"""Carrying out writes. Each raises `ApiError` if it did not take effect, and each is safe to send twice."""

import logging
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

from gpuconform_reference.kube import ApiError, Client, Obj
from gpuconform_reference.scheduler.cards import locks
from gpuconform_reference.scheduler.objects import DISBANDING
from gpuconform_reference.scheduler.writes import Announce, Bind, Delete, Explain, SetStatus, Unlock, Write

OUTCOME_UNKNOWN = (0, 504)
LOCK_ATTEMPTS = 3

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, client: Client, scheduler_name: str) -> None:
        self._client, self._name = client, scheduler_name
        self._status_path = "/status"

    def send(self, write: Write) -> None:
        match write:
            case Bind():
                self._bind(write)
            case Delete():
                self._delete(write)
            case Unlock():
                self._unlock(write.node, write.lock)
            case Explain():
                self._explain(write)
            case Announce():
                self._announce(write)
            case SetStatus():
                self._set_status(write)

    def _bind(self, bind: Bind) -> None:
        """The pod's room is given up only once it is certain that the pod is not bound."""
        if bind.lock:
            self._lock(bind.node, bind.lock, bind.breaks)
        pod = bind.pod
        metadata = {"name": pod.name, "uid": pod.uid, "annotations": bind.annotations}
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": bind.node}}
        in_doubt = False
        while True:
            try:
                self._client.create(f"{pod.path}/binding", binding, once=True)
                return
            except ApiError as error:
                in_doubt = in_doubt or error.status in OUTCOME_UNKNOWN or error.status >= 500
                if in_doubt and self._is_bound(bind):
                    return
                if error.status not in OUTCOME_UNKNOWN:
                    raise
            time.sleep(0.1)

    def _is_bound(self, bind: Bind) -> bool:
        while True:
            with suppress(ApiError):
                found = self._client.find(bind.pod.path)
                return bool(found and found["metadata"]["uid"] == bind.pod.uid and found["spec"].get("nodeName"))
            time.sleep(0.1)

    def _lock(self, name: str, lock: locks.Lock, breaks: locks.Lock | None) -> None:
        """Written against a fresh version of the node, and over no lock but the one that the round judged dead."""
        path = f"/api/v1/nodes/{name}"
        for _ in range(LOCK_ATTEMPTS):
            node = self._client.get(path)
            present = locks.read(node, lock.key)
            if present and present.owner == lock.owner:
                return
            if present and present != breaks and present.holder != lock.holder:
                break
            annotations = {lock.key: lock.value, locks.OWNER: lock.owner}
            version = node["metadata"]["resourceVersion"]
            try:
                self._client.patch(path, {"metadata": {"resourceVersion": version, "annotations": annotations}})
                return
            except ApiError as error:
                if error.status != 409:
                    raise
        raise ApiError(409, f"the lock of node {name} is taken")

    def _unlock(self, name: str, lock: locks.Lock) -> None:
        node = self._client.find(f"/api/v1/nodes/{name}")
        if node and locks.read(node, lock.key) == lock:
            metadata = {"resourceVersion": node["metadata"]["resourceVersion"]}
            metadata["annotations"] = {lock.key: None, locks.OWNER: None}
            self._client.patch(f"/api/v1/nodes/{name}", {"metadata": metadata})

    def _delete(self, delete: Delete) -> None:
        last = delete.pods[-1]
        if len(delete.pods) > 1:
            listing = {DISBANDING: " ".join(pod.uid for pod in delete.pods)}
            self._client.patch(last.path, {"metadata": {"uid": last.uid, "annotations": listing}})
        for pod in delete.pods:
            self._client.delete(pod.path, pod.uid)
            log.info("%s/%s: %s", pod.namespace, pod.name, delete.message)

    def _explain(self, explain: Explain) -> None:
        """Conditional on the pod's version, or it could land after the bind and call a bound pod unschedulable."""
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": explain.message}
        status = {"conditions": [condition], "nominatedNodeName": explain.nominated or None}
        patch = {"metadata": {"resourceVersion": explain.pod.version}, "status": status}
        self._client.patch(f"{explain.pod.path}/status", patch, "strategic-merge")

    def _announce(self, event: Announce) -> None:
        pod, now = event.pod, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        body: Obj = {
            "metadata": {"name": str(uuid.uuid4())},
            "involvedObject": subject,
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": self._name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._client.create(f"/api/v1/namespaces/{pod.namespace}/events", body)

    def _set_status(self, write: SetStatus) -> None:
        patch = {"metadata": {"uid": write.group.uid}, "status": write.status}
        try:
            self._client.patch(write.group.path + self._status_path, patch)
        except ApiError as error:
            if error.status != 404 or not self._status_path:
                raise
            self._client.patch(write.group.path, patch)  # older CRDs have no status subresource
            self._status_path = ""
