"""Pods that have no claim: how many units each takes from its node, and for how long."""

from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.common import pods
from gpuconform.areas.common.sizes import containers, overhead
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform.judge.conditions import all_of
from gpuconform_clusters.kinds import Obj

Shape = tuple[list[tuple[str, int]], int]
"""A pod's containers in the order in which they start, each with its role and its units, and the pod's size."""

SHAPES: dict[str, Shape] = {
    # Without the sidecar it would be 4, and with the init container on top 9.
    "sidecar": ([("init", 3), ("sidecar", 2), ("app", 1), ("app", 3)], 6),
    # The second init container runs beside the first sidecar only. With neither it would be 6, and with both 8 or 9.
    "init-container": ([("init", 6), ("sidecar", 2), ("init", 5), ("sidecar", 1), ("app", 1)], 7),
}


def _expect_free(world: World, claims: Claims, node: Obj, *, free: int, of: int) -> None:
    """An order for that many units is bound, and one for a further unit is not."""
    world.settle()
    world.eventually(claims.order("what-is-free", free, fits=True).is_on(node))
    extra = claims.order("one-too-many")
    with world.never(extra.is_held):
        world.settle()
    claims.resize(node, of + 1)
    claims.insist(extra)
    world.control(extra.is_on(node))


@requirement("CAP-07", cases=SHAPES)
def test_pod_takes_the_most_that_its_containers_use_at_once(world: World, claims: Claims, case: Shape) -> None:
    parts, size = case
    spec = containers(world, claims.gpu.resource, parts)
    n1 = claims.node(size + 1)
    pod = world.plant(world.pod(f"takes-{size}", patch={"spec": spec}), n1)
    world.given(pods.is_in_phase(pod, "Running"))
    _expect_free(world, claims, n1, free=1, of=size + 1)


@requirement("CAP-07")
def test_overhead_comes_on_top_of_the_largest_container(world: World, claims: Claims) -> None:
    resource = claims.gpu.resource
    spec = containers(world, resource, [("init", 3), ("app", 1)]) | overhead(world, resource, "1")
    n1 = claims.node(5)
    pod = world.plant(world.pod("takes-4", patch={"spec": spec}), n1)
    world.given(pods.is_in_phase(pod, "Running"))
    _expect_free(world, claims, n1, free=1, of=5)


@requirement("CAP-08")
def test_pod_takes_its_units_from_its_bind_until_it_has_ended(world: World, claims: Claims) -> None:
    """The sizes are powers of two, so no mistake makes up for another."""
    n1 = claims.node(31)

    def plant(name: str, units: int, patch: Obj | None = None) -> Obj:
        return world.plant(world.pod(name, {claims.gpu.resource: units}, patch=patch), n1)

    world.kubelet.hold_in_init("starting")
    starting = plant("starting", 4, {"spec": {"initContainers": [world.container("init")]}})
    failed, removed, leaving = plant("failed", 1), plant("removed", 2), plant("leaving", 8)
    namesake = plant("leaving", 16, {"metadata": {"namespace": world.stage.add_namespace("other")}})
    world.given(all_of(*(pods.is_in_phase(pod, "Running") for pod in (failed, removed, leaving, namesake))))
    world.settle()
    with world.kubelet.lingering(leaving, removed):
        world.kubelet.finish(failed, "Failed")
        world.stage.delete(removed, grace=0)
        world.stage.delete(leaving)
        world.given(pods.is_gone(removed) & ~pods.is_gone(leaving) & pods.is_in_phase(starting, "Pending"))
        _expect_free(world, claims, n1, free=3, of=31)
