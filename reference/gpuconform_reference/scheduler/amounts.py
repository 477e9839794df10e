"""Amounts of resources, and what a pod's containers add up to."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from gpuconform_reference.kube import Obj

Amounts = dict[str, int]
"""By resource name, in thousandths, so that all arithmetic is exact. Absent means none."""

Role = Literal["init", "sidecar", "app"]

UNIT = 1000
_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)([KMGTPE]i|[numkMGTPE]?)")


@lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    """A Kubernetes quantity, rounded up. Anything else counts as zero."""
    match = _QUANTITY.fullmatch(quantity)
    return math.ceil(Fraction(match[1]) * _SUFFIXES[match[2]] * UNIT) if match else 0


def parse(quantities: Mapping[str, object] | None) -> Amounts:
    return {name: thousandths(str(quantity)) for name, quantity in (quantities or {}).items()}


def add(total: Amounts, more: Mapping[str, int], times: int = 1) -> None:
    """Change `total` in place. It keeps no zeros, so that adding and then subtracting leaves no trace."""
    for name, amount in more.items():
        if result := total.get(name, 0) + amount * times:
            total[name] = result
        else:
            total.pop(name, None)


def containers(spec: Obj) -> list[tuple[Role, Amounts]]:
    """What each container requests, in the order in which they start."""
    roles: list[tuple[Role, Obj]] = [
        ("sidecar" if container.get("restartPolicy") == "Always" else "init", container)
        for container in spec.get("initContainers", ())
    ]
    roles += [("app", container) for container in spec["containers"]]
    return [(role, parse(container.get("resources", {}).get("requests"))) for role, container in roles]


def peak(needs: Iterable[tuple[Role, Mapping[str, int]]]) -> Amounts:
    """The most that is in use at one time: an init container runs beside only the sidecars started before it."""
    lasting: Amounts = {}
    highest: Amounts = {}
    for role, need in needs:
        for name, amount in need.items():
            running = lasting.get(name, 0) + amount
            if role != "init":
                lasting[name] = running
            if running > highest.get(name, 0):
                highest[name] = running
    return highest
