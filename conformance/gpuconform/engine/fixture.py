"""The base of an area's fixtures. A fixture speaks the target's dialect, so that scenarios need not."""

from collections.abc import Callable
from typing import ClassVar

from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_fixtures.stage import KitError


class Unresponsive(KitError):
    """The part of the implementation that a scenario needs did not serve its first probe."""


class Fixture:
    """A scenario has one of each class, which it gets as an argument or from `world.fixture`."""

    fixture_name: ClassVar[str] = ""
    """The name of that argument."""
    area: ClassVar[str] = ""
    """The table that a target needs for it."""
    role: ClassVar[str] = "scheduler"
    """The part of the implementation that it tests."""
    sample_requirement: ClassVar[str] = ""
    """The requirement under which a crash during `sample_work` is reported."""
    probe_may_stay: ClassVar[bool] = False
    """What `first_probe` makes takes nothing from a scenario, so it can stay while the next one runs.

    Its names are from `stage.name`: an implementation that overlooks namespaces would mix it up with the scenario.
    """

    def __init__(self, world: World) -> None:
        if self.area and not world.target.tables.claims(self.area):
            world.unsupported(f"The target has no [{self.area}] table.")
        if diagnosis := world.harness.unresponsive.get(self.fixture_name):
            raise Unresponsive(diagnosis)
        self.world = world

    def first_probe(self) -> Condition | None:
        """Sends something that shows the role to be running, and returns the condition that it was served.

        If it is not served when a worker starts, the scenarios that use the fixture are not run. It is sent again
        after each teardown and each restart.
        """
        return None

    def sample_work(self, count: int) -> Callable[[], Condition] | None:
        """Adds room for so many pieces of GPU work, and returns what submits one. The kit times them at the start."""
        return None
