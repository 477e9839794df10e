"""The environment in which Kubernetes evaluates a device selector, on top of `cel-python`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import celpy
from celpy.celtypes import BoolType, IntType, MapType, StringType
from semver import Version

from gpuconform_reference.scheduler.devices.objects import amount


@dataclass(frozen=True, order=True)
class Quantity:
    thousandths: int


class Domains(MapType):
    def __missing__(self, domain: str) -> MapType:
        return MapType()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity": lambda text: Quantity(amount(str(text))),
    "semver": lambda text: Version.parse(str(text)),
    "compareTo": lambda one, other: IntType((one > other) - (one < other)),
    "isGreaterThan": lambda one, other: BoolType(one > other),
    "isLessThan": lambda one, other: BoolType(one < other),
    "major": lambda version: IntType(version.major),
    "minor": lambda version: IntType(version.minor),
    "patch": lambda version: IntType(version.patch),
    "lowerAscii": lambda text: StringType(text.lower()),
    "upperAscii": lambda text: StringType(text.upper()),
}
_TYPES: dict[str, Callable[[Any], Any]] = {
    "string": StringType,
    "int": IntType,
    "bool": BoolType,
    "version": Version.parse,
}
_ENVIRONMENT = celpy.Environment()


def evaluate(expression: str, facts: str) -> bool | str:
    """The result, or what went wrong."""
    try:
        result = _program(expression).evaluate({"device": _device(facts)})
    except Exception as error:  # the library lets through whatever a function raises on a user's arguments
        return str(error.args[0] if error.args else type(error).__name__)[:100]
    return bool(result) if isinstance(result, BoolType | bool) else "its result is neither true nor false"


@lru_cache(maxsize=1024)
def _program(expression: str) -> celpy.Runner:
    return _ENVIRONMENT.program(_ENVIRONMENT.compile(expression), _FUNCTIONS)


def _device(facts: str) -> MapType:
    driver, attributes, capacities, shareable = json.loads(facts)
    values = {name: _TYPES[kind](value) for name, typed in attributes.items() for kind, value in typed.items()}
    fields = {
        "driver": StringType(driver),
        "attributes": _by_domain(values),
        "capacity": _by_domain({name: Quantity(value) for name, value in capacities.items()}),
        "allowMultipleAllocations": BoolType(shareable),
    }
    return MapType({StringType(name): value for name, value in fields.items()})


def _by_domain(values: Mapping[str, Any]) -> Domains:
    domains: dict[Any, Any] = {}
    for qualified, value in values.items():
        domain, _, name = qualified.partition("/")
        domains.setdefault(StringType(domain), MapType())[StringType(name)] = value
    return Domains(domains)
