"""`Area`: all that the kit knows of one subject, such as a kind of GPU request."""

import sys
from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar, Literal, NamedTuple

from gpuconform.config.target import Target
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.plans import Planner
from gpuconform.engine.world import World
from gpuconform.judge.area import AreaRules
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj

Style = Literal["free", "used", "over", "waiting", "bound", "evicted", "ended"]


class LaneState(NamedTuple):
    """What one lane of a report's timeline shows at a moment. Its label tells it from the area's other lanes."""

    label: str
    style: Style
    text: str


def fullness(used: float, room: float) -> Style:
    return "over" if used > room else "used" if used else "free"


class Area(AreaRules):
    """Subclass it, and name an instance in the entry point group `gpuconform.areas`.

    Its bases hold the table, dialects, timing keys, roles, requirements and invariants. Its scenarios are the files
    `scenarios/test_*.py` beside the file that defines the class. The methods are called only for a target that has
    the area's table.
    """

    fixtures: ClassVar[Sequence[type[Fixture]]] = ()
    planners: ClassVar[Sequence[type[Planner]]] = ()
    """What `sweep` and `explore` run."""
    device_kinds: ClassVar[Collection[str]] = ()
    """The keys of the kinds, beside nodes and pods, on which `device_lanes` depends."""
    laneless_kinds: ClassVar[Collection[str]] = ()
    """Those whose objects get no lane of their own, since other lanes show what they say."""
    starter_processes: ClassVar[tuple[str, ...]] = ()
    """`[[process]]` tables for the target file that `init` writes. `<name>` stands for the implementation's."""
    starter_timing: ClassVar[str] = ""
    """Lines for that file's `[timing]`."""

    @property
    def scenario_package(self) -> str:
        return f"{sys.modules[type(self).__module__].__package__}.scenarios"

    def needs(self, target: Target) -> ClusterNeeds:
        return ClusterNeeds()

    def adapt_pod(self, world: World, pod: Obj) -> Obj:
        """Adds what the target needs to schedule a pod that a scenario gives to `world.submit`."""
        return pod

    def notices(self, target: Target, fixtures: Collection[str]) -> Iterable[str]:
        """Lines to print before a run whose scenarios use these fixtures."""
        return ()

    def lanes(self, view: View) -> Iterable[LaneState]:
        """Lanes of its own in the timeline. It is asked after each change of an object, and each note that is shown."""
        return ()

    def device_lanes(self, view: View, node: Obj) -> Iterable[LaneState]:
        """A lane under a node for each of its GPUs. It is asked after each change of the node or of a pod on it."""
        return ()

    def standing(self, obj: Obj) -> tuple[Style, str] | None:
        """What the lane of an object of its own shows, if that is not its phase."""
        return None

    def node_details(self, view: View, node: Obj) -> Iterable[str]:
        """Words for the label of a node's lane, such as where it stands."""
        return ()

    def pod_details(self, view: View, pod: Obj) -> Iterable[str]:
        """Words for the lane of a bound pod."""
        return ()
