"""The `requirement` decorator, and the catalogue of the installed areas' scenarios."""

import functools
import importlib
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gpuconform.config.requirements import CORE, ID, Requirement
from gpuconform.config.target import Target
from gpuconform.engine.registry import fixtures, installed_areas, requirements
from gpuconform_clusters.errors import BadInput, nearest

F = TypeVar("F", bound=Callable[..., None])
ATTRIBUTE = "gpuconform_scenarios"
NEEDS = ("restart", "held-kubelet", "chosen-cards", "simulated-node")
_NEVER_RUN = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
DECLARED: list["Scenario"] = []
"""Every scenario that has been imported, to find those that pytest overlooks."""


@dataclass(frozen=True)
class Scenario:
    requirement: Requirement
    function: Callable[..., None]
    case_name: str = ""
    case: Any = None
    proxy: bool = False
    """The implementation has to reach the API server through the fault proxy."""
    needs: Collection[str] = ()
    """What it needs that some kind of cluster lacks."""
    outlasts: Callable[[Target], float] | None = None
    """The seconds of a grace or a timeout that it waits out."""
    controllers: Collection[str] = ()
    """Those of kube-controller-manager that have to run."""
    round: int = 0
    """From 1, under `--repeat`."""

    @property
    def label(self) -> str:
        return f"run{self.round}" if self.round else ""

    @property
    def name(self) -> str:
        return self.function.__name__.removeprefix("test_") + (f"[{self.case_name}]" if self.case_name else "")

    @property
    def fixtures(self) -> list[str]:
        return [name for name in inspect.signature(self.function).parameters if name in fixtures()]

    @property
    def roles(self) -> set[str]:
        return {fixtures()[name].role for name in self.fixtures}

    @property
    def is_own(self) -> bool:
        """It is a user's, and comes with no area."""
        return self.function.__module__.rpartition(".")[0] not in [each.scenario_package for each in installed_areas()]

    @property
    def all_needs(self) -> set[str]:
        return {*self.needs, *self.roles, *["proxy"] * self.proxy}


def requirement(
    id: str,
    *,
    cases: Mapping[str, Any] | None = None,
    proxy: bool = False,
    needs: Collection[str] = (),
    outlasts: Callable[[Target], float] | None = None,
    controllers: Collection[str] = (),
    summary: str = "",
    level: str = "MUST",
    area: str = "",
) -> Callable[[F], F]:
    """Makes a test function a scenario of a requirement.

    With `cases`, it runs once for each, and gets the value as its argument `case`. A requirement of your own has an id
    such as ACME-01 and a `summary`; with an `area`, it is unsupported on a target that lacks that table.
    """
    known = requirements().get(id)
    if known is None and not (summary and ID.fullmatch(id)):
        hint = nearest(id, requirements())
        own = "Your own need an id like ACME-01 and a summary."
        raise ValueError(
            f"{id} is not one of the kit's requirements" + (f"; {hint} {own}" if "?" in hint else f". {own}")
        )
    areas = [each.name for each in installed_areas()]
    if level not in ("MUST", "SHOULD") or area not in ("", *areas):
        raise ValueError(f"{id}: level is MUST or SHOULD, and area is one of {', '.join(areas)}.")
    if isinstance(needs, str) or not set(needs) <= set(NEEDS):
        raise ValueError(f"{id}: needs is a list of some of {', '.join(NEEDS)}.")
    if isinstance(controllers, str):
        raise ValueError(f"{id}: controllers is a list of names.")
    if cases is not None and not cases:
        raise ValueError(f"{id}: cases is empty, so nothing would be checked.")
    chosen = known or Requirement(id, level, CORE, "", summary, area)

    def decorate(function: F) -> F:
        if any(test(function) for test in _NEVER_RUN):
            raise ValueError(f"{id}: {function.__name__} has to be a plain function, with no `async` and no `yield`.")
        scenarios = [
            Scenario(chosen, function, name, case, proxy, needs, outlasts, controllers)
            for name, case in (cases or {"": None}).items()
        ]
        DECLARED.extend(scenarios)
        function.__test__ = True  # type: ignore[attr-defined]  # so that pytest collects it under any name
        setattr(function, ATTRIBUTE, [*scenarios, *getattr(function, ATTRIBUTE, ())])
        return function

    return decorate


@functools.cache
def catalogue() -> list[Scenario]:
    """Raises BadInput if a requirement has none, since it would drop out of every run unseen."""
    found = [
        scenario
        for area in installed_areas()
        for path in sorted(area.folder.glob("scenarios/test_*.py"))
        for scenario in _scenarios_in(f"{area.scenario_package}.{path.stem}")
    ]
    covered = {each.requirement.id for each in found}
    for area in installed_areas():
        if missing := [id_ for id_ in area.requirements if id_ not in covered]:
            raise BadInput(f"{area.folder / 'scenarios'}: no file test_*.py has a scenario of {', '.join(missing)}")
    return found


def _scenarios_in(module: str) -> list[Scenario]:
    try:
        values = vars(importlib.import_module(module)).values()
    except Exception as error:
        raise BadInput(f"{module}: cannot be loaded: {type(error).__name__}: {error}") from None
    own = (each for each in values if inspect.isfunction(each) and each.__module__ == module)
    return [scenario for function in own for scenario in getattr(function, ATTRIBUTE, ())]
