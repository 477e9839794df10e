"""The installed areas, and what they bring."""

import collections
import functools
from collections.abc import Iterator
from importlib.metadata import EntryPoint, entry_points

from gpuconform.config.files import field_name
from gpuconform.config.requirements import Requirement
from gpuconform.config.target import Target, TargetFile
from gpuconform.config.timing import Timing
from gpuconform.engine.area import Area
from gpuconform.engine.area_mistakes import shape_mistakes, unknown_ids
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.needs import ClusterNeeds, combined
from gpuconform.engine.plans import Planner
from gpuconform_clusters.errors import BadInput

GROUP = "gpuconform.areas"


@functools.cache
def installed_areas() -> tuple[Area, ...]:
    areas = sorted(map(_load, entry_points(group=GROUP)), key=lambda area: (area.position, area.name))
    if not areas:
        raise BadInput(f"No entry point is in the group {GROUP}. Install the kit again with pip.")
    taken = collections.defaultdict(list, {name: ["the kit"] for name in _reserved_names()})
    for area in areas:
        for name in _names_of(area):
            taken[name].append(type(area).__module__)
    for name, owners in taken.items():
        if len(owners) > 1:
            raise BadInput(f"{GROUP}: the {name} is defined by {owners[0]}, and again by {owners[1]}")
    for area in areas:
        if mistake := next(unknown_ids(area, {id_ for each in areas for id_ in each.requirements}), None):
            raise BadInput(f"{GROUP}: {type(area).__module__}: {mistake}")
    return tuple(areas)


def areas_of(target: Target) -> list[Area]:
    return [area for area in installed_areas() if target.tables.claims(area.name)]


def needs_of(target: Target) -> ClusterNeeds:
    return combined(area.needs(target) for area in areas_of(target))


@functools.cache
def requirements() -> dict[str, Requirement]:
    return {id_: each for area in installed_areas() for id_, each in area.requirements.items()}


@functools.cache
def fixtures() -> dict[str, type[Fixture]]:
    return {each.fixture_name: each for area in installed_areas() for each in area.fixtures}


def planners() -> dict[str, type[Planner]]:
    return {each.name: each for area in installed_areas() for each in area.planners}


def _load(point: EntryPoint) -> Area:
    """An area that does not load is not left out, or a run could be called conformant without it."""
    where = f"{GROUP}: {point.name} = {point.value}"
    try:
        area = point.load()
    except Exception as error:
        raise BadInput(f"{where}: cannot be loaded: {type(error).__name__}: {error}") from None
    if not isinstance(area, Area):
        raise BadInput(f"{where}: should be an instance of a subclass of Area")
    if mistake := next(shape_mistakes(area), None):
        raise BadInput(f"{where}: {mistake}")
    return area


def _reserved_names() -> Iterator[str]:
    yield from (f"table {key}" for key in TargetFile.model_fields)
    yield from (f"timing key {key}" for key in Timing.model_fields)
    yield from (f"fixture {name}" for name in ("world", "case"))


def _names_of(area: Area) -> Iterator[str]:
    yield f"table {field_name(area.name)}"
    yield from (f"timing key {key}" for key in (area.timing.model_fields if area.timing else ()))
    yield from (f"requirement {id_}" for id_ in area.requirements)
    yield from (f"fixture {each.fixture_name}" for each in area.fixtures)
    yield from (f"planner {each.name}" for each in area.planners)
    yield from (f"sweep {sweep.name}" for each in area.planners for sweep in each.sweeps)
