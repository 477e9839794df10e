"""A plan's writes, turned into requests.

Each is conditional on the version that the plan was made from, or that an earlier write of the pass returned. So a
request that is sent twice, or that somebody else overtook, fails and changes nothing.
"""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import assert_never

from gpuconform_reference.claims import matching, reading
from gpuconform_reference.claims.model import Claim, GpuClass, Json, Object, Pod, Vmi
from gpuconform_reference.claims.names import KUBEVIRT, VMI_KIND, Names
from gpuconform_reference.claims.writes import (
    CreateClaim,
    Decisive,
    Delete,
    Release,
    SetClassStatus,
    SetFinalizer,
    SetStatus,
    Write,
)
from gpuconform_reference.kube import ApiError, Client

PLURALS: dict[type[Object], str] = {
    Claim: "gpuclaims",
    GpuClass: "gpuclasses",
    Pod: "pods",
    Vmi: "virtualmachineinstances",
}

log = logging.getLogger(__name__)


def collection(names: Names, plural: str, namespace: str = "") -> str:
    group = names.api_version if plural.startswith("gpu") else KUBEVIRT
    root = "/api/v1" if plural in ("nodes", "pods") else f"/apis/{group}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


class Writer:
    def __init__(self, client: Client, names: Names, objects: Mapping[str, Sequence[Json]]) -> None:
        self._client, self._names = client, names
        self._latest = {obj["metadata"]["uid"]: obj for each in objects.values() for obj in each}

    def apply(self, writes: Iterable[Write]) -> list[ApiError]:
        errors = []
        for write in writes:
            try:
                self._send(write)
            except ApiError as error:
                log.warning("%s failed: %s", type(write).__name__, error)
                errors.append(error)
                if isinstance(write, Decisive):
                    break
        return errors

    def _send(self, write: Write) -> None:
        match write:
            case SetStatus(claim):
                self._patch(claim, {"status": _claim_status(claim, self._latest[claim.uid])}, "/status")
                log.info("claim %s/%s: %s %s %s", *claim.key, claim.phase, claim.node, claim.waiting)
            case SetClassStatus(subject, _):
                self._patch(subject, {"status": _class_status(write, self._latest[subject.uid])}, "/status")
            case SetFinalizer(subject, present):
                ours = self._names.claim_finalizer if isinstance(subject, Claim) else self._names.class_finalizer
                others = [each for each in self._latest[subject.uid]["metadata"].get("finalizers", ()) if each != ours]
                self._patch(subject, {"metadata": {"finalizers": [*others, ours] if present else others}})
            case Release(pod, node):
                self._patch(pod, {"spec": _released(self._names, self._latest[pod.uid], node)})
                log.info("pod %s/%s: released onto %s", *pod.key, node)
            case CreateClaim(_, _, owner):
                path = collection(self._names, "gpuclaims", owner.namespace)
                self._client.create(path, _template_claim(self._names, write))
            case Delete(subject):
                self._client.delete(self._path(subject), preconditions=self._version(subject))
                log.info("%s %s/%s: deleted", type(subject).__name__.lower(), *subject.key)
            case _:
                assert_never(write)

    def _path(self, subject: Object) -> str:
        return f"{collection(self._names, PLURALS[type(subject)], subject.namespace)}/{subject.name}"

    def _version(self, subject: Object) -> Json:
        return {"uid": subject.uid, "resourceVersion": self._latest[subject.uid]["metadata"]["resourceVersion"]}

    def _patch(self, subject: Object, body: Json, subresource: str = "") -> None:
        body = {**body, "metadata": {**body.get("metadata", {}), **self._version(subject)}}
        self._latest[subject.uid] = self._client.patch(self._path(subject) + subresource, body)


def _stamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def _condition(obj: Json, kind: str, reason: str | None) -> Json:
    before, status = reading.condition(obj, kind), str(reason is not None)
    since = before.get("lastTransitionTime") if before.get("status") == status else None
    changed = since or _stamp(time.time())
    return {"type": kind, "status": status, "reason": reason or "None", "message": "", "lastTransitionTime": changed}


def _claim_status(claim: Claim, obj: Json) -> Json:
    conditions = [each for each in reading.tables(obj, "status", "conditions") if each.get("type") != "Waiting"]
    if claim.waiting:
        conditions.append(_condition(obj, "Waiting", claim.waiting))
    rejected = [
        {"nodeName": each.node, "reason": each.reason, "until": _stamp(each.until)} for each in claim.rejections
    ]
    return {
        "phase": claim.phase or None,
        "nodeName": claim.node or None,
        "attachedTo": {"vmi": claim.attached_to} if claim.attached_to else None,
        "boundAt": _stamp(claim.bound_at) if claim.bound_at else None,
        "rejectedNodes": rejected or None,
        "conditions": conditions or None,
    }


def _class_status(write: SetClassStatus, obj: Json) -> Json:
    status = write.status
    return {
        "free": status.free,
        "maxFreePerNode": status.max_free_per_node,
        "conditions": [
            _condition(obj, "LostCapacity", "NodeLostCapacity" if status.lost_capacity else None),
            _condition(obj, "ResourceNameConflict", "SharedResourceName" if status.conflict else None),
        ],
    }


def _released(names: Names, pod: Json, node: str) -> Json:
    pin = {"key": "metadata.name", "operator": "In", "values": [node]}
    # The API server lets a gated pod's terms narrow, but an empty term matches nothing and has to stay empty.
    terms = [
        term if matching.is_empty(term) else {**term, "matchFields": [*term.get("matchFields", ()), pin]}
        for term in reading.required_terms(pod)
    ]
    return {
        "schedulingGates": [gate for gate in pod["spec"]["schedulingGates"] if gate["name"] != names.references],
        "affinity": {"nodeAffinity": {reading.REQUIRED: {"nodeSelectorTerms": terms or [{"matchFields": [pin]}]}}},
    }


def _template_claim(names: Names, write: CreateClaim) -> Json:
    owner = {"apiVersion": KUBEVIRT, "kind": VMI_KIND, "name": write.owner.name, "uid": write.owner.uid}
    return {
        "apiVersion": names.api_version,
        "kind": "GPUClaim",
        "metadata": {
            "name": write.name,
            "labels": {names.template_label: "true"},
            "finalizers": [names.claim_finalizer],
            "ownerReferences": [owner],
        },
        "spec": {"className": write.template.class_name, "count": write.template.count},
    }
