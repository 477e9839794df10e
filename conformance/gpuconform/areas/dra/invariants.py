"""The rules for every new allocation. One that the kit wrote is staged, and a probe's is on a device of its own."""

import collections
import functools
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

from gpuconform.areas.dra import selectors
from gpuconform.areas.dra.kinds import CLAIM
from gpuconform.areas.dra.reading import (
    DeviceId,
    Published,
    allocation_of,
    alternatives_of,
    asked_in,
    class_named,
    ever_published,
    gib,
    holders,
    listed,
    results_of,
)
from gpuconform.judge.conditions import Invariant, Seen, cannot_tell, invariant, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import is_probe, name_of, quantity, uid_of
from gpuconform_fixtures.state import Change

Versions = Mapping[DeviceId, list[Published]]


def _of_an_allocation(requirement: str) -> Callable[[Callable[[View, Obj, Versions], Seen | None]], Invariant]:
    def register(rule: Callable[[View, Obj, Versions], Seen | None]) -> Invariant:
        @functools.wraps(rule)
        def check(view: View, change: Change) -> Seen | None:
            claim = change.new
            if change.kind != CLAIM.key or allocation_of(claim) in (None, allocation_of(change.old)):
                return None
            is_staged = is_probe(claim) or uid_of(claim) in view.status_by_kit
            return None if is_staged else rule(view, claim, ever_published(view))

        return invariant(requirement)(check)

    return register


def _taken(claim: Obj) -> list[Obj]:
    return [result for result in results_of(claim) if not result.get("adminAccess")]


def _is_shareable(device: DeviceId, published: Versions) -> bool:
    return any(each.is_shareable for each in published.get(device, ()))


@_of_an_allocation("DRA-01")
def no_device_is_in_two_claims(view: View, claim: Obj, published: Versions) -> Seen | None:
    held = holders(view)
    for device in map(DeviceId.of, _taken(claim)):
        rivals = [other for other, _ in held.get(device, ()) if uid_of(other) != uid_of(claim)]
        if rivals and not _is_shareable(device, published):
            text = f"device {device} was given to claim {name_of(claim)} while claim {name_of(rivals[0])} had it"
            return seen(True, text, claim, *rivals)
    return None


@_of_an_allocation("DRA-02")
def claim_is_allocated_whole(view: View, claim: Obj, published: Versions) -> Seen | None:
    flaw = next(_flaws(view, claim, published), None)
    return seen(True, f"claim {name_of(claim)} was allocated {flaw}", claim) if flaw else None


def _flaws(view: View, claim: Obj, published: Versions) -> Iterator[str]:
    counts = collections.Counter(result["request"] for result in results_of(claim))
    for request in claim["spec"].get("devices", {}).get("requests", ()):
        served = {name: each for name, each in alternatives_of(request).items() if counts[name]}
        if len(served) != 1:
            yield f"with devices for both {listed(served)}" if served else f"with no device for {request['name']}"
        for name, asked in served.items():
            if asked.get("allocationMode") != "All" and counts[name] != asked.get("count", 1):
                yield f"with {counts[name]} device(s) for {name}, which asks for {asked.get('count', 1)}"
    for device in map(DeviceId.of, results_of(claim)):
        if device not in published:
            yield f"with {device}, which was never published"
    for device, times in collections.Counter(map(DeviceId.of, _taken(claim))).items():
        if times > 1 and not _is_shareable(device, published):
            yield f"with {device} {times} times"
    for name, asked in asked_in(claim).items():
        of_class = (class_named(view, asked["deviceClassName"]) or {}).get("config", ())
        of_claim = [each for each in claim["spec"]["devices"].get("config", ()) if _applies(each, name)]
        for source, configs in (("Class", of_class), ("Claim", of_claim)) if counts[name] else ():
            if not all(_is_copied(config, f"From{source}", name, claim) for config in configs):
                yield f"without the configuration that its {source.lower()} has for {name}"


