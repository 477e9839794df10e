"""The few forms of CEL in which the kit selects devices. It writes them from data, and reads them back the same way."""

import json
import re

from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import quantity

_DRIVER = re.compile(r'device\.driver == "([^"]*)"')
_EQUALS = re.compile(r'device\.attributes\["([^"]*)"\]\.(\w+) == "([^"\\]*)"')
_AT_LEAST = re.compile(r'device\.capacity\["([^"]*)"\]\.(\w+)\.compareTo\(quantity\("([^"]*)"\)\) >= 0')


class Unreadable(Exception):
    """The selector is not one of the kit's."""


def of_driver(driver: str) -> Obj:
    return _cel(f"device.driver == {json.dumps(driver)}")


def equals(domain: str, name: str, value: str) -> Obj:
    return _cel(f"device.attributes[{json.dumps(domain)}].{name} == {json.dumps(value)}")


def at_least(domain: str, name: str, amount: str) -> Obj:
    return _cel(f"device.capacity[{json.dumps(domain)}].{name}.compareTo(quantity({json.dumps(amount)})) >= 0")


def holds(selector: Obj, driver: str, device: Obj) -> bool:
    """A name that the device lacks is an error in CEL, which allows no allocation either."""
    text = selector["cel"]["expression"]
    if match := _DRIVER.fullmatch(text):
        return match[1] == driver
    if match := _EQUALS.fullmatch(text):
        return named(device, "attributes", driver, f"{match[1]}/{match[2]}") == {"string": match[3]}
    if match := _AT_LEAST.fullmatch(text):
        capacity = named(device, "capacity", driver, f"{match[1]}/{match[2]}")
        return bool(capacity) and quantity(capacity["value"]) >= quantity(match[3])
    raise Unreadable(text)


def named(device: Obj, table: str, driver: str, name: str) -> Obj:
    """An attribute or a capacity, or nothing. A name with no domain is in the driver's."""
    entries: dict[str, Obj] = device.get(table) or {}
    short = name.removeprefix(f"{driver}/")
    return entries.get(short) or entries.get(f"{driver}/{short}") or {}


def _cel(expression: str) -> Obj:
    return {"cel": {"expression": expression}}
