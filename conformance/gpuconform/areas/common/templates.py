"""Objects that a dialect describes, with placeholders for what a scenario fills in."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from gpuconform.config.files import Model
from gpuconform.config.shapes import with_sound_metadata
from gpuconform_clusters.errors import nearest
from gpuconform_clusters.kinds import Kind, Obj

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


def knowing(names: tuple[str, ...]) -> AfterValidator:
    def check(template: Any) -> Any:
        text = json.dumps(template.model_dump() if isinstance(template, Model) else template, default=_refuse_date)
        for name in _PLACEHOLDER.findall(text):
            if name not in names:
                raise ValueError(f"unknown placeholder {{{name}}}; {nearest(name, names)}")
        for name in re.findall(r"\{([\w -]+)\}", text):  # other text in braces may be meant as it stands
            if name not in names and (meant := re.sub("[ _]", "-", name.strip()).lower()) in names:
                raise ValueError(f"unknown placeholder {{{name}}}; did you mean {meant!r}?")
        return template

    return AfterValidator(check)


def _refuse_date(value: object) -> str:
    raise ValueError(f"{value} should be in quotes")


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
