"""Conditions on a pod and its claims."""

from collections.abc import Iterator

from gpuconform.areas.common.pods import whereabouts
from gpuconform.areas.dra.invariants import consumed, overdrawn
from gpuconform.areas.dra.kinds import CLAIM
from gpuconform.areas.dra.reading import (
    DeviceId,
    allocation_of,
    asked_in,
    claims_of,
    device_names,
    ever_published,
    existing_claims,
    gib,
    holders,
    is_protected,
    is_reserved,
    listed,
    results_of,
)
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import is_probe, name_of, node_of, quantity
from gpuconform_fixtures.placement import selects


def _claims(view: View, uid: str) -> list[Obj]:
    pod = view.latest(uid)
    return existing_claims(view, pod) if pod else []


def _results(view: View, uid: str) -> list[Obj]:
    return [result for claim in _claims(view, uid) for result in results_of(claim)]


def _standing(view: View, uid: str, name: str, holds: object) -> Seen:
    claims = _claims(view, uid)
    has = [f"claim {name_of(each)} has {device_names(each)}" for each in claims if allocation_of(each) or not holds]
    return seen(holds, ", and ".join([f"pod {name} {whereabouts(view, view.latest(uid))}", *has]), name, *claims)


def _flawless(view: View, uid: str, name: str, flaws: Iterator[str]) -> Seen:
    if not node_of(view.latest(uid) or {"spec": {}}):
        return _standing(view, uid, name, False)
    flaw = next(flaws, None)
    return seen(False, flaw, name, *_claims(view, uid)) if flaw else _standing(view, uid, name, True)


@condition("each claim of pod {name} exists", name="dra/has-claims")
def has_claims(view: View, uid: str, name: str) -> Seen:
    pod = view.latest(uid)
    missing = [key for key, claim in claims_of(view, pod).items() if not claim] if pod else [name]
    return seen(not missing, f"the claim of {missing[0]} does not exist" if missing else "each exists", name)


@condition("a claim of pod {name} is allocated", opposite="no claim of pod {name} is allocated", name="dra/holds")
def holds(view: View, uid: str, name: str) -> Seen:
    return _standing(view, uid, name, any(map(allocation_of, _claims(view, uid))))


@condition("pod {name} is bound or has a device", opposite="pod {name} waits with no device", name="dra/begun")
def begun(view: View, uid: str, name: str) -> Seen:
    pod = view.latest(uid)
    return _standing(view, uid, name, (pod and node_of(pod)) or any(map(allocation_of, _claims(view, uid))))


@condition("pod {name} is bound with its devices", opposite="pod {name} is not served", name="dra/served")
def served(view: View, uid: str, name: str) -> Seen:
    pod = view.latest(uid)
    return _standing(view, uid, name, pod and node_of(pod) and all(map(allocation_of, claims_of(view, pod).values())))


@condition("a claim is reserved for pod {name}", opposite="no claim is reserved for pod {name}", name="dra/reserved")
def reserved(view: View, uid: str, name: str) -> Seen:
    is_so = any(is_reserved(claim, {"metadata": {"uid": uid}}) for claim in _claims(view, uid))
    return seen(is_so, f"{'a' if is_so else 'no'} claim is reserved for pod {name}", name)


@condition("{count} of the pods are bound with their devices", opposite="fewer than {count} are", name="dra/count")
def count_served(view: View, pods: dict[str, str], count: int) -> Seen:
    names = [name for uid, name in pods.items() if served(uid, name)(view) and not view.is_gone(uid)]
    return seen(len(names) >= count, f"{len(names)} of {len(pods)} pods are bound with their devices", *names)


@condition("pod {name} has {what}", name="dra/got")
def got(view: View, uid: str, name: str, devices: list[str], count: int, request: str, what: str) -> Seen:
    """So many of these devices and no other, and all for this request if one is named."""
    results = _results(view, uid)
    names, requests = {each["device"] for each in results}, sorted({each["request"] for each in results})
    text = f"pod {name} has {listed(sorted(names))} for {listed(requests)}" if results else f"pod {name} has no device"
    is_right = len(results) == len(names) == count and names <= set(devices)
    return seen(is_right and (not request or requests == [request]), text, name, *_claims(view, uid))


