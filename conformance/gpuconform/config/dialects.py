"""Finds a dialect by name or path, and applies `extends` and a target's overrides.

The loader takes `schema` and `extends` out of a file, so a dialect's model does not declare them.
"""

from pathlib import Path
from typing import Any

from gpuconform.config.area import AreaConfig, DialectSection
from gpuconform.config.files import Model, check_schema, merged, read_toml, validate
from gpuconform_clusters.errors import BadInput, nearest


def load_dialect(area: AreaConfig, section: DialectSection, source: Path) -> Model:
    """The dialect that a section of the target file `source` names."""
    assert area.dialect
    path = _find(area, section.dialect, source, f"{area.name}.dialect")
    data = _read(area, path, ())
    dialect = validate(area.dialect, data, path)
    if section.override:
        return validate(area.dialect, merged(data, section.override), f"{source}: {area.name}.override")
    return dialect


def _find(area: AreaConfig, name: str, source: Path, key: str) -> Path:
    if bundled := area.bundled_dialects.get(name.lower()):
        return bundled
    path = source.parent / name
    if "/" not in name and not name.endswith(".toml"):
        raise BadInput(f"{source}: {key}: unknown dialect {name[:60]!r}; {nearest(name, area.bundled_dialects)}")
    if len(name) > 255 or not path.is_file():
        raise BadInput(f"{source}: {key}: there is no file {path}")
    return path.resolve()


def _read(area: AreaConfig, path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise BadInput(f"{path}: extends: leads back to this file")
    data = read_toml(path)
    check_schema(data, path)
    data.pop("schema", None)
    parent = data.pop("extends", None)
    if parent is None:
        return data
    return merged(_read(area, _find(area, str(parent), path, "extends"), (*children, path)), data)
