"""Steps for a scheduler of gangs and single pods that ask for whole GPUs."""

from collections.abc import Sequence

from gpuconform.areas.common.steps import step
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.pod_steps import FILLER_PRIORITY, PRIORITIES, PodSteps
from gpuconform.areas.gang.room import asks_of
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import allocatable_of


class GangSteps(PodSteps):
    area = "gang"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._fixture = world.fixture(Gangs)
        self._sizes: dict[str, int] = {}

    @step
    def node(self, name: str, gpus: int) -> None:
        self._sizes[name] = gpus
        (self._nodes[name],) = self._fixture.add_room([gpus], name=self._take(name))

    @step
    def resize(self, node: str, gpus: int) -> None:
        self._change(node, lambda obj: self.world.nodes.set_resources(obj, {self.world.gpu_resource: gpus}))

    @step
    def gang(
        self,
        name: str,
        size: int,
        *,
        gpus: int = 1,
        quorum: int = 0,
        present: int = 0,
        priority: int = PRIORITIES[0],
        preempts: bool = True,
    ) -> None:
        """Its quorum is its size, and all members are present, unless said otherwise. `replace` adds the others."""
        self._submit(name, size, present, quorum or size, priority, gpus=gpus, preempts=preempts)

    @step
    def pods(self, name: str, count: int = 1, *, gpus: int = 1, priority: int = PRIORITIES[0], on: str = "") -> None:
        """Pods of no gang. With `on`, they select that node."""
        self._submit(name, count, 0, 0, priority, gpus=gpus, patch=self._pinned(on))

    def _free(self, node: Obj, holders: Sequence[Obj]) -> int:
        resource = self.world.gpu_resource
        with self.world.frozen():
            used = sum(asks_of(self.world.state, pod)[resource] for pod in holders) // 1000
        return max(int(allocatable_of(node).get(resource, 0)) - used, 0)

    def _ask_for_the_rest(self, name: str) -> bool:
        free = {node: self._free(*now) for node, now in self._open_nodes().items()}
        if self._fixture.claims("node-fit"):
            for node in filter(free.get, free):
                self.pods(name + node, gpus=free[node], on=node)
        elif any(free.values()):
            self.pods(name, sum(free.values()))
        return any(free.values())

    def _ask_for_more(self, name: str) -> None:
        self.pods(name)

    def _fill(self, node: str) -> list[Obj]:
        world, free = self.world, self._free(*self._now(node))
        patch = {"spec": {"priorityClassName": world.priority_class(FILLER_PRIORITY)}} if self._preempts else None
        pod = world.pod(f"filler-{next(self._serial)}", {world.gpu_resource: free}, patch=patch)
        return [world.plant(pod, self._nodes[node])] if free else []

    def _add_like(self, node: str, name: str) -> None:
        self.node(name, self._sizes[node])
