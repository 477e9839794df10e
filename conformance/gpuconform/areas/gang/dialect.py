"""Gang dialects: templates of the objects and pod fields that declare a gang, and the signs that report on one."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from gpuconform.config.area import Controllers
from gpuconform.config.files import Model, Seconds
from gpuconform.config.shapes import well_shaped, with_sound_metadata
from gpuconform_clusters.errors import nearest
from gpuconform_clusters.kinds import Kind, Obj

QUEUE_VALUES = ("scenario", "namespace", "queue", "resource", "quota")
GANG_VALUES = (*QUEUE_VALUES, "gang", "quorum", "timeout", "priority-class", "requests", "node-selector", "tolerations")
_PLACEHOLDER = re.compile(r"\{([a-z][a-z-]*)\}")


def fill(template: Any, values: Mapping[str, object], *, as_text: bool = False) -> Any:
    """Replaces each `{name}`, in keys too.

    A string that is nothing else takes the value's own type, except in labels and annotations. Inside text, a value is
    written as JSON unless it is text already. A key whose string needs a value that is None is left out, and
    so is one whose string is empty, since TOML has no other way to drop an inherited key.
    """
    if isinstance(template, dict):
        filled = (
            (fill(key, values, as_text=True), fill(value, values, as_text=as_text or key in ("labels", "annotations")))
            for key, value in template.items()
        )
        return {key: value for key, value in filled if value is not None}
    if isinstance(template, list):
        return [fill(each, values) for each in template]
    if not isinstance(template, str):
        return template
    if not template or any(values[name] is None for name in _PLACEHOLDER.findall(template)):
        return None
    if not as_text and (whole := _PLACEHOLDER.fullmatch(template)):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda match: _text(values[match[1]]), template)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _knowing(names: tuple[str, ...]) -> AfterValidator:
    def check(template: Any) -> Any:
        text = json.dumps(template.model_dump() if isinstance(template, Model) else template, default=_refuse_date)
        for name in _PLACEHOLDER.findall(text):
            if name not in names:
                raise ValueError(f"unknown placeholder {{{name}}}; {nearest(name, names)}")
        return template

    return AfterValidator(check)


def _refuse_date(value: object) -> str:
    raise ValueError(f"{value} should be in quotes")


PodFields = Annotated[dict[str, Any], _knowing(GANG_VALUES), AfterValidator(well_shaped)]


class ObjectKind(Model):
    api_version: str = Field(pattern=r"^[a-z0-9.-]+/[a-z0-9]+$")
    kind: str = Field(pattern=r"^[A-Z][A-Za-z0-9]*$")
    plural: str = Field(pattern=r"^[a-z0-9]+$")
    namespaced: bool = True
    status_subresource: bool = Field(default=True, description="For the CRD that the kit installs if there is none.")
    built_in: bool = Field(default=False, description="The API server serves it, so no CRD can stand in.")

    @property
    def of(self) -> Kind:
        return Kind(self.api_version, self.kind, self.plural, self.namespaced)


class Template(ObjectKind):
    body: Annotated[dict[str, Any], AfterValidator(with_sound_metadata)] = {}

    def render(self, name: str, values: Obj) -> Obj:
        obj = self.of.new(name, values["namespace"])
        body: Obj = fill(self.body, values)
        return {**body, **obj, "metadata": {**body.get("metadata", {}), **obj["metadata"]}}


class QueueTemplate(Template):
    name: str = Field(default="{queue}", pattern=r"^\{(queue|scenario)\}", description="It is never reused.")


class Sign(Model):
    """Something that shows how a gang stands."""

    on: Literal["group", "companion", "member", "event"]
    has: dict[str, Any] = Field(min_length=1, description="Fields of the object. A list has to have each entry given.")


class Signs(Model):
    """Any one sign of a list is enough."""

    waiting: tuple[Sign, ...] = ()
    admitted: tuple[Sign, ...] = ()


class Timeout(Model):
    """How long one attempt at a gang may hold room."""

    usual: Seconds = Field(default=0, description="Declared for most gangs, or the implementation's fixed one.")
    short: Seconds = Field(default=0, description="Declared where a scenario waits it out; 0 for the usual one.")
    slack: Seconds = Field(default=0, description="How much later it may fire.")

    def outlasted(self, timeout: float) -> float:
        """When a gang's timeout has surely taken effect."""
        return timeout and timeout + self.slack

    def hold(self, timeout: float) -> float:
        """The time for an attempt that holds room to time out, and for the next one."""
        return self.outlasted(2 * timeout)


class GangDialect(Model):
    member: PodFields = Field(default={}, description="Fields of each member.")
    group: Annotated[Template, _knowing(GANG_VALUES)] | None = Field(default=None, description="Made for each gang.")
    queue: dict[str, Annotated[QueueTemplate, _knowing(QUEUE_VALUES)]] = Field(
        default={}, description="The objects that make up a queue, in the order in which they are created."
    )
    companion: ObjectKind | None = Field(
        default=None, description="What the implementation makes under a gang's name. It is deleted with the gang."
    )
    lone: PodFields = Field(default={}, description="Fields of other pods.")
    lone_pods_need_group: bool = Field(default=False, description="Every other pod is declared as a gang of one.")
    gate: str = Field(default="", description="A member is admitted when this scheduling gate is gone, not when bound.")
    needs_traffic: bool = Field(default=False, description="Gangs are looked at only when another pod passes.")
    controllers: Controllers = ()
    timeout: Timeout = Timeout()
    signs: Signs = Signs()

    @property
    def kinds(self) -> list[ObjectKind]:
        kinds = (*self.queue.values(), self.group, self.companion)
        return list({each.of: each for each in kinds if each}.values())

    @property
    def has_quotas(self) -> bool:
        return "{quota}" in json.dumps([each.body for each in self.queue.values()])

    @property
    def declares_timeout(self) -> bool:
        return "{timeout}" in json.dumps([self.member, self.group.body if self.group else {}])

    @property
    def has_queues(self) -> bool:
        return "{queue}" in json.dumps([self.member, self.group.body if self.group else {}])
