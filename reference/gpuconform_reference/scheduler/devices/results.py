"""From the picks for one claim to its `status.allocation`."""

import uuid
from collections.abc import Mapping

from gpuconform_reference.fields import Obj
from gpuconform_reference.resources import UNIT
from gpuconform_reference.scheduler.devices import objects
from gpuconform_reference.scheduler.devices.objects import Allocation, DeviceClass, ResourceClaim
from gpuconform_reference.scheduler.devices.search import Pick


def allocation(claim: ResourceClaim, picks: list[Pick], classes: Mapping[str, DeviceClass]) -> Allocation:
    body: Obj = {"devices": {"results": [result(each) for each in picks], "config": config(claim, picks, classes)}}
    if term := node_term(picks):
        body["nodeSelector"] = {"nodeSelectorTerms": [term]}
    return objects.allocation(body)._replace(chosen=tuple(each.device for each in picks))


def result(pick: Pick) -> Obj:
    request, (driver, pool, name) = pick.request, pick.device.id
    fields: Obj = {"request": request.name, "driver": driver, "pool": pool, "device": name}
    if request.admin:
        fields["adminAccess"] = True
    if request.tolerations:
        fields["tolerations"] = request.tolerations
    if pick.use.share is not None:
        fields["shareID"] = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{pick.claim.uid} {request.name} {pick.device.id}"))
        fields["consumedCapacity"] = {name: _quantity(amount) for name, amount in pick.use.share.items()}
    return fields


def _quantity(thousandths: int) -> str:
    units = (("Gi", UNIT << 30), ("Mi", UNIT << 20), ("", UNIT), ("m", 1))
    return next(f"{thousandths // size}{unit}" for unit, size in units if thousandths % size == 0)


def config(claim: ResourceClaim, picks: list[Pick], classes: Mapping[str, DeviceClass]) -> list[Obj]:
    """The classes' entries come first, so that the claim's take precedence. Alternatives not taken bring none."""
    taken = {each.request.name: each.request for each in picks}.values()
    inherited = [entry | {"requests": [each.name]} for each in taken for entry in classes[each.device_class].config]
    own = [entry for entry in claim.config if any(each.is_among(entry.get("requests", [])) for each in taken)]
    return [each | {"source": "FromClass"} for each in inherited] + [each | {"source": "FromClaim"} for each in own]


def node_term(picks: list[Pick]) -> Obj:
    """Selects the nodes that reach all the devices. The API allows a device only one term."""
    merged: dict[str, list[Obj]] = {}
    for term in (term for pick in picks for term in pick.device.reach):
        for kind, rules in term.items():
            merged[kind] = merged.get(kind, []) + [rule for rule in rules if rule not in merged.get(kind, ())]
    return merged
