"""How claims and devices appear among the writes that led to a failure, and in its timeline."""

from collections.abc import Iterator
from fractions import Fraction

from gpuconform.areas.dra.invariants import consumed, overdrawn
from gpuconform.areas.dra.kinds import CLAIM, SLICE, TEMPLATE
from gpuconform.areas.dra.reading import (
    allocation_of,
    alternatives_of,
    device_names,
    ever_published,
    gib,
    holders,
    is_protected,
    listed,
    published_on,
    reserved_for,
    results_of,
)
from gpuconform.engine.area import LaneState, Style, fullness
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.objects import name_of, quantity


def facts(obj: Obj) -> dict[str, str]:
    spec = obj.get("spec") or {}
    if obj.get("kind") == POD.kind:
        entries = spec.get("resourceClaims", ())
        return {"claims": " ".join(e.get("resourceClaimName") or e["resourceClaimTemplateName"] for e in entries)}
    if not obj.get("apiVersion", "").startswith(f"{CLAIM.group}/"):
        return {}
    if obj["kind"] == SLICE.kind:
        names = " ".join(each["name"] + "(tainted)" * ("taints" in each) for each in spec.get("devices") or ())
        return {"generation": str(spec["pool"]["generation"]), "devices": names}
    if obj["kind"] == TEMPLATE.kind:
        return {"asks": _asks(spec["spec"])}
    return {
        "asks": _asks(spec),
        "finalizer": "set" * is_protected(obj),
        "allocated": " ".join(f"{each['pool']}/{each['device']}" for each in results_of(obj)),
        "reservedFor": " ".join(each["name"] for each in reserved_for(obj)),
    }


def _asks(spec: Obj) -> str:
    requests = spec.get("devices", {}).get("requests", ())
    counts = ([str(each.get("count", "all")) for each in alternatives_of(request).values()] for request in requests)
    return " + ".join(map(" else ".join, counts))


def standing(obj: Obj) -> tuple[Style, str] | None:
    if (obj.get("apiVersion"), obj.get("kind")) != (CLAIM.api_version, CLAIM.kind):
        return None
    return ("bound", f"has {device_names(obj)}") if allocation_of(obj) else ("waiting", "not allocated")


def device_lanes(view: View, node: Obj) -> Iterator[LaneState]:
    held, published = holders(view), ever_published(view)
    for each in published_on(view, name_of(node)):
        claims = [name_of(claim) for claim, _ in held.get(each.id, ())]
        style, text = fullness(len(claims), 1), f"in {listed(claims)}" if claims else "free"
        if claims and each.is_shareable and (memory := each.device.get("capacity", {}).get("memory")):
            used = sum((consumed(result, "memory") or Fraction() for _, result in held[each.id]), Fraction())
            style = fullness(float(used), float(quantity(memory["value"])))
            text = f"{gib(used)} of {memory['value']} {text}"
        yield LaneState(each.id.device, "over" if claims and overdrawn(each.id, held, published) else style, text)
