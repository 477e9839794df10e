"""A plan's writes, turned into requests.

Each is conditional on the version that the plan was made from, or that an earlier write of the pass returned. So a
request that is sent twice, or that somebody else overtook, fails and changes nothing.
"""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence

from gpuconform_reference import affinity
from gpuconform_reference.claims import volumes, writes
from gpuconform_reference.claims.model import Claim, ClassStatus, GpuClass, Object, Pod, Vmi
from gpuconform_reference.claims.names import KUBEVIRT, VMI_KIND, Names
from gpuconform_reference.fields import Obj, condition, format_time, list_at
from gpuconform_reference.kube import ApiError, Client

PLURALS = {Claim: "gpuclaims", GpuClass: "gpuclasses", Pod: "pods", Vmi: "virtualmachineinstances"}

log = logging.getLogger(__name__)


def collection(names: Names, plural: str, namespace: str = "") -> str:
    group = names.api_version if plural.startswith("gpu") else KUBEVIRT
    root = "/api/v1" if plural in ("nodes", "pods", *volumes.PLURALS) else f"/apis/{group}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


class Writer:
    def __init__(self, client: Client, names: Names, objects: Mapping[str, Sequence[Obj]]) -> None:
        self._client, self._names = client, names
        self._latest = {obj["metadata"]["uid"]: obj for each in objects.values() for obj in each}

    def apply(self, planned: Iterable[writes.Write]) -> list[ApiError]:
        errors = []
        for write in planned:
            try:
                self._send(write)
            except ApiError as error:
                log.warning("%s failed: %s", type(write).__name__, error)
                errors.append(error)
                if writes.ends_pass_if_it_fails(write):
                    break
        return errors

    def _send(self, write: writes.Write) -> None:
        match write:
            case writes.SetStatus(claim):
                self._patch(claim, {"status": _claim_status(claim, self._latest[claim.uid])}, "/status")
                log.info("claim %s/%s: %s %s %s", *claim.key, claim.phase, claim.node, claim.waiting)
            case writes.SetClassStatus(subject, status):
                self._patch(subject, {"status": _class_status(status, self._latest[subject.uid])}, "/status")
            case writes.SetFinalizer(subject, present):
                ours = self._names.claim_finalizer if isinstance(subject, Claim) else self._names.class_finalizer
                others = [each for each in self._latest[subject.uid]["metadata"].get("finalizers", ()) if each != ours]
                self._patch(subject, {"metadata": {"finalizers": [*others, ours] if present else others}})
            case writes.Release(pod, node):
                self._patch(pod, {"spec": _released(self._names, self._latest[pod.uid], node)})
                log.info("pod %s/%s: released onto %s", *pod.key, node)
            case writes.CreateClaim(_, _, owner):
                path = collection(self._names, "gpuclaims", owner.namespace)
                self._client.request("POST", path, _template_claim(self._names, write))
            case writes.Delete(subject):
                self._client.delete(self._path(subject), self._version(subject))
                log.info("%s %s/%s: deleted", type(subject).__name__.lower(), *subject.key)

    def _path(self, subject: Object) -> str:
        return f"{collection(self._names, PLURALS[type(subject)], subject.namespace)}/{subject.name}"

    def _version(self, subject: Object) -> Obj:
        return {"uid": subject.uid, "resourceVersion": self._latest[subject.uid]["metadata"]["resourceVersion"]}

    def _patch(self, subject: Object, body: Obj, subresource: str = "") -> None:
        body = {**body, "metadata": {**body.get("metadata", {}), **self._version(subject)}}
        self._latest[subject.uid] = self._client.patch(self._path(subject) + subresource, body)


def _condition(obj: Obj, kind: str, reason: str | None) -> Obj:
    before, status = condition(obj, kind), str(reason is not None)
    since = before.get("lastTransitionTime") if before.get("status") == status else None
    changed = since or format_time(time.time())
    return {"type": kind, "status": status, "reason": reason or "None", "message": "", "lastTransitionTime": changed}


def _claim_status(claim: Claim, obj: Obj) -> Obj:
    conditions = [each for each in list_at(obj, "status", "conditions") if each.get("type") != "Waiting"]
    if claim.waiting:
        conditions.append(_condition(obj, "Waiting", claim.waiting))
    rejected = [
        {"nodeName": each.node, "reason": each.reason, "until": format_time(each.until)} for each in claim.rejections
    ]
    return {
        "phase": claim.phase or None,
        "nodeName": claim.node or None,
        "attachedTo": {"vmi": claim.attached_to} if claim.attached_to else None,
        "boundAt": format_time(claim.bound_at) if claim.bound_at else None,
        "rejectedNodes": rejected or None,
        "conditions": conditions or None,
    }


def _class_status(status: ClassStatus, obj: Obj) -> Obj:
    return {
        "free": status.free,
        "maxFreePerNode": status.max_free_per_node,
        "conditions": [
            _condition(obj, "LostCapacity", "NodeLostCapacity" if status.lost_capacity else None),
            _condition(obj, "ResourceNameConflict", "SharedResourceName" if status.conflict else None),
        ],
    }


def _released(names: Names, pod: Obj, node: str) -> Obj:
    pin = {"key": "metadata.name", "operator": "In", "values": [node]}
    # The API server lets a gated pod's terms narrow, but an empty term matches nothing and has to stay empty.
    terms = [
        term if affinity.is_empty(term) else {**term, "matchFields": [*term.get("matchFields", ()), pin]}
        for term in affinity.required_terms(pod)
    ]
    return {
        "schedulingGates": [gate for gate in pod["spec"]["schedulingGates"] if gate["name"] != names.references],
        "affinity": {"nodeAffinity": {affinity.REQUIRED: {"nodeSelectorTerms": terms or [{"matchFields": [pin]}]}}},
    }


def _template_claim(names: Names, write: writes.CreateClaim) -> Obj:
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
