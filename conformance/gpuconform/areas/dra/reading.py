"""Reads claims and slices off a history. Pure functions."""

import collections
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from gpuconform.areas.dra.kinds import CLAIM, CLASS, FINALIZER, SLICE
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of, namespace_of, quantity, uid_of
from gpuconform_fixtures.state import State


class DeviceId(NamedTuple):
    driver: str
    pool: str
    device: str

    @classmethod
    def of(cls, result: Obj) -> "DeviceId":
        return cls(result["driver"], result["pool"], result["device"])

    def __str__(self) -> str:
        return f"{self.device} of {self.pool}"


class Published(NamedTuple):
    """A device as one version of a slice has it."""

    id: DeviceId
    device: Obj
    slice: Obj
    """The slice's `spec`."""

    @property
    def node(self) -> str:
        return str(self.slice.get("nodeName", ""))

    @property
    def is_shareable(self) -> bool:
        return bool(self.device.get("allowMultipleAllocations"))

    @property
    def consumes(self) -> dict[tuple[str, str], Fraction]:
        """By counter set and counter."""
        return _amounts(self.device.get("consumesCounters", ()), "counterSet")

    @property
    def counters(self) -> dict[tuple[str, str], Fraction]:
        return _amounts(self.slice.get("sharedCounters", ()), "name")


def _amounts(sets: Iterable[Obj], key: str) -> dict[tuple[str, str], Fraction]:
    return {(each[key], name): quantity(v["value"]) for each in sets for name, v in each["counters"].items()}


def devices_in(slices: Iterable[Obj]) -> Iterator[Published]:
    for spec in (each["spec"] for each in slices):
        for device in spec.get("devices") or ():
            yield Published(DeviceId(spec["driver"], spec["pool"]["name"], device["name"]), device, spec)


def ever_published(state: State) -> dict[DeviceId, list[Published]]:
    """An allocation may race with a change of slices, so what is right under any version is right."""
    versions = collections.defaultdict(list)
    for each in devices_in(state.versions(SLICE)):
        versions[each.id].append(each)
    return dict(versions)


def published_on(state: State, node: str) -> list[Published]:
    """Now, and in the highest generation of each pool."""
    pools = current_pools(each for each in state.all(SLICE) if each["spec"].get("nodeName") == node)
    return list(devices_in(each for slices in pools.values() for each in slices))


def current_pools(slices: Iterable[Obj]) -> dict[tuple[str, str], list[Obj]]:
    """By driver and name, the slices of each pool's highest generation."""
    pools = collections.defaultdict(list)
    for each in slices:
        pools[each["spec"]["driver"], each["spec"]["pool"]["name"]].append(each)
    highest = {key: max(map(_generation, pool)) for key, pool in pools.items()}
    return {key: [each for each in pool if _generation(each) == highest[key]] for key, pool in pools.items()}


def _generation(obj: Obj) -> int:
    return int(obj["spec"]["pool"].get("generation", 0))


def class_named(state: State, name: str) -> Obj | None:
    """Its `spec`."""
    return next((each["spec"] for each in reversed(state.versions(CLASS)) if name_of(each) == name), None)


def allocation_of(claim: Obj | None) -> Obj | None:
    return ((claim or {}).get("status") or {}).get("allocation")


def results_of(claim: Obj) -> list[Obj]:
    return (allocation_of(claim) or {}).get("devices", {}).get("results") or []


def reserved_for(claim: Obj) -> list[Obj]:
    return (claim.get("status") or {}).get("reservedFor") or []


def is_reserved(claim: Obj, pod: Obj) -> bool:
    return any(each["uid"] == uid_of(pod) for each in reserved_for(claim))


def is_protected(claim: Obj) -> bool:
    return FINALIZER in claim["metadata"].get("finalizers", ())


def alternatives_of(request: Obj) -> dict[str, Obj]:
    """By the name that a result has for each."""
    if "exactly" in request:
        return {request["name"]: request["exactly"]}
    return {f"{request['name']}/{each['name']}": each for each in request.get("firstAvailable", ())}


def asked_in(claim: Obj) -> dict[str, Obj]:
    requests = claim["spec"].get("devices", {}).get("requests", ())
    return {name: each for request in requests for name, each in alternatives_of(request).items()}


def holders(state: State) -> dict[DeviceId, list[tuple[Obj, Obj]]]:
    """Each claim that holds a device, with its result. Admin access holds nothing."""
    found = collections.defaultdict(list)
    for claim in state.all(CLAIM):
        for result in results_of(claim):
            if not result.get("adminAccess"):
                found[DeviceId.of(result)].append((claim, result))
    return dict(found)


def claims_of(state: State, pod: Obj) -> dict[str, Obj | None]:
    """By the name of each claim, or of its template. None for one that does not exist."""
    claims: dict[str, Obj | None] = {}
    for entry in pod["spec"].get("resourceClaims", ()):
        if name := entry.get("resourceClaimName"):
            claims[name] = state.get(CLAIM, name, namespace_of(pod))
        else:
            claims[entry["resourceClaimTemplateName"]] = _made_for(state, pod, entry["name"])
    return claims


def existing_claims(state: State, pod: Obj) -> list[Obj]:
    return [claim for claim in claims_of(state, pod).values() if claim]


def _made_for(state: State, pod: Obj, entry: str) -> Obj | None:
    """By its owner, since the pod's own status may name it only later. Of two, the one that was used."""
    made = [
        claim
        for claim in state.all(CLAIM)
        if any(owner["uid"] == uid_of(pod) for owner in claim["metadata"].get("ownerReferences", ()))
        and claim["metadata"].get("annotations", {}).get("resource.kubernetes.io/pod-claim-name") == entry
    ]
    return max(made, key=lambda claim: allocation_of(claim) is not None, default=None)


def may_start(state: State, pod: Obj) -> bool:
    """A kubelet starts a pod only when each of its claims is reserved for it."""
    return all(claim and is_reserved(claim, pod) for claim in claims_of(state, pod).values())


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def device_names(claim: Obj) -> str:
    return ", ".join(result["device"] for result in results_of(claim)) or "no device"


def gib(amount: Fraction) -> str:
    return f"{float(amount / 2**30):g}Gi"