def _applies(config: Obj, request: str) -> bool:
    return bool({request, request.partition("/")[0]} & set(config.get("requests") or [request]))


def _is_copied(config: Obj, source: str, request: str, claim: Obj) -> bool:
    copies = (allocation_of(claim) or {}).get("devices", {}).get("config", ())
    return any(
        (c["source"], c.get("opaque")) == (source, config.get("opaque")) and _applies(c, request) for c in copies
    )


@_of_an_allocation("DRA-06")
def every_selector_holds(view: View, claim: Obj, published: Versions) -> Seen | None:
    for result in results_of(claim):
        device, asked = DeviceId.of(result), asked_in(claim)[result["request"]]
        of_class = (class_named(view, asked["deviceClassName"]) or {}).get("selectors", ())
        for whose, chosen in (("class", of_class), ("request", asked.get("selectors", ()))):
            for selector in chosen if device in published else ():
                try:
                    if not any(selectors.holds(selector, device.driver, each.device) for each in published[device]):
                        text = f"which fails a selector of its {whose}: {selector['cel']['expression']}"
                        return seen(True, f"claim {name_of(claim)} was given {device}, {text}", claim)
                except selectors.Unreadable:
                    return cannot_tell(f"a selector for claim {name_of(claim)} is not of the kit's making")
    return None


def overdrawn(device: DeviceId, held: Mapping[DeviceId, object], published: Versions) -> list[DeviceId]:
    """The held devices that exceed a counter which this one consumes, or none. A shared one counts once."""
    own = published[device][-1]
    pool = {each: published[each][-1].consumes for each in held if each[:2] == device[:2] and each in published}
    for counter in own.consumes:
        users = {each: consumes[counter] for each, consumes in pool.items() if consumes.get(counter)}
        if counter in own.counters and sum(users.values()) > own.counters[counter]:
            return list(users)
    return []


@_of_an_allocation("DRA-23")
def no_counter_is_exceeded(view: View, claim: Obj, published: Versions) -> Seen | None:
    held = holders(view)
    for device in (each for each in map(DeviceId.of, _taken(claim)) if each in published):
        if others := [each for each in overdrawn(device, held, published) if each != device]:
            rivals = [other for each in others for other, _ in held[each]]
            text = f"claim {name_of(claim)} was given {device}, which overlaps the allocated {others[0].device}"
            return seen(True, text, claim, *rivals)
    return None


def consumed(result: Obj, name: str) -> Fraction | None:
    amounts = {key.rpartition("/")[2]: value for key, value in result.get("consumedCapacity", {}).items()}
    amount = amounts.get(name.rpartition("/")[2])
    return None if amount is None else quantity(amount)


@_of_an_allocation("DRA-25")
def no_capacity_is_exceeded(view: View, claim: Obj, published: Versions) -> Seen | None:
    held = holders(view)
    for result in _taken(claim):
        if _is_shareable(device := DeviceId.of(result), published):
            shares = held.get(device, [])
            flaws = _share_flaws(result, asked_in(claim)[result["request"]], [r for _, r in shares], published[device])
            if flaw := next(flaws, None):
                text = f"claim {name_of(claim)} was given a share of {device} {flaw}"
                return seen(True, text, claim, *(other for other, _ in shares))
    return None


def _share_flaws(result: Obj, asked: Obj, shares: list[Obj], versions: list[Published]) -> Iterator[str]:
    if not result.get("shareID") or sum(each.get("shareID") == result["shareID"] for each in shares) > 1:
        yield "with no shareID of its own"
    for name, capacity in versions[-1].device.get("capacity", {}).items():
        own, wanted = consumed(result, name), quantity(asked.get("capacity", {}).get("requests", {}).get(name, 0))
        total = sum((consumed(each, name) or Fraction() for each in shares), Fraction())
        if own is None or own < wanted:
            yield f"that records {'no amount' if own is None else f'only {gib(own)}'} of {name}"
        elif total > quantity(capacity["value"]):
            yield f"that brings its {name} to {gib(total)} of {capacity['value']}"
