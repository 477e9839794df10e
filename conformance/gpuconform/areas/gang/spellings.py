"""The tables of a gang dialect that spell real jobs: roles, subgroups, topology and quotas.

Each is laid over the dialect's own templates only where a scenario uses it, so a plain gang's objects never show one.
"""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gpuconform.areas.common.templates import Template, knowing
from gpuconform.config.files import Model, Seconds
from gpuconform.config.shapes import well_shaped, with_sound_metadata

QUEUE_VALUES = ("scenario", "namespace", "queue", "resource", "quota")
GANG_VALUES = (*QUEUE_VALUES, "gang", "quorum", "timeout", "priority-class", "requests", "node-selector", "tolerations")
_ROLE_VALUES = (*GANG_VALUES, "role", "minimum")
_SUBGROUP_VALUES = (*GANG_VALUES, "size", "needed", "constraint")
_LABELS = ("scenario", "namespace", "rack-label", "block-label")
_QUOTA_VALUES = (*QUEUE_VALUES, "path", "parent", "guarantee", "limit", "borrowable", "reserved", "lendable", "lends")

Fields = dict[str, Any]


def _as_a_body(fields: Fields) -> Fields:
    if "body" in fields:
        raise ValueError("these are fields of the body already, so leave out `body`")
    return with_sound_metadata(fields)


def _need_both(entry: object, *templates: object) -> None:
    if bool(entry) != ("{entries}" in json.dumps(templates)):
        raise ValueError("nothing uses {entries}, so `entry` is lost" if entry else "{entries} needs an `entry`")


_Pod = Annotated[Fields, AfterValidator(well_shaped), Field(description="Laid over the fields of each member.")]
_Body = Annotated[Fields, AfterValidator(_as_a_body), Field(description="Laid over the body of the group.")]
_Entry = Fields | str | None


class KeptTemplate(Template):
    ready: Fields = Field(default={}, description="Fields that it has once its controller has accepted it.")


class QueueTemplate(KeptTemplate):
    name: str = Field(default="{queue}", pattern=r"^\{(queue|scenario)\}", description="It is never reused.")


class LayoutTemplate(KeptTemplate):
    each: Literal["scenario", "block", "rack"] = Field(default="scenario", description="What one is made for.")
    name: str = Field(default="{domain}", min_length=1)
    entry: _Entry = Field(default=None, description="For each {part}: a rack's node, a block's rack, or a block.")

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        _need_both(self.entry, self.body)
        return self


class ListingTemplate(KeptTemplate):
    """One object that lists every queue."""

    api_version: str = Field(pattern=r"^([a-z0-9.-]+/)?[a-z0-9]+$")
    name: str = Field(min_length=1)
    namespace: str = Field(default="{namespace}", min_length=1)


class Spelling(Model):
    member: Fields = {}

    def uses(self, placeholder: str) -> bool:
        return f"{{{placeholder}}}" in json.dumps(self.model_dump())


class _Parts(Spelling):
    group: Fields = {}
    entry: _Entry = None

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        _need_both(self.entry, self.member, self.group)
        return self


class Roles(_Parts):
    member: Annotated[_Pod, knowing((*_ROLE_VALUES, "entries"))] = {}
    group: Annotated[_Body, knowing((*GANG_VALUES, "entries", "minimums"))] = {}
    entry: Annotated[_Entry, knowing(_ROLE_VALUES)] = Field(default=None, description="One of {entries}.")


class Subgroups(_Parts):
    member: Annotated[_Pod, knowing((*_SUBGROUP_VALUES, "subgroup", "entries"))] = {}
    group: Annotated[_Body, knowing((*_SUBGROUP_VALUES, "entries"))] = {}
    entry: Annotated[_Entry, knowing((*_SUBGROUP_VALUES, "subgroup"))] = Field(
        default=None, description="One of {entries}."
    )


class Topology(Spelling):
    constraint: Annotated[Fields | str, knowing(("scenario", "level", "level-label", "tier"))] = Field(
        description="What a gang or a subgroup says to require one rack, or one block."
    )
    member: Annotated[_Pod, knowing((*GANG_VALUES, "constraint"))] = {}
    group: Annotated[_Body, knowing((*GANG_VALUES, "constraint"))] = {}
    layout: dict[str, Annotated[LayoutTemplate, knowing((*_LABELS, "domain", "part", "entries"))]] = Field(
        default={}, description="The objects that tell the implementation of the racks and blocks."
    )
    lag: Seconds = Field(default=0, description="How long the implementation may take to learn of a node's rack.")
    queue: dict[str, Annotated[QueueTemplate, knowing(QUEUE_VALUES)]] = Field(
        default={}, description="Laid over the queue's object of the same name, or else a further one."
    )


class Quotas(Spelling):
    member: Annotated[_Pod, knowing((*GANG_VALUES, "path"))] = {}
    queue: dict[str, Annotated[QueueTemplate, knowing(_QUOTA_VALUES)]] = Field(
        default={}, description="Laid over the queue's object of the same name, or else a further one."
    )
    parent: dict[str, Annotated[QueueTemplate, knowing(_QUOTA_VALUES)]] = Field(
        default={}, description="The objects of a queue that has queues under it. They are laid over nothing."
    )
    listing: Annotated[ListingTemplate, knowing(("scenario", "namespace", "entries"))] | None = None
    entry: Annotated[_Entry, knowing((*_QUOTA_VALUES, "entries"))] = Field(
        default=None, description="A queue in the listing. Its own {entries} are the queues under it."
    )
    root: Annotated[str, knowing(("scenario",))] = Field(default="", description="The {parent} of a queue with none.")
    no_limit: int | str | None = Field(default=None, description="The {limit} of a queue with none.")
    own_namespace: bool = Field(default=False, description="A quota is that of a namespace, so each queue gets one.")

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        _need_both(self.entry, self.listing and self.listing.body)
        return self
