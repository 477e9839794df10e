"""Finds a dialect by name or path, and applies `extends` and a target's overrides.

The loader takes `schema` and `extends` out of a file, so a dialect's model does not declare them.
"""

from pathlib import Path
from typing import Any

from pydantic import Field

from gpuconform.files import M, Model, check_schema, merged, read_toml, validate
from gpuconform_clusters.errors import BadInput, nearest

_HERE = Path(__file__).parent


class Section(Model):
    """An area's table in a target file."""

    dialect: str = Field(description="A bundled dialect's name, or the path of a dialect file.")
    features: tuple[str, ...] = Field(default=(), description="The optional features that the implementation claims.")
    override: dict[str, Any] = Field(default={}, description="Keys that replace those of the dialect.")


def bundled_dialects(area: str) -> list[str]:
    return sorted(path.stem for path in (_HERE / area).glob("*.toml"))


def load_dialect(model: type[M], area: str, section: Section, source: Path) -> M:
    """The dialect that a section of the target file `source` names."""
    path = _find(area, section.dialect, source, f"{area}.dialect")
    data = _read(area, path, ())
    dialect = validate(model, data, path)
    if section.override:
        return validate(model, merged(data, section.override), f"{source}: {area}.override")
    return dialect


def _find(area: str, name: str, source: Path, key: str) -> Path:
    if name.lower() in bundled_dialects(area):
        return _HERE / area / f"{name.lower()}.toml"
    path = source.parent / name
    if "/" not in name and not name.endswith(".toml"):
        raise BadInput(f"{source}: {key}: unknown dialect {name[:60]!r}; {nearest(name, bundled_dialects(area))}")
    if len(name) > 255 or not path.is_file():
        raise BadInput(f"{source}: {key}: there is no file {path}")
    return path.resolve()


def _read(area: str, path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise BadInput(f"{path}: extends: leads back to this file")
    data = read_toml(path)
    check_schema(data, path)
    data.pop("schema", None)
    parent = data.pop("extends", None)
    if parent is None:
        return data
    return merged(_read(area, _find(area, str(parent), path, "extends"), (*children, path)), data)
