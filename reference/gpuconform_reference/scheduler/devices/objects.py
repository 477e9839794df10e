"""Slices, device classes and ResourceClaims, reduced on arrival to what an allocator needs."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from gpuconform_reference import resources
from gpuconform_reference.fields import Obj, dig, list_at
from gpuconform_reference.resources import Amounts

FINALIZER = "resource.kubernetes.io/delete-protection"

Counters = Mapping[str, Amounts]
"""By the name of their set."""


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str


class Capacity(NamedTuple):
    name: str
    """As the slice spells it."""
    amount: int
    policy: Obj


class Device(NamedTuple):
    id: DeviceId
    slice: str
    node: str
    """Empty if several nodes reach it."""
    reach: list[Obj]
    """The terms of a node selector. With none, every node reaches it."""
    attributes: dict[str, Obj]
    """By `domain/name`, as are the capacities."""
    capacities: dict[str, Capacity]
    shareable: bool
    consumes: Counters
    taints: list[Obj]
    facts: str
    """All that a selector can see, as JSON."""


class Slice(NamedTuple):
    name: str
    pool: tuple[str, str]
    """The driver, and the pool's name."""
    generation: int
    siblings: int
    """How many slices the pool has, with this one."""
    reach: list[Obj]
    counters: Counters
    devices: list[Device]


class DeviceClass(NamedTuple):
    selectors: list[str]
    config: list[Obj]


class Request(NamedTuple):
    """A request, or one of its alternatives."""

    name: str
    """`main/alternative` for an alternative."""
    device_class: str
    selectors: list[str]
    number: int | None
    """None for all that match."""
    admin: bool
    capacity: Amounts
    tolerations: list[Obj]

    def is_among(self, names: list[str]) -> bool:
        """An empty list names every request, and a request's name stands for all its alternatives."""
        return not names or self.name in names or self.name.partition("/")[0] in names


class Use(NamedTuple):
    """What one result of an allocation takes of its device."""

    device: DeviceId
    share: Amounts | None
    """None for the whole device."""
    admin: bool


class Allocation(NamedTuple):
    body: Obj
    """The claim's `status.allocation`."""
    uses: list[Use]
    chosen: tuple[Device, ...] = ()
    """The devices as they were published when this scheduler chose them."""

    @property
    def reach(self) -> list[Obj]:
        return list_at(self.body, "nodeSelector", "nodeSelectorTerms")


class ResourceClaim(NamedTuple):
    uid: str
    version: str
    path: str
    owners: list[str]
    finalizers: list[str]
    terminating: bool
    requests: list[list[Request]]
    """The alternatives of each, best first."""
    constraints: list[Obj]
    config: list[Obj]
    allocation: Allocation | None
    reserved_for: dict[str, Obj]
    """By UID."""


def qualified(name: str, driver: str) -> str:
    return name if "/" in name else f"{driver}/{name}"


def resource_slice(obj: Obj) -> Slice:
    name, spec = obj["metadata"]["name"], obj["spec"]
    pool, counters = spec["pool"], {each["name"]: _counters(each) for each in list_at(spec, "sharedCounters")}
    devices = [_device(each, name, spec) for each in list_at(spec, "devices")]
    generation, siblings = pool.get("generation", 0), pool["resourceSliceCount"]
    return Slice(name, (spec["driver"], pool["name"]), generation, siblings, _reach(spec), counters, devices)


def _device(obj: Obj, slice_name: str, spec: Obj) -> Device:
    driver, place = spec["driver"], obj if spec.get("perDeviceNodeSelection") else spec
    attributes = {qualified(name, driver): value for name, value in obj.get("attributes", {}).items()}
    capacities = {
        qualified(name, driver): Capacity(name, amount(each["value"]), each.get("requestPolicy") or {})
        for name, each in obj.get("capacity", {}).items()
    }
    shareable, amounts = bool(obj.get("allowMultipleAllocations")), {name: c.amount for name, c in capacities.items()}
    return Device(
        id=DeviceId(driver, spec["pool"]["name"], obj["name"]),
        slice=slice_name,
        node=place.get("nodeName", ""),
        reach=_reach(place),
        attributes=attributes,
        capacities=capacities,
        shareable=shareable,
        consumes={each["counterSet"]: _counters(each) for each in list_at(obj, "consumesCounters")},
        taints=[each for each in list_at(obj, "taints") if each["effect"] in ("NoSchedule", "NoExecute")],
        facts=json.dumps([driver, attributes, amounts, shareable]),
    )


def _reach(place: Obj) -> list[Obj]:
    if node := place.get("nodeName"):
        return [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
    return list_at(place, "nodeSelector", "nodeSelectorTerms")


def _counters(obj: Obj) -> Amounts:
    return {name: amount(each["value"]) for name, each in obj.get("counters", {}).items()}


def amount(quantity: str) -> int:
    return resources.parse({"": quantity})[""]


def device_class(obj: Obj) -> DeviceClass:
    return DeviceClass(_selectors(obj["spec"]), list_at(obj, "spec", "config"))


def _selectors(obj: Obj) -> list[str]:
    return [each["cel"]["expression"] for each in list_at(obj, "selectors")]


def resource_claim(obj: Obj) -> ResourceClaim:
    meta, wanted, allocated = obj["metadata"], dig(obj, "spec", "devices"), dig(obj, "status", "allocation")
    return ResourceClaim(
        uid=meta["uid"],
        version=meta["resourceVersion"],
        path=f"/apis/resource.k8s.io/v1/namespaces/{meta['namespace']}/resourceclaims/{meta['name']}",
        owners=[each["uid"] for each in list_at(meta, "ownerReferences")],
        finalizers=meta.get("finalizers", []),
        terminating="deletionTimestamp" in meta,
        requests=[_alternatives(each) for each in list_at(wanted, "requests")],
        constraints=list_at(wanted, "constraints"),
        config=list_at(wanted, "config"),
        allocation=None if allocated is None else allocation(allocated),
        reserved_for={each["uid"]: each for each in list_at(obj, "status", "reservedFor")},
    )


def _alternatives(obj: Obj) -> list[Request]:
    if "exactly" in obj:
        return [_request(obj["name"], obj["exactly"])]
    return [_request(f"{obj['name']}/{each['name']}", each) for each in list_at(obj, "firstAvailable")]


def _request(name: str, obj: Obj) -> Request:
    return Request(
        name=name,
        device_class=obj["deviceClassName"],
        selectors=_selectors(obj),
        number=None if obj.get("allocationMode") == "All" else obj.get("count", 1),
        admin=bool(obj.get("adminAccess")),
        capacity=resources.parse(dig(obj, "capacity", "requests")),
        tolerations=list_at(obj, "tolerations"),
    )


def allocation(body: Obj) -> Allocation:
    return Allocation(body, [_use(each) for each in list_at(body, "devices", "results")])


def _use(result: Obj) -> Use:
    share = resources.parse(result.get("consumedCapacity")) if result.get("shareID") else None
    return Use(DeviceId(result["driver"], result["pool"], result["device"]), share, bool(result.get("adminAccess")))
