"""Drivers speak a target's dialects, so that scenarios need not. Each is a pytest fixture of the name listed here."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from gpuconform.judge.conditions import Condition
    from gpuconform.target.model import Target
    from gpuconform.world import World
    from gpuconform_clusters.kinds import Obj

DRIVERS = {"gangs": "gangs:Gangs", "shares": "shares:Shares", "plugin": "plugin:Plugin", "claims": "claims:Claims"}


class Driver:
    area: ClassVar[str] = ""
    """The table that a target needs for this driver."""
    role: ClassVar[str] = "scheduler"
    """Who answers `hello`."""
    sample_requirement: ClassVar[str] = ""
    """The requirement that asks for `sample_work` to be served."""

    def __init__(self, world: World) -> None:
        self.world = world

    @classmethod
    def crds(cls, target: Target) -> list[Obj]:
        """Minimal CRDs, installed before the implementation starts wherever the cluster has none of that name."""
        return []

    def hello(self) -> Condition | None:
        """Asks for a first sign of life. If none comes, the scenarios that use this driver are not even tried."""
        return None

    def sample_work(self, count: int) -> Callable[[], Condition] | None:
        """Adds room for so many pieces of GPU work, and returns what submits one. For a driver whose probes are not."""
        return None


def driver_class(fixture: str) -> Any:
    return pkgutil.resolve_name(f"{__name__}.{DRIVERS[fixture]}")
