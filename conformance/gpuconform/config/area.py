"""The part of an area that reading a target file needs. `engine.area.Area` adds the rest."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from gpuconform.config.files import Model, read_toml
from gpuconform.config.requirements import CORE, Requirement, read_requirements

Controllers = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")], ...],
    Field(description="Those of kube-controller-manager that have to run, such as garbage-collector-controller."),
]


class Section(Model):
    """An area's table in a target file."""

    features: tuple[str, ...] = Field(default=(), description="The optional features that the implementation claims.")


class DialectSection(Section):
    """The table of an area that has dialects."""

    dialect: str = Field(description="A bundled dialect's name, or the path of a dialect file.")
    override: dict[str, Any] = Field(default={}, description="Keys that replace those of the dialect.")


class AreaConfig:
    """`requirements.toml`, any `requirements-*.toml` and the folder `dialects` lie beside the file of its class."""

    name: ClassVar[str]
    """That of its table in a target file."""
    title: ClassVar[str]
    """Its heading in a report."""
    position: ClassVar[int] = 100
    """Areas are listed by this, and then by name."""
    table: ClassVar[type[Section]] = Section
    dialect: ClassVar[type[Model] | None] = None
    """The model of a dialect file. With one, `table` is a `DialectSection`."""
    timing: ClassVar[type[Model] | None] = None
    """The keys that it adds to `[timing]`. Each is a number of seconds, and has a default."""
    roles: ClassVar[tuple[str, ...]] = ()
    """The values of `role` that its programs may have."""
    implied_roles: ClassVar[tuple[str, ...]] = ()
    """A target with this table has these, whether or not it names a program for them."""
    role_of_family: ClassVar[Mapping[str, str]] = {}
    """By the letters of their ids: requirements that are unsupported on a target without that role."""

    @functools.cached_property
    def folder(self) -> Path:
        return Path(inspect.getfile(type(self))).parent

    @functools.cached_property
    def requirements(self) -> dict[str, Requirement]:
        paths = [self.folder / "requirements.toml", *sorted(self.folder.glob("requirements-*.toml"))]
        return read_requirements(paths, self.name)

    @functools.cached_property
    def durations(self) -> dict[str, float]:
        """By requirement: the seconds that its scenarios took in a recorded run. Only their proportions count."""
        path = self.folder / "durations.toml"
        return read_toml(path) if path.exists() else {}

    @property
    def features(self) -> set[str]:
        return {each.feature for each in self.requirements.values()} - {CORE}

    @property
    def bundled_dialects(self) -> dict[str, Path]:
        return dict(sorted((path.stem, path) for path in (self.folder / "dialects").glob("*.toml")))

    def unspelt_features(self, dialect: Any) -> Mapping[str, str]:
        """The features that a target cannot claim in this dialect, each with why. That names the key."""
        return {}

    def dialect_problems(self, dialect: Any) -> Iterator[str]:
        """What makes a whole dialect unusable, once `extends` and the target's overrides are applied."""
        return iter(())

    def table_problems(self, tables: Mapping[str, Section]) -> Iterator[str]:
        """What its table needs of the target's others, which are by name. Each problem begins with its key."""
        return iter(())
