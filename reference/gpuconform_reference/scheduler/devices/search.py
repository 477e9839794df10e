"""A backtracking search for the devices of all of one pod's claims, on one node.

A step extends a tuple of picks and changes nothing else, so going back leaves nothing to undo.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuconform_reference import affinity
from gpuconform_reference.fields import Obj
from gpuconform_reference.scheduler.devices import room, selectors
from gpuconform_reference.scheduler.devices.objects import Device, DeviceClass, DeviceId, Request, ResourceClaim, Use
from gpuconform_reference.scheduler.devices.pools import Inventory
from gpuconform_reference.scheduler.devices.selectors import Unallocatable
from gpuconform_reference.scheduler.objects import Node

MOST_RESULTS = 32
"""The API's limit for one claim."""
MOST_STEPS = 20_000


class Pick(NamedTuple):
    claim: ResourceClaim
    request: Request
    device: Device
    use: Use


Picks = tuple[Pick, ...]


class Search:
    def __init__(self, inventory: Inventory, classes: Mapping[str, DeviceClass], uses: room.Uses, node: Node) -> None:
        self.inventory, self.classes, self.uses, self.node = inventory, classes, uses, node
        self.steps = 0

    def run(self, claims: Sequence[ResourceClaim]) -> Picks | None:
        """The first solution, which has the best alternative of the first request, then of the second, and so on."""
        wanted = [(claim, alternatives) for claim in claims for alternatives in claim.requests]
        for name in (request.device_class for _, alternatives in wanted for request in alternatives):
            if name not in self.classes:
                raise Unallocatable(f"the device class {name} does not exist")
        return next(self._solutions(wanted, ()), None)

    def _solutions(self, wanted: list[tuple[ResourceClaim, list[Request]]], picks: Picks) -> Iterator[Picks]:
        if not wanted:
            yield picks
            return
        claim, alternatives = wanted[0]
        for request in alternatives:
            candidates = self.candidates(claim, request)
            number = self.number(request, candidates)
            if 0 < number <= MOST_RESULTS - sum(each.claim is claim for each in picks):
                for more in self._combinations(candidates, number, picks):
                    yield from self._solutions(wanted[1:], more)

    def candidates(self, claim: ResourceClaim, request: Request) -> list[Pick]:
        """The devices that match, free or not. The class goes first: a request's selectors see only its devices."""
        expressions = self.classes[request.device_class].selectors + request.selectors
        matching = (d for d in self.inventory.on(self.node) if all(selectors.holds(e, d) for e in expressions))
        return [Pick(claim, request, device, use) for device in matching if (use := room.use_of(request, device))]

    def number(self, request: Request, candidates: list[Pick]) -> int:
        if request.number is None and not self.inventory.is_whole_on(self.node):
            raise Unallocatable("a request is for all devices, and a pool is incomplete")
        return len(candidates) if request.number is None else request.number

    def _combinations(self, candidates: list[Pick], number: int, picks: Picks) -> Iterator[Picks]:
        if not number:
            yield picks
            return
        self.steps += len(candidates)
        if self.steps > MOST_STEPS:
            raise Unallocatable("the search for devices takes too long")
        uses = self.uses_with(picks)
        possible = [each for each in candidates if self.allows(each, picks, uses)]
        for index in range(len(possible) - number + 1):
            yield from self._combinations(possible[index + 1 :], number - 1, (*picks, possible[index]))

    def uses_with(self, picks: Picks) -> room.Uses:
        uses = ChainMap[DeviceId, Sequence[Use]]({}, self.uses)  # type: ignore[arg-type]  # only the first is written
        for pick in picks:
            uses[pick.device.id] = [*uses.get(pick.device.id, ()), pick.use]
        return uses

    def allows(self, pick: Pick, picks: Picks, uses: room.Uses) -> bool:
        siblings = [each for each in picks if each.claim is pick.claim]
        return (
            (pick.device.shareable or all(each.device is not pick.device for each in siblings))
            and is_tolerated(pick)
            and room.is_free(self.inventory, uses, pick.device, pick.use)
            and all(keeps(constraint, pick, siblings) for constraint in pick.claim.constraints)
        )


def is_tolerated(pick: Pick) -> bool:
    return not affinity.untolerated(pick.device.taints, pick.request.tolerations)


def keeps(constraint: Obj, pick: Pick, siblings: list[Pick]) -> bool:
    names, attribute = constraint.get("requests", []), constraint.get("matchAttribute")
    if not pick.request.is_among(names):
        return True
    name = attribute or constraint.get("distinctAttribute", "")
    value = pick.device.attributes.get(name)
    alike = [each.device.attributes.get(name) == value for each in siblings if each.request.is_among(names)]
    return value is not None and (all(alike) if attribute else not any(alike))
