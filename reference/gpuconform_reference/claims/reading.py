"""API objects, turned into the controller's values. A malformed object means less, and never stops the controller."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from gpuconform_reference.claims import matching
from gpuconform_reference.claims.model import (
    Claim,
    ClassStatus,
    GpuClass,
    Json,
    Node,
    Phase,
    Pod,
    References,
    Rejection,
    Snapshot,
    Template,
    Vm,
    Vmi,
)
from gpuconform_reference.claims.names import VMI_KIND, Names

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
FINISHED = ("Succeeded", "Failed")
SCALES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def snapshot(names: Names, objects: Mapping[str, Sequence[Json]]) -> Snapshot:
    """`objects` is keyed by plural."""
    return Snapshot(
        claims=tuple(_claim(names, obj) for obj in objects["gpuclaims"]),
        classes=tuple(_class(names, obj) for obj in objects["gpuclasses"]),
        nodes=tuple(_node(obj) for obj in objects["nodes"]),
        vms=tuple(_vm(names, obj) for obj in objects["virtualmachines"]),
        vmis=tuple(_vmi(names, obj) for obj in objects["virtualmachineinstances"]),
        pods=tuple(_pod(names, obj) for obj in objects["pods"] if dig(obj, "status", "phase") not in FINISHED),
    )


def dig(obj: Any, *path: str) -> Any:
    for key in path:
        obj = obj.get(key) if isinstance(obj, dict) else None
    return obj


def tables(obj: Json, *path: str) -> list[Json]:
    found = dig(obj, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def condition(obj: Json, kind: str) -> Json:
    return next((each for each in tables(obj, "status", "conditions") if each.get("type") == kind), {})


def required_terms(pod: Json) -> list[Json]:
    return tables(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")


def references(text: Any) -> References:
    """The entries of a VM's annotation. An invalid value names nothing."""
    try:
        entries = json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return ()
    found = [_reference(entry) for entry in entries] if isinstance(entries, list) else []
    named = [each for each in found if isinstance(each, str)]
    return tuple(filter(None, found)) if all(found) and len(set(named)) == len(named) else ()


def _reference(entry: object) -> str | Template | None:
    match entry:
        case {"claim": str(name), **rest} if not rest:
            return name
        case {"claimTemplate": {"className": str(class_name), "count": count, **inner}, **rest} if not (rest or inner):
            return Template(class_name, count) if class_name and type(count) is int and count > 0 else None
    return None


def _time(text: Any) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (TypeError, ValueError):
        return None


def _units(quantities: Mapping[str, str] | None) -> dict[str, int]:
    """The extended resources among quantities. They are always whole numbers."""
    units = {}
    for resource, quantity in (quantities or {}).items():
        if "/" in resource and (match := re.fullmatch(r"(\d+(?:[eE]\d+)?)([kMG]?|[KMG]i)", quantity)):
            units[resource] = int(float(match[1])) * SCALES[match[2]]
    return units


def _identity(obj: Json) -> Json:
    meta = obj["metadata"]
    return {
        "name": meta["name"],
        "namespace": meta.get("namespace", ""),
        "uid": meta["uid"],
        "created": _time(meta["creationTimestamp"]),
        "deleting": "deletionTimestamp" in meta,
    }


def _claim(names: Names, obj: Json) -> Claim:
    status, count = obj.get("status") or {}, dig(obj, "spec", "count")
    is_valid = type(count) is int and count > 0
    is_template = dig(obj, "metadata", "labels", names.template_label) == "true"
    owners = [owner["uid"] for owner in tables(obj, "metadata", "ownerReferences") if owner["kind"] == VMI_KIND]
    return Claim(
        **_identity(obj),
        class_name=str(dig(obj, "spec", "className") or "") if is_valid else "",
        count=count if is_valid else 0,
        protected=names.claim_finalizer in obj["metadata"].get("finalizers", ()),
        template_of=owners[0] if is_template and owners else None,
        phase=next((phase for phase in Phase if phase == status.get("phase")), Phase.NEW),
        node=status.get("nodeName") or "",
        attached_to=dig(status, "attachedTo", "vmi") or "",
        bound_at=_time(status.get("boundAt")),
        waiting=condition(obj, "Waiting").get("reason", ""),
        rejections=tuple(
            Rejection(each.get("nodeName", ""), each.get("reason", ""), _time(each.get("until")) or 0)
            for each in tables(status, "rejectedNodes")
        ),
    )


