"""Whether a device meets a selector. The CEL library takes a while to load, so that waits for the first selector."""

from functools import lru_cache

from gpuconform_reference.scheduler.devices.objects import Device


class Unallocatable(Exception):
    """Ends the attempt on a node: no further device or alternative is tried."""


def holds(expression: str, device: Device) -> bool:
    result = _evaluate(expression, device.facts)
    if isinstance(result, str):
        raise Unallocatable(f"a selector fails: {result}")
    return result


@lru_cache(maxsize=2**16)
def _evaluate(expression: str, facts: str) -> bool | str:
    from gpuconform_reference.scheduler.devices import cel

    return cel.evaluate(expression, facts)
