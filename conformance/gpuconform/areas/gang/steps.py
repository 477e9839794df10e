"""Steps for a scheduler of gangs and single pods that ask for whole GPUs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from gpuconform.areas.common.sizes import overhead
from gpuconform.areas.common.steps import step
from gpuconform.areas.gang.job_steps import JobSteps
from gpuconform.areas.gang.pod_steps import FILLER_PRIORITY
from gpuconform.areas.gang.room import asks_of
from gpuconform.areas.gang.work import works_of
from gpuconform.areas.gang.work_steps import PRIORITIES, Order
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import allocatable_of, merge_patch

_JOB_TRAITS = {"queue", "local", "provisioned"}


class Traits(TypedDict, total=False):
    """What else may be said of the pods of a gang, or of single pods."""

    second: int
    """The GPUs of a second app container."""
    sidecar: int
    """The GPUs of a sidecar."""
    init: int
    """The GPUs of an init container, which comes after the sidecar and so runs beside it."""
    cpu: int
    """In thousandths."""
    memory: int
    """In MiB."""
    overhead: int
    """The thousandths of a CPU that its runtime class adds."""
    stuck: bool
    """Once bound, they stay Pending."""
    gated: int
    """So many have a scheduling gate of the user's, until `ungate`."""
    refused: int
    """Of so many, every Binding is refused."""
    queue: str
    """One that `quota` has made."""
    local: str
    """Each has a claim, and this node has a volume for it."""
    provisioned: bool
    """Each has a claim for the stand-in provisioner."""


class GangSteps(JobSteps):
    """From `gpuconform.steps`: `with GangSteps(world) as do:`. Names are short, of lower-case letters and digits."""

    area, always_recovers = "gang", True
    restart_rule, refusal_rule = "GANG-50", "TXN-19"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._sizes: dict[str, dict[str, Any]] = {}
        world.on_unserved_probe = self._blame_a_waiting_gang

    def _blame_a_waiting_gang(self, served: Condition) -> None:
        """A probe is a small pod that has room. After a fault, a scheduler may be slow for other reasons."""
        world = self.world
        with world.frozen():
            is_waiting = any(work.pending and not work.alone for work in works_of(world.state).values())
            is_plain = is_waiting and not world.state.notes("fault")
        if is_plain:
            text = f"a small pod that has room is bound within {world.timing.deadline:g} s while a gang waits"
            world.expect(replace(served, text=text), requirement="GANG-09")

    @step
    def node(self, name: str, gpus: int, *, cpu: int = 0, memory: int = 0, rack: str = "") -> None:
        """CPU in thousandths and memory in MiB are ample unless they are given. A rack's block is its first letter."""
        self._sizes[name], room = {"gpus": gpus, "cpu": cpu, "memory": memory, "rack": rack}, _amounts(cpu, memory)
        more: Obj = {"name": self._take(name), "patch": {"status": {"capacity": room, "allocatable": room}}}
        if rack:
            (self._nodes[name],) = self._fixture.add_rack(f"rack-{rack}", [gpus], block=f"block-{rack[0]}", **more)
        else:
            (self._nodes[name],) = self._fixture.add_room([gpus], **more)

    @step
    def resize(self, node: str, gpus: int) -> None:
        """The node has so many GPUs from now on."""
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
        within: str = "",
        launcher: bool = False,
        **traits: Unpack[Traits],
    ) -> None:
        """Its quorum is its size, and all members are present, unless said otherwise. `replace` adds the others.

        `within` is `rack` or `block`. With `launcher`, one of its members asks for no GPU.
        """
        if launcher and (quorum or size < 2 or traits.keys() - _JOB_TRAITS):
            raise ValueError("a gang with a launcher has workers, needs all of them, and has no other traits of a pod")
        pods: dict[str, Any] = self._pods_with(gpus, {}, traits) | {"within": within, "launcher": launcher}
        order = Order(size=size, quorum=quorum or size, present=present, priority=priority, preempts=preempts, **pods)
        self._submit(name, order)

    @step
    def pods(
        self,
        name: str,
        count: int = 1,
        *,
        gpus: int = 1,
        priority: int = PRIORITIES[0],
        on: str = "",
        **traits: Unpack[Traits],
    ) -> None:
        """Pods of no gang. With `on`, they select that node."""
        self._submit(name, Order(size=count, priority=priority, **self._pods_with(gpus, self._pinned(on), traits)))

    def _pods_with(self, gpus: int, patch: Obj, traits: Traits) -> dict[str, Any]:
        """Those fields of an order that say what its pods are like."""
        if unknown := traits.keys() - Traits.__optional_keys__:
            raise TypeError(f"{min(unknown)!r} is not one of {', '.join(Traits.__annotations__)}")
        world, resource, spec = self.world, self.world.gpu_resource, dict[str, Any]()
        limits = {resource: gpus, **_amounts(traits.get("cpu", 0), traits.get("memory", 0))}
        if count := traits.get("second"):
            spec["containers"] = [world.container("main", limits), world.container("second", {resource: count})]
        if count := traits.get("sidecar"):
            spec["initContainers"] = [world.container("sidecar", {resource: count}) | {"restartPolicy": "Always"}]
        if count := traits.get("init"):
            spec["initContainers"] = [*spec.get("initContainers", ()), world.container("init", {resource: count})]
        if cpu := traits.get("overhead"):
            spec |= overhead(world, "cpu", f"{cpu}m")
        states = {key: value for key, value in traits.items() if key in ("stuck", "gated", "refused", *_JOB_TRAITS)}
        return {"limits": limits, "patch": merge_patch(patch, {"spec": spec}), **states}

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
        self.node(name, **self._sizes[node])


def _amounts(cpu: int, memory: int) -> dict[str, int | str]:
    return {**({"cpu": f"{cpu}m"} if cpu else {}), **({"memory": f"{memory}Mi"} if memory else {})}