def _class(names: Names, obj: Json) -> GpuClass:
    status = obj.get("status") or {}
    lost, conflict = (condition(obj, kind).get("status") == "True" for kind in ("LostCapacity", "ResourceNameConflict"))
    return GpuClass(
        **_identity(obj),
        resource=dig(obj, "spec", "source", "devicePlugin", "resourceName") or "",
        stays=dig(obj, "spec", "onCordon") == "Stay",
        selector=dig(obj, "spec", "nodeSelector") or {},
        tolerations=tuple(tables(obj, "spec", "tolerations")),
        protected=names.class_finalizer in obj["metadata"].get("finalizers", ()),
        status=ClassStatus(status.get("free", 0), status.get("maxFreePerNode", 0), lost, conflict) if status else None,
    )


def _node(obj: Json) -> Node:
    identity, ready = _identity(obj), condition(obj, "Ready")
    return Node(
        **identity,
        allocatable=_units(dig(obj, "status", "allocatable")),
        labels=obj["metadata"].get("labels", {}),
        taints=tuple(tables(obj, "spec", "taints")),
        cordoned=bool(dig(obj, "spec", "unschedulable")),
        ready=ready.get("status") == "True",
        ready_changed=_time(ready.get("lastTransitionTime")) or identity["created"],
    )


def _vm(names: Names, obj: Json) -> Vm:
    strategy = dig(obj, "spec", "runStrategy") or ("Always" if dig(obj, "spec", "running") is True else "Halted")
    return Vm(
        **_identity(obj),
        references=references(dig(obj, "spec", "template", "metadata", "annotations", names.references)),
        restarts=strategy in ("Always", "Once"),
    )


def _vmi(names: Names, obj: Json) -> Vmi:
    status = obj.get("status") or {}
    owners = tables(obj, "metadata", "ownerReferences")
    return Vmi(
        **_identity(obj),
        references=references(dig(obj, "metadata", "annotations", names.references)),
        vm=next((owner["name"] for owner in owners if owner.get("controller")), ""),
        final=status.get("phase") in FINISHED,
        unscheduled=not status.get("nodeName") and status.get("phase", "") in ("", "Pending", "Scheduling"),
        active_pods=frozenset(status.get("activePods") or ()),
    )


def _pod(names: Names, obj: Json) -> Pod:
    spec, scheduled = obj["spec"], condition(obj, "PodScheduled")
    gated = {"name": names.references} in spec.get("schedulingGates", ())
    pinned_to, terms = ("", required_terms(obj)) if gated else _unpin(required_terms(obj))
    return Pod(
        **_identity(obj),
        node=spec.get("nodeName", ""),
        requests=_requests(spec),
        owners=frozenset(owner["uid"] for owner in tables(obj, "metadata", "ownerReferences")),
        gated=gated,
        pinned_to=pinned_to,
        refused=not spec.get("nodeName") and scheduled.get("reason") == "Unschedulable",
        selector=spec.get("nodeSelector", {}),
        terms=tuple(terms),
    )


def _unpin(terms: list[Json]) -> tuple[str, list[Json]]:
    node, own = "", []
    for term in terms:
        match term.get("matchFields"):
            case [*fields, {"operator": "In", "values": [str(node)]}]:
                term = {**term, "matchFields": fields}
        if not matching.is_empty(term):
            own.append(term)
    return node, own


def _requests(spec: Json) -> Counter[str]:
    running, peak = Counter[str](), Counter[str]()
    for container in spec.get("initContainers", ()):
        asked = Counter(_units(dig(container, "resources", "requests")))
        peak |= running + asked
        if container.get("restartPolicy") == "Always":
            running += asked
    for container in spec["containers"]:
        running += Counter(_units(dig(container, "resources", "requests")))
    return running | peak
