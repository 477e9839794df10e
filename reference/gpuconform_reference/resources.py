"""Amounts of resources, and what a pod's containers add up to."""
# mypy: allow-untyped-calls

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from kubernetes.utils.quantity import parse_quantity

from gpuconform_reference.fields import Obj, dig

Amounts = dict[str, int]
"""By resource name, in thousandths, so that all arithmetic is exact. Absent means none."""

Role = Literal["init", "sidecar", "app"]
UNIT = 1000
LARGEST = 2**63 - 1


def parse(quantities: Mapping[str, str] | None) -> Amounts:
    """Quantities that the API server has validated, rounded up and capped as Kubernetes does."""
    return {name: math.ceil(min(parse_quantity(text), LARGEST) * UNIT) for name, text in (quantities or {}).items()}


def whole(total: Amounts, resource: str) -> int:
    return total.get(resource, 0) // UNIT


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
        ("sidecar" if each.get("restartPolicy") == "Always" else "init", each)
        for each in spec.get("initContainers", ())
    ]
    roles += [("app", each) for each in spec["containers"]]
    return [(role, parse(dig(container, "resources", "requests"))) for role, container in roles]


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
