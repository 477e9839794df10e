"""API objects, turned into the controller's values. A malformed object means less, and never stops the controller."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gpuconform_reference import affinity, resources
from gpuconform_reference.claims import model, volumes
from gpuconform_reference.claims.model import ClassStatus, Phase, References, Rejection, Template
from gpuconform_reference.claims.names import VMI_KIND, Names
from gpuconform_reference.fields import FINISHED, Obj, condition, dig, list_at, parse_time


def snapshot(names: Names, objects: Mapping[str, Sequence[Obj]]) -> model.Snapshot:
    """`objects` is keyed by plural."""
    affinities = volumes.affinities(objects)
    unfinished = (obj for obj in objects["pods"] if dig(obj, "status", "phase") not in FINISHED)
    return model.Snapshot(
        claims=tuple(_claim(names, obj) for obj in objects["gpuclaims"]),
        classes=tuple(_class(names, obj) for obj in objects["gpuclasses"]),
        nodes=tuple(_node(obj) for obj in objects["nodes"]),
        vms=tuple(_vm(names, obj) for obj in objects["virtualmachines"]),
        vmis=tuple(_vmi(names, obj) for obj in objects["virtualmachineinstances"]),
        pods=tuple(_pod(names, obj, affinities) for obj in unfinished),
    )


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


def _devices(amounts: resources.Amounts) -> dict[str, int]:
    """The extended resources, which are always whole numbers."""
    return {name: resources.whole(amounts, name) for name in amounts if "/" in name}


def _identity(obj: Obj) -> Obj:
    meta = obj["metadata"]
    return {
        "name": meta["name"],
        "namespace": meta.get("namespace", ""),
        "uid": meta["uid"],
        "created": parse_time(meta["creationTimestamp"]),
        "deleting": "deletionTimestamp" in meta,
    }


def _claim(names: Names, obj: Obj) -> model.Claim:
    status, count = obj.get("status") or {}, dig(obj, "spec", "count")
    is_valid = type(count) is int and count > 0
    is_template = dig(obj, "metadata", "labels", names.template_label) == "true"
    owners = [owner["uid"] for owner in list_at(obj, "metadata", "ownerReferences") if owner["kind"] == VMI_KIND]
    return model.Claim(
        **_identity(obj),
        class_name=str(dig(obj, "spec", "className") or "") if is_valid else "",
        count=count if is_valid else 0,
        protected=names.claim_finalizer in obj["metadata"].get("finalizers", ()),
        template_of=owners[0] if is_template and owners else None,
        phase=next((phase for phase in Phase if phase == status.get("phase")), Phase.NEW),
        node=status.get("nodeName") or "",
        attached_to=dig(status, "attachedTo", "vmi") or "",
        bound_at=parse_time(status.get("boundAt")),
        waiting=condition(obj, "Waiting").get("reason", ""),
        rejections=tuple(
            Rejection(each.get("nodeName", ""), each.get("reason", ""), parse_time(each.get("until")))
            for each in list_at(status, "rejectedNodes")
        ),
    )


def _class(names: Names, obj: Obj) -> model.GpuClass:
    status = obj.get("status") or {}
    lost, conflict = (condition(obj, kind).get("status") == "True" for kind in ("LostCapacity", "ResourceNameConflict"))
    return model.GpuClass(
        **_identity(obj),
        resource=dig(obj, "spec", "source", "devicePlugin", "resourceName") or "",
        stays=dig(obj, "spec", "onCordon") == "Stay",
        selector=dig(obj, "spec", "nodeSelector") or {},
        tolerations=tuple(list_at(obj, "spec", "tolerations")),
        protected=names.class_finalizer in obj["metadata"].get("finalizers", ()),
        status=ClassStatus(status.get("free", 0), status.get("maxFreePerNode", 0), lost, conflict) if status else None,
    )


def _node(obj: Obj) -> model.Node:
    identity, ready = _identity(obj), condition(obj, "Ready")
    return model.Node(
        **identity,
        allocatable=_devices(resources.parse(dig(obj, "status", "allocatable"))),
        labels=obj["metadata"].get("labels", {}),
        taints=tuple(list_at(obj, "spec", "taints")),
        cordoned=bool(dig(obj, "spec", "unschedulable")),
        ready=ready.get("status") == "True",
        ready_changed=parse_time(ready.get("lastTransitionTime")) or identity["created"],
    )


def _vm(names: Names, obj: Obj) -> model.Vm:
    strategy = dig(obj, "spec", "runStrategy") or ("Always" if dig(obj, "spec", "running") is True else "Halted")
    return model.Vm(
        **_identity(obj),
        references=references(dig(obj, "spec", "template", "metadata", "annotations", names.references)),
        restarts=strategy in ("Always", "Once"),
    )


def _vmi(names: Names, obj: Obj) -> model.Vmi:
    status = obj.get("status") or {}
    owners = list_at(obj, "metadata", "ownerReferences")
    return model.Vmi(
        **_identity(obj),
        references=references(dig(obj, "metadata", "annotations", names.references)),
        vm=next((owner["name"] for owner in owners if owner.get("controller")), ""),
        final=status.get("phase") in FINISHED,
        unscheduled=not status.get("nodeName") and status.get("phase", "") in ("", "Pending", "Scheduling"),
        active_pods=frozenset(status.get("activePods") or ()),
    )


def _pod(names: Names, obj: Obj, affinities: Mapping[str, tuple[volumes.Terms, ...]]) -> model.Pod:
    spec, scheduled = obj["spec"], condition(obj, "PodScheduled")
    gated = {"name": names.references} in spec.get("schedulingGates", ())
    pinned_to, terms = ("", affinity.required_terms(obj)) if gated else _unpin(affinity.required_terms(obj))
    owners = [owner["uid"] for owner in list_at(obj, "metadata", "ownerReferences")]
    return model.Pod(
        **_identity(obj),
        node=spec.get("nodeName", ""),
        requests=_devices(_size(spec)),
        owners=frozenset(owners),
        gated=gated,
        pinned_to=pinned_to,
        refused=not spec.get("nodeName") and scheduled.get("reason") == "Unschedulable",
        selector=spec.get("nodeSelector", {}),
        terms=tuple(terms),
        volumes=tuple(each for owner in owners for each in affinities.get(owner, ())),
    )


def _size(spec: Obj) -> resources.Amounts:
    size = resources.peak(resources.containers(spec))
    resources.add(size, resources.parse(spec.get("overhead")))
    return size


def _unpin(terms: list[Obj]) -> tuple[str, list[Obj]]:
    node, own = "", []
    for term in terms:
        match term.get("matchFields"):
            case [*fields, {"operator": "In", "values": [str(node)]}]:
                term = {**term, "matchFields": fields}
        if not affinity.is_empty(term):
            own.append(term)
    return node, own
