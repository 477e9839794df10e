"""The tables of a share dialect's file. Keys name roles and values spell them, so `extends` can rename anything.

An empty name switches its role off.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from gpuconform.areas.share.formats import decision_format, inventory_format
from gpuconform.config.files import Model, Seconds
from gpuconform_clusters.errors import nearest

_PLACEHOLDER = re.compile(r"\{([a-z-]+)\}")
Name = Annotated[str, Field(min_length=1)]


def fill(template: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), template)


def match(template: str, text: str) -> dict[str, str] | None:
    """The values that `fill` would need to make this text."""
    parts = _PLACEHOLDER.split(template)
    found = re.fullmatch("(.*?)".join(map(re.escape, parts[::2])), text)
    return found and dict(zip(parts[1::2], found.groups(), strict=True))


def _placeholders(*valid: str) -> Any:
    def check(template: str) -> str:
        for name in _PLACEHOLDER.findall(template):
            if name not in valid:
                raise ValueError(f"unknown placeholder {{{name}}}; {nearest(name, valid)}")
        return template

    return AfterValidator(check)


class Resources(Model):
    """What containers put in their limits."""

    memory: Name
    unit_mib: int = Field(default=1, ge=1)
    cards: str = ""  # a number of cards: whole ones, unless memory is asked for too
    percent: str = ""  # of each card's memory
    shares_name_cards: bool = False  # a container that asks for memory also gives its number of cards

    @model_validator(mode="after")
    def _has_cards(self) -> Self:
        if self.shares_name_cards and not self.cards:
            raise ValueError("shares-name-cards needs the name of the resource, in cards")
        return self


class Inventory(Model):
    """How a node shows its cards: a count beside the total memory, or a list in an annotation."""

    count: str = ""
    annotation: str = ""
    format: str = ""
    slots: int = Field(default=0, ge=0)  # devices per card under resources.cards; 0: one per unit of memory
    labels: dict[str, str] = Field(default_factory=dict)

    @field_validator("format")
    @classmethod
    def _known(cls, name: str) -> str:
        if name:
            inventory_format(name)
        return name

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.format if self.annotation else self.count):
            raise ValueError("needs either count, or annotation and format")
        return self


class Mark(Model):
    """A further annotation that a scheduler writes with its decision. The kit writes it but does not judge it."""

    key: str
    value: Annotated[str, _placeholders("node", "card-size", "unix", "unix-ns")]
    label: bool = False  # it is a label too


class Decision(Model):
    cards: Name
    format: str = "indexes"
    amount: str = ""  # the pod's total, in units
    marks: dict[str, Mark] = Field(default_factory=dict)

    @field_validator("format")
    @classmethod
    def _known(cls, name: str) -> str:
        decision_format(name)
        return name


class Acknowledgement(Model):
    key: Name
    done: Name = "true"
    waiting: str = ""  # the value that the scheduler writes, if any
    failed: str = ""  # the value by which a plugin says that it gave up, after which nothing is waited for
    remaining: str = ""  # an annotation that starts as a copy of the decision and loses a container at each grant


class NodeLock(Model):
    key: Name
    value: Annotated[str, _placeholders("time", "namespace", "pod")] = "{time}"
    expiry: Seconds = 300
    whole_cards: bool = True  # requests for whole cards take the lock too

    @field_validator("value")
    @classmethod
    def _dated(cls, value: str) -> str:
        if "{time}" not in value:
            raise ValueError("must contain {time}")
        return value


class Health(Model):
    """Where the scheduler learns of unhealthy cards. Outside the inventory, they are comma-separated indexes."""

    source: Literal["annotation", "config-map", "inventory"]
    key: str = ""
    namespace: str = "kube-system"
    name: Annotated[str, _placeholders("node")] = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.source != "inventory" and not self.key:
            raise ValueError(f"source {self.source!r} needs key")
        if self.source == "config-map" and "{node}" not in self.name:
            raise ValueError("source 'config-map' needs a name that contains {node}")
        return self


class Environment(Model):
    """The variables in an Allocate reply."""

    cards: Name = "NVIDIA_VISIBLE_DEVICES"
    amount: Annotated[str, _placeholders("position")] = ""  # {position} counts the container's cards from 0
    amount_value: Annotated[str, _placeholders("units", "mib")] = "{units}"

    @field_validator("amount_value")
    @classmethod
    def _has_amount(cls, value: str) -> str:
        if len(_PLACEHOLDER.findall(value)) != 1:
            raise ValueError("must contain one of {units} and {mib}")
        return value
