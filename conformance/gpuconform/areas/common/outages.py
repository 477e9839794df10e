"""Ways in which a node is out of use for a while. Each is a context, after which the node is as it was."""

import contextlib
from collections.abc import Iterator

from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import POOL_LABEL

TAINT = {"key": "gpuconform.io/maintenance", "effect": "NoSchedule"}
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
_AMOUNTS = ("capacity", "allocatable")


@contextlib.contextmanager
def not_ready(world: World, node: Obj) -> Iterator[None]:
    """With the taint that the node controller adds, which is all that most schedulers go by."""
    world.nodes.set_ready(node, False)
    world.nodes.set_taints(node, [NOT_READY])
    yield
    world.nodes.set_ready(node, True)
    world.nodes.set_taints(node, [])


@contextlib.contextmanager
def tainted(world: World, node: Obj) -> Iterator[None]:
    world.nodes.set_taints(node, [TAINT])
    yield
    world.nodes.set_taints(node, [])


@contextlib.contextmanager
def cordoned(world: World, node: Obj) -> Iterator[None]:
    world.nodes.cordon(node)
    yield
    world.nodes.cordon(node, False)


@contextlib.contextmanager
def deselected(world: World, node: Obj) -> Iterator[None]:
    world.nodes.label(node, {POOL_LABEL: None})
    yield
    world.nodes.label(node, world.nodes.selector)


@contextlib.contextmanager
def unregistered(world: World, node: Obj) -> Iterator[None]:
    """The Node is deleted while its pods run on, and its kubelet registers it again."""
    world.nodes.delete(node)
    yield
    metadata = {key: node["metadata"].get(key, {}) for key in ("labels", "annotations")}
    name = node["metadata"]["name"].removeprefix(world.stage.name(""))
    world.nodes.add(name=name, patch={"metadata": metadata, "status": {k: node["status"][k] for k in _AMOUNTS}})