@condition("each result of pod {name} repeats the {field} of its request", name="dra/repeats")
def repeats(view: View, uid: str, name: str, field: str) -> Seen:
    for claim in _claims(view, uid):
        for result in results_of(claim):
            if result.get(field) != asked_in(claim)[result["request"]].get(field):
                text = f"the result for {result['device']} in claim {name_of(claim)} does not repeat the {field}"
                return seen(False, text, name, claim)
    return _standing(view, uid, name, _results(view, uid))


@condition("the share of pod {name} takes {amount} of memory", name="dra/takes")
def takes(view: View, uid: str, name: str, amount: str) -> Seen:
    amounts = [consumed(each, "memory") for each in _results(view, uid)]
    text = ", ".join(gib(each) for each in amounts if each is not None) or "nothing"
    return seen(amounts == [quantity(amount)], f"the share of pod {name} takes {text}", name, *_claims(view, uid))


def unbacked(view: View, pod: Obj) -> Iterator[str]:
    for key, claim in claims_of(view, pod).items():
        lead = f"pod {name_of(pod)} is bound, and its claim {name_of(claim) if claim else key}"
        if not (claim and allocation_of(claim)):
            yield f"{lead} is not allocated"
        elif not is_protected(claim):
            yield f"{lead} lacks the finalizer"
        elif not is_reserved(claim, pod):
            yield f"{lead} is not reserved for it"


@condition("pod {name} is bound, and its claims are allocated, protected and reserved for it", name="dra/backed")
def backed(view: View, uid: str, name: str) -> Seen:
    return _flawless(view, uid, name, unbacked(view, view.latest(uid) or {}))


def misplaced(view: View, pod: Obj) -> Iterator[str]:
    published, node = ever_published(view), node_of(pod)
    for claim in filter(allocation_of, existing_claims(view, pod)):
        for device in map(DeviceId.of, results_of(claim)):
            if device in published and all(each.node != node for each in published[device]):
                yield f"pod {name_of(pod)} was bound to {node}, and its claim {name_of(claim)} has {device}"
        selector = (allocation_of(claim) or {}).get("nodeSelector")
        for other in view.all(NODE):
            if (not selector or selects(selector, other)) != (name_of(other) == node):
                verb = "rules out its own node" if name_of(other) == node else "allows"
                yield f"the nodeSelector in the allocation of claim {name_of(claim)} {verb} {name_of(other)}"


@condition("pod {name} is bound where its devices are, and their allocation allows no other node", name="dra/local")
def local(view: View, uid: str, name: str) -> Seen:
    return _flawless(view, uid, name, misplaced(view, view.latest(uid) or {}))


@condition("a claim is allocated", opposite="no claim is allocated", name="dra/any-allocated")
def any_allocated(view: View) -> Seen:
    claims = [claim for claim in view.all(CLAIM) if allocation_of(claim) and not is_probe(claim)]
    text = "; ".join(f"claim {name_of(claim)} has {device_names(claim)}" for claim in claims)
    return seen(claims, text or "no claim is allocated", *claims)


@condition("a device is in two claims", opposite="no device is in two claims", name="dra/given-twice")
def given_twice(view: View) -> Seen:
    """For a scenario with no shares."""
    for device, held in holders(view).items():
        if len(claims := {name_of(claim): claim for claim, _ in held}) > 1:
            return seen(True, f"device {device} is in the claims {listed(claims)}", *claims.values())
    return seen(False, "no device is in two claims")


@condition("allocated partitions overlap", opposite="no allocated partitions overlap", name="dra/overlap")
def overlap(view: View) -> Seen:
    held, published = holders(view), ever_published(view)
    for device in (each for each in held if each in published):
        if over := overdrawn(device, held, published):
            return seen(True, f"{listed(each.device for each in over)} are allocated together")
    return seen(False, "no allocated partitions overlap")
