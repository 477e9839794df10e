"""A pod's size, and a node's room, are what Kubernetes says they are.

The numbers are such that each plausible wrong formula gives another outcome. CPU and memory come in large steps, since
a cluster's daemon sets take a little of both on every node.
"""

from collections.abc import Callable
from typing import NamedTuple

from gpuconform import requirement
from gpuconform.areas.common.sizes import containers, overhead
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import merge_patch, requests_of

CORES = 4
"""One step of CPU."""


class Sized(NamedTuple):
    steps: int
    spec: Callable[[World], Obj]
    in_cpu: bool = False


def of_gpus(steps: int, *parts: tuple[str, int]) -> Sized:
    return Sized(steps, lambda world: containers(world, world.gpu_resource, parts))


def app(world: World, steps: int, **resources: Obj) -> Obj:
    container = world.container("main", {world.gpu_resource: 1, "cpu": steps * CORES})
    return {"containers": [merge_patch(container, {"resources": resources})]}


SIZES = {
    "sidecar": of_gpus(7, ("sidecar", 3), ("app", 4)),
    "two-containers": of_gpus(5, ("app", 2), ("app", 3)),
    "init-containers": of_gpus(5, ("init", 3), ("init", 5), ("init", 1), ("app", 2)),
    "init-between-sidecars": of_gpus(7, ("sidecar", 2), ("init", 5), ("sidecar", 1), ("app", 1)),
    "overhead": Sized(3, lambda w: app(w, 2) | overhead(w, "cpu", str(CORES)), in_cpu=True),
    "pod-level": Sized(3, lambda w: app(w, 1) | {"resources": {"requests": {"cpu": str(3 * CORES)}}}, in_cpu=True),
    "below-its-limit": Sized(2, lambda w: app(w, 5, requests={"cpu": str(2 * CORES)}), in_cpu=True),
}


@requirement("GANG-29", cases=SIZES)
def test_pod_takes_exactly_its_size(world: World, gangs: Gangs, case: Sized) -> None:
    resource, step = ("cpu", CORES) if case.in_cpu else (world.gpu_resource, 1)

    def add_node(steps: int) -> None:
        gangs.add_node({resource: steps * step + step // 2})
        world.settle()

    def submit() -> Gang:
        with world.if_allowed("such a pod"):
            pod = gangs.singles(1, patch={"spec": case.spec(world)})
        if requests_of(pod.members[0])[resource] != case.steps * step * 1000:
            world.not_run("The cluster drops or changes a field that gives the pod its size.")
        return pod

    add_node(case.steps)
    world.eventually((first := submit()).has_bound(1))
    gangs.running(first)
    gangs.keep_waiting(gangs.singles(1, name="one-step", limits={world.gpu_resource: 1, resource: step}))
    add_node(case.steps - 1)
    gangs.keep_waiting(submit())
    add_node(case.steps)
    world.control(submit().has_bound(1))


class Scarce(NamedTuple):
    resource: str
    """Empty for the GPUs."""
    allocatable: str
    capacity: str
    each: str = "1"
    fitting: int = 2


SCARCE = {
    "cpu": Scarce("cpu", "20", "24", "6700m"),
    "memory": Scarce("memory", "100G", "128Gi", "32Gi"),
    "ephemeral-storage": Scarce("ephemeral-storage", "100G", "128Gi", "32Gi"),
    "pods": Scarce("pods", "12", "16", fitting=12),
    "another-device": Scarce("gpuconform.io/network-card", "2", "4"),
    "unhealthy-gpus": Scarce("", "2", "4"),
}


@requirement("GANG-30", cases=SCARCE)
def test_scarcest_resource_limits_a_node(world: World, gangs: Gangs, case: Scarce) -> None:
    resource = case.resource or world.gpu_resource
    limits = {world.gpu_resource: "1"} | ({} if resource == "pods" else {resource: case.each})
    if limits.keys() - {world.gpu_resource, "cpu", "memory"}:
        gangs.need_admission_by_binding()
    if resource in world.target.file.self_accounted_resources:
        world.unsupported(f"The target accounts for {resource} by itself.")
    gangs.add_node({resource: case.allocatable}, capacity={resource: case.capacity})
    world.settle()
    pods = gangs.singles(case.fitting + 1, limits=limits, wait=False)
    with world.never(pods.has_bound(case.fitting + 1)):
        world.given(pods.has_bound(1))
    gangs.add_node({resource: case.capacity})
    world.settle()
    world.control(gangs.singles(1, limits=limits).has_bound(1))
