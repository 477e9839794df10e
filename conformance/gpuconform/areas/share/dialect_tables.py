"""The tables of a share dialect's file. Keys name roles and values spell them, so `extends` can rename anything.

An empty name switches its role off.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from gpuconform.areas.common.templates import Template, knowing
from gpuconform.areas.share.formats import decision_format, inventory_format
from gpuconform.config.files import Model, Seconds
from gpuconform_clusters.errors import nearest

_PLACEHOLDER = re.compile(r"\{([a-z-]+)\}")
Name = Annotated[str, Field(min_length=1)]
_COPY_OF_OBJECT = ("gpuconform.io/cards", "hami-json")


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
    """What containers put in their limits, or a pod in its annotations."""

    memory: Name
    unit_mib: int = Field(default=1, ge=1)
    cards: str = ""  # a number of cards: whole ones, unless memory is asked for too
    percent: str = ""  # of each card's memory
    shares_name_cards: bool = False  # a container that asks for memory also gives its number of cards
    share_cards: str = ""  # gives that number instead, where it is above 1
    split: bool = False  # amounts are then totals, which the cards share evenly
    in_bytes: bool = False  # memory is a quantity such as 4Gi
    as_fraction: bool = False  # 25 percent is 0.25
    in_annotations: bool = False  # memory, percent and share_cards are the pod's annotations, for one container
    container: str = ""  # the annotation that names that container, if it is not the first
    annotations: dict[str, Annotated[str, _placeholders("pod")]] = Field(default_factory=dict)  # as a webhook adds
    env: Annotated[tuple[dict[str, Any], ...], knowing(("pod", "index"))] = ()  # likewise, to the share's container

    @model_validator(mode="after")
    def _has_cards(self) -> Self:
        if self.shares_name_cards and not self.cards:
            raise ValueError("shares-name-cards needs the name of the resource, in cards")
        return self


class InventoryObject(Template):
    """It has its node's name. `{cards}` in its body is a list with a `card` for each."""

    namespaced: Literal[False] = False
    card: dict[str, Any]


class Inventory(Model):
    """How a node shows its cards: a count beside their memory, a list in an annotation, or a list in an object."""

    count: str = ""
    size_label: str = ""  # has every card's size in MiB, where no resource has their total
    size_step_mib: int = Field(default=1, ge=1, le=1024)  # the scheduler rounds a card's size down to a multiple
    annotation: str = ""
    format: str = ""
    object: Annotated[InventoryObject, knowing(("node", "cards", "index", "uuid", "mib", "healthy"))] | None = None
    totals: dict[str, Literal["memory"] | PositiveInt] = Field(default_factory=dict)  # further resources, by card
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
        if not (self.format if self.annotation else self.count or self.object):
            raise ValueError("needs either count, or annotation and format, or object")
        return self

    @property
    def listing(self) -> tuple[str, str] | None:
        """The node's annotation that lists the cards, and its format.

        Only the kit writes an inventory object. It keeps a copy on the node, so that a history orders both alike.
        """
        if self.annotation:
            return self.annotation, self.format
        return _COPY_OF_OBJECT if self.object else None


class Mark(Model):
    """A further annotation that a scheduler writes with its decision. The kit writes it but does not judge it."""

    key: str
    value: Annotated[str, _placeholders("node", "card-size", "unix", "unix-ns")]
    label: bool = False  # it is a label too


class Decision(Model):
    cards: Name
    format: str = "indexes"
    in_labels: bool = False  # the label `cards` names one card, or a label `cards`/NAME each of several
    whole_cards: bool = True  # a request for whole cards gets one too, and is not left to the kubelet
    amount: str = ""  # the pod's total, in units
    marks: dict[str, Mark] = Field(default_factory=dict)

    @field_validator("format")
    @classmethod
    def _known(cls, name: str) -> str:
        decision_format(name)
        return name

    @property
    def tells_whole_seconds(self) -> bool:
        return any(mark.key and "{unix}" in mark.value for mark in self.marks.values())


class Reservation(Model):
    """A decision names groups. For each, a pod with the group's label holds a whole card, and says which."""

    namespace: str = Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    answer: Name  # its annotation with the card's UUID
    labels: dict[str, str] = Field(default_factory=dict)  # those by which the scheduler knows such a pod


class Acknowledgement(Model):
    key: str = ""  # with none, there is no handshake with a device plugin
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
    """The variables in an Allocate reply. With reservations, they are keys of the ConfigMaps that a pod owns."""

    cards: Name = "NVIDIA_VISIBLE_DEVICES"
    amount: Annotated[str, _placeholders("position")] = ""  # {position} counts the container's cards from 0
    amount_value: Annotated[str, _placeholders("units", "mib")] = "{units}"

    @field_validator("amount_value")
    @classmethod
    def _has_amount(cls, value: str) -> str:
        if len(_PLACEHOLDER.findall(value)) != 1:
            raise ValueError("must contain one of {units} and {mib}")
        return value
