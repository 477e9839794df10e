"""A target's table and dialect for each area that it claims.

This is all that checks may know of a target. A history's header holds it, so that the history stands alone.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

from pydantic import ValidationError, create_model

from gpuconform.config.area import AreaConfig, Section
from gpuconform.config.files import Model, field_name, validate
from gpuconform.config.requirements import CORE

M = TypeVar("M", bound=Model)
_DIALECT = "-dialect"


class AreaNotInstalled(Exception):
    """A history was recorded with an area that this installation lacks."""


class Tables:
    def __init__(self, sections: Mapping[str, Section], dialects: Mapping[str, Model]) -> None:
        self.sections = sections
        """By the area's name."""
        self._dialects = dialects
        self._by_model = {type(each): each for each in (*sections.values(), *dialects.values())}

    def get(self, model: type[M]) -> M | None:
        """The table or dialect that has this model, if the target claims its area."""
        found = self._by_model.get(model)
        return found if isinstance(found, model) else None

    def __getitem__(self, model: type[M]) -> M:
        if (found := self.get(model)) is None:
            raise LookupError(f"the target has no {model.__name__}")
        return found

    def claims(self, area: str, feature: str = CORE) -> bool:
        section = self.sections.get(area)
        return section is not None and (feature == CORE or feature in section.features)

    def for_header(self) -> dict[str, Any]:
        models = {**self.sections, **{name + _DIALECT: each for name, each in self._dialects.items()}}
        return {key: each.model_dump(mode="json", by_alias=True, exclude_none=True) for key, each in models.items()}

    @classmethod
    def from_header(cls, data: object, areas: Sequence[AreaConfig], source: object = "areas") -> Self:
        """Raises AreaNotInstalled, or BadInput."""
        for key in data if isinstance(data, dict) else ():
            if (name := key.removesuffix(_DIALECT)) not in [area.name for area in areas]:
                raise AreaNotInstalled(name)
        model = _header_model(tuple(areas))
        try:
            header = model.model_validate(data)
        except ValidationError:
            header = validate(model, data, source)  # for its messages

        def present(suffix: str) -> dict[str, Any]:
            return {a.name: each for a in areas if (each := getattr(header, field_name(a.name + suffix), None))}

        return cls(present(""), present(_DIALECT))


@functools.cache
def _header_model(areas: tuple[AreaConfig, ...]) -> type[Model]:
    models = {area.name: area.table for area in areas} | {a.name + _DIALECT: a.dialect for a in areas if a.dialect}
    fields: dict[str, Any] = {field_name(key): (model | None, None) for key, model in models.items()}
    return create_model("Tables", __base__=Model, **fields)
