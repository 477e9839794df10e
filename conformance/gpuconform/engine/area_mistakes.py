"""Finds the slips in an area's class that would otherwise leave a check out, or be blamed on a target."""

import difflib
from collections.abc import Collection, Iterator

from gpuconform.config.area import DialectSection, Section
from gpuconform.config.files import Model
from gpuconform.engine.area import Area
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.plans import Planner
from gpuconform.judge.conditions import Invariant
from gpuconform_clusters.errors import nearest

_KNOWN = [name for name in (*dir(Area), "name", "title") if not name.startswith("_")]
_TUPLES_OF_VALUES = {"roles": str, "implied_roles": str, "status_fields": str, "starter_processes": str}
_TUPLES_OF_CLASSES = {"fixtures": Fixture, "planners": Planner}


def shape_mistakes(area: Area) -> Iterator[str]:
    """Each as `attribute: cause`. Take only the first: a later check may rely on an earlier one."""
    for name in dir(area):
        if name not in _KNOWN and name[0] != "_" and (close := difflib.get_close_matches(name, _KNOWN, 1, 0.8)):
            yield f"{name}: is not read; did you mean {close[0]!r}?"
    yield from (f"{key}: is required" for key in ("name", "title") if not getattr(area, key, ""))
    for key, sort in (_TUPLES_OF_VALUES | {"invariants": Invariant} | _TUPLES_OF_CLASSES).items():
        value, fits = getattr(area, key), _is_subclass if key in _TUPLES_OF_CLASSES else isinstance
        if not (isinstance(value, tuple | list) and all(fits(each, sort) for each in value)):
            yield f"{key}: should be a tuple of {sort.__name__}. One of a single item needs a comma"
    for key in ("dialect", "timing"):
        if getattr(area, key) and not _is_subclass(getattr(area, key), Model):
            yield f"{key}: should be a subclass of Model"
    if not _is_subclass(area.table, Section) or _is_subclass(area.table, DialectSection) != bool(area.dialect):
        yield "table: should be a subclass of DialectSection if the area has a dialect, and else only of Section"
    for fixture in area.fixtures:
        if not fixture.fixture_name.isidentifier():
            yield f"fixtures: {fixture.__name__}.fixture_name should be the name of an argument"
        if fixture.area != area.name:
            yield f"fixtures: {fixture.__name__}.area should be {area.name!r}"
        if fixture.role not in area.roles:
            yield f"fixtures: {fixture.__name__}.role should be one of the area's roles"


def unknown_ids(area: Area, ids: Collection[str]) -> Iterator[str]:
    used = [("invariants", each.requirement) for each in area.invariants]
    used += [("planners", each.home) for each in area.planners]
    used += [("planners", sweep.requirement) for each in area.planners for sweep in each.sweeps]
    return (f"{key}: there is no requirement {id_!r}; {nearest(id_, ids)}" for key, id_ in used if id_ not in ids)


def _is_subclass(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)
