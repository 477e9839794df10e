"""What the slices offer to each node. Only a pool's highest generation counts, and only once it is complete."""

from collections import defaultdict
from collections.abc import Iterable

from gpuconform_reference import affinity
from gpuconform_reference.scheduler.devices.objects import Device, DeviceId, Slice
from gpuconform_reference.scheduler.objects import Node


class Inventory:
    def __init__(self, slices: Iterable[Slice]) -> None:
        pools = defaultdict[tuple[str, str], list[Slice]](list)
        for each in slices:
            pools[each.pool].append(each)
        self.devices: dict[DeviceId, Device] = {}
        self.pools: dict[tuple[str, str], list[Slice]] = {}
        self._incomplete: list[Slice] = []
        for key, pool in pools.items():
            if is_complete(newest := current(pool)):
                self.pools[key] = newest
                self.devices |= {device.id: device for each in newest for device in each.devices}
            else:
                self._incomplete += newest
        self._by_node = defaultdict[str, list[Device]](list)
        for device in self.devices.values():
            self._by_node[device.node].append(device)

    def on(self, node: Node) -> list[Device]:
        remote = (each for each in self._by_node[""] if affinity.allows(each.reach, node.name, node.labels))
        return [*self._by_node[node.name], *remote]

    def is_whole_on(self, node: Node) -> bool:
        """No pool that the node reaches is still being published."""
        return not any(affinity.allows(each.reach, node.name, node.labels) for each in self._incomplete)

    def counter_set(self, device: Device, name: str) -> Slice | None:
        """The slice that defines a set which the device names: its own, or else another of its pool."""
        defining = [each for each in self.pools[device.id[:2]] if name in each.counters]
        return min(defining, key=lambda each: each.name != device.slice, default=None)


def current(pool: list[Slice]) -> list[Slice]:
    highest = max(each.generation for each in pool)
    return [each for each in pool if each.generation == highest]


def is_complete(pool: list[Slice]) -> bool:
    """A name that is there twice shows that two publications are mixed."""
    names = [device.id for each in pool for device in each.devices]
    return all(each.siblings == len(pool) for each in pool) and len(set(names)) == len(names)
