"""What a request takes of a device, and whether that is free: the device, a share of it, and its counters."""

from collections.abc import Mapping, Sequence

from gpuconform_reference.resources import Amounts
from gpuconform_reference.scheduler.devices.objects import Capacity, Device, DeviceId, Request, Use, amount, qualified
from gpuconform_reference.scheduler.devices.pools import Inventory

Uses = Mapping[DeviceId, Sequence[Use]]


def use_of(request: Request, device: Device) -> Use | None:
    """None if the device is too small for the request even when it is free."""
    asked = {qualified(name, device.id.driver): each for name, each in request.capacity.items()}
    if not asked.keys() <= device.capacities.keys():
        return None
    share: Amounts = {}
    for name, capacity in device.capacities.items():
        taken = rounded(capacity, asked.get(name))
        if taken is None or taken > capacity.amount:
            return None
        share[capacity.name] = taken
    return Use(device.id, share if device.shareable else None, request.admin)


def rounded(capacity: Capacity, asked: int | None) -> int | None:
    """Up to the next amount that the capacity's policy allows, if there is one."""
    policy = capacity.policy
    if asked is None:
        return amount(policy["default"]) if "default" in policy else capacity.amount
    if values := policy.get("validValues"):
        return min((each for each in map(amount, values) if each >= asked), default=None)
    limits = {name: amount(each) for name, each in policy.get("validRange", {}).items()}
    lowest = limits.get("min", 0)
    taken = max(asked, lowest)
    taken += (lowest - taken) % (limits.get("step") or 1)
    return taken if taken <= limits.get("max", taken) else None


def is_free(inventory: Inventory, uses: Uses, device: Device, use: Use) -> bool:
    """A device that is in use has its counters already, however many share it."""
    if use.admin:
        return True
    if others := holders(uses, device.id):
        return can_share(device, [*others, use])
    return has_counters(inventory, uses, device)


def holders(uses: Uses, device: DeviceId) -> list[Use]:
    return [each for each in uses.get(device, ()) if not each.admin]


def can_share(device: Device, uses: list[Use]) -> bool:
    shares = [each.share for each in uses if each.share is not None]
    return len(shares) == len(uses) and all(
        sum(share.get(capacity.name, 0) for share in shares) <= capacity.amount
        for capacity in device.capacities.values()
    )


def has_counters(inventory: Inventory, uses: Uses, device: Device) -> bool:
    for name, counters in device.consumes.items():
        if not (defining := inventory.counter_set(device, name)):
            return False
        pool = (other for each in inventory.pools[defining.pool] for other in each.devices)
        in_use = (each for each in pool if name in each.consumes and holders(uses, each.id))
        consumed = [each.consumes[name] for each in in_use if inventory.counter_set(each, name) is defining]
        for counter, needed in counters.items():
            if needed + sum(each.get(counter, 0) for each in consumed) > defining.counters[name].get(counter, 0):
                return False
    return True
