"""What the `dra` fixture hands to a scenario: a node with its pool, and a pod with its claims."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from gpuconform.areas.common import pods
from gpuconform.areas.dra import conditions as checks
from gpuconform.areas.dra.kinds import SLICE
from gpuconform.areas.dra.reading import listed
from gpuconform.areas.dra.shapes import DRIVER, Device, counter_sets
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of, uid_of

_GATED = {
    "consumesCounters": "DRAPartitionableDevices",
    "allowMultipleAllocations": "DRAConsumableCapacity",
    "taints": "DRADeviceTaints",
}


def slice_spec(node: Obj, pool: str, devices: Sequence[Device], generation: int = 1, of: int = 1) -> Obj:
    spec = {
        "driver": DRIVER,
        "nodeName": name_of(node),
        "pool": {"name": pool, "generation": generation, "resourceSliceCount": of},
        "devices": [each.spelt() for each in devices],
    }
    return spec | ({"sharedCounters": sets} if (sets := counter_sets(devices)) else {})


class Pool:
    """What `dra.add_node` returns: a node, and the slices of its devices. Settle after a change."""

    def __init__(self, world: World, node: Obj) -> None:
        self.node = node
        """As it was created."""
        self.slices: list[Obj] = []
        """Those that exist, oldest first."""
        self._world = world
        self._generation = 1
        self._serial = itertools.count(1)

    def add_slice(self, devices: Sequence[Device], *, of: int = 1, newer: bool = False) -> None:
        """One `of` so many slices. With `newer`, it begins the next generation, and the older slices stay."""
        self._generation += newer
        spec = slice_spec(self.node, name_of(self.node), devices, self._generation, of)
        self.slices.append(self._world.stage.create(SLICE.new(f"{name_of(self.node)}-{next(self._serial)}", spec=spec)))
        for sent, kept in zip(spec["devices"], self.slices[-1]["spec"].get("devices") or (), strict=True):
            if gates := [gate for field, gate in _GATED.items() if field in sent and field not in kept]:
                self._world.not_run(f"The API server drops what it needs, since the feature gate {gates[0]} is off.")

    def replace(self, devices: Sequence[Device]) -> None:
        """Its only slice has these from now on, as the next generation."""
        (only,) = self.slices
        self._generation += 1
        self._world.stage.patch(only, {"spec": slice_spec(self.node, name_of(self.node), devices, self._generation)})

    def withdraw(self) -> None:
        """Deletes its slices, as a kubelet does when it starts."""
        while self.slices:
            self._world.stage.delete(self.slices.pop())


@dataclass(frozen=True)
class Consumer:
    """What `dra.submit` returns. Names with `is_` and `has_` are conditions."""

    pod: Obj
    """As it was created."""

    @property
    def _who(self) -> tuple[str, str]:
        return uid_of(self.pod), name_of(self.pod)

    @property
    def is_bound(self) -> Condition:
        return pods.is_bound(self.pod)

    @property
    def is_served(self) -> Condition:
        """It is bound, and each of its claims is allocated."""
        return checks.served(*self._who)

    @property
    def is_backed(self) -> Condition:
        """It is bound, and each of its claims has an allocation, the finalizer and its entry in `reservedFor`."""
        return checks.backed(*self._who)

    @property
    def is_local(self) -> Condition:
        """It is bound to the node of its devices, which is the only one that their allocation allows."""
        return checks.local(*self._who)

    @property
    def is_reserved(self) -> Condition:
        """One of its claims has it in `reservedFor`."""
        return checks.reserved(*self._who)

    @property
    def has_claims(self) -> Condition:
        """They all exist, also those that the claim controller makes from a template."""
        return checks.has_claims(*self._who)

    @property
    def has_allocation(self) -> Condition:
        """One of its claims is allocated."""
        return checks.holds(*self._who)

    @property
    def has_begun(self) -> Condition:
        """It is bound, or one of its claims is allocated."""
        return checks.begun(*self._who)

    def has_devices(self, devices: Sequence[Device], *, count: int = 0, request: str = "") -> Condition:
        """It has each `Device` of a list, or `count` of them, and no other. With `request`, all are for that."""
        names = [each.name for each in devices]
        what = (f"{count} of " if count else "") + listed(names) + (f" for {request}" if request else "")
        return checks.got(*self._who, names, count or len(names), request, what)

    def has_repeated(self, field: str) -> Condition:
        """Each result has the `adminAccess`, or the `tolerations`, of its request."""
        return checks.repeats(*self._who, field)

    def has_share(self, amount: str) -> Condition:
        """Its one result consumes so much memory."""
        return checks.takes(*self._who, amount)
