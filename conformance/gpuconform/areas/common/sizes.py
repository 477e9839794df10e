"""The parts of a pod that give it its size."""

from collections.abc import Iterable

from gpuconform.engine.world import World
from gpuconform_clusters.kinds import RUNTIME_CLASS, Obj


def containers(world: World, resource: str, parts: Iterable[tuple[str, int]]) -> Obj:
    """A pod's spec. `parts` are in the order in which they start, each `init`, `sidecar` or `app` and an amount."""
    spec: Obj = {"initContainers": [], "containers": []}
    for index, (role, amount) in enumerate(parts):
        container = world.container(f"{role}{index}", {resource: amount})
        container |= {"restartPolicy": "Always"} if role == "sidecar" else {}
        spec["containers" if role == "app" else "initContainers"].append(container)
    return spec


def overhead(world: World, resource: str, amount: str) -> Obj:
    """A part of a pod's spec. The API server takes an overhead only from a runtime class."""
    name, fixed = world.stage.name(f"sandbox-{amount}"), {resource: amount}
    with world.if_allowed("a RuntimeClass"):
        if not world.stage.api.get(RUNTIME_CLASS, name):
            world.stage.create(RUNTIME_CLASS.new(name, handler="sandbox", overhead={"podFixed": fixed}))
    return {"runtimeClassName": name, "overhead": fixed}
