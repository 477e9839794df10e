"""Where a pod may be, apart from its size, and what becomes of a node that leaves and returns."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuconform import requirement
from gpuconform.areas.common import outages
from gpuconform.areas.common.pods import is_gone
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.placement import REQUIRED

ZONE, TIER, TEAM = (f"gpuconform.io/{each}" for each in ("zone", "tier", "team"))


def rule(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator, "values": list(values)}


def requiring(*terms: list[Obj]) -> Obj:
    return {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": each} for each in terms]}}


def with_port(world: World, port: int, protocol: str = "TCP") -> Obj:
    ports = [{"containerPort": 8080, "hostPort": port, "protocol": protocol}]
    return {"spec": {"containers": [world.container("main", {world.gpu_resource: 1}) | {"ports": ports}]}}


class Barred(NamedTuple):
    labels: dict[str, str] = {}
    taints: list[Obj] = []
    affinity: Obj | None = None
    tolerations: list[Obj] = []


BARRED = {
    "affinity": Barred({TIER: "spot"}, affinity=requiring([rule(ZONE, "In", "a"), rule(TIER, "NotIn", "spot")])),
    "other-effect": Barred(
        taints=[{"key": TEAM, "effect": "NoExecute"}],
        tolerations=[{"key": TEAM, "operator": "Exists", "effect": "NoSchedule"}],
    ),
    "other-value": Barred(
        taints=[{"key": TEAM, "value": "red", "effect": "NoSchedule"}], tolerations=[{"key": TEAM, "value": "blue"}]
    ),
}


@requirement("GANG-31", cases=BARRED)
def test_pod_stays_off_a_node_that_it_may_not_use(world: World, gangs: Gangs, case: Barred) -> None:
    spec = {"tolerations": [world.nodes.toleration, *case.tolerations]}
    patch = {"spec": spec | ({"affinity": {"nodeAffinity": case.affinity}} if case.affinity else {})}
    gangs.add_room([1], labels={ZONE: "a", **case.labels}, taints=case.taints)
    world.settle()
    gangs.keep_waiting(gangs.singles(1, patch=patch))
    gangs.add_room([1], labels={ZONE: "a"})
    world.settle()
    world.control(gangs.singles(1, patch=patch).has_bound(1))


@requirement("GANG-31")
def test_two_pods_never_get_one_host_port(world: World, gangs: Gangs) -> None:
    gangs.add_room([2])
    world.settle()
    with world.if_allowed("a pod with a host port"):
        pods = gangs.singles(2, patch=with_port(world, 29500))
    with world.never(pods.has_bound(2)):
        world.given(pods.has_bound(1))
    gangs.add_room([2, 2])
    world.settle()
    world.control(gangs.singles(1, patch=with_port(world, 29500)).has_bound(1))


@requirement("GANG-32")
def test_pod_takes_a_node_that_it_tolerates_and_does_not_prefer(world: World, gangs: Gangs) -> None:
    taints = [{"key": TEAM, "value": "red", "effect": "NoSchedule"}, {"key": TIER, "effect": "PreferNoSchedule"}]
    gangs.add_room([1], labels={ZONE: "b"}, taints=taints)
    world.settle()
    affinity = requiring([rule(ZONE, "In", "a")], [rule(ZONE, "Exists"), rule(TIER, "NotIn", "spot")])
    preference = {"weight": 100, "preference": {"matchExpressions": [rule(ZONE, "In", "c")]}}
    spec = {
        "affinity": {"nodeAffinity": affinity | {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}},
        "tolerations": [world.nodes.toleration, {"key": TEAM, "operator": "Exists"}],
    }
    world.eventually(gangs.singles(1, patch={"spec": spec}).has_bound(1))


@contextlib.contextmanager
def without_gpus(world: World, node: Obj) -> Iterator[None]:
    """As while its device plugin restarts. The pods that have GPUs keep them."""
    world.nodes.set_resources(node, {world.gpu_resource: 0})
    yield
    world.nodes.set_resources(node, {world.gpu_resource: node["status"]["allocatable"][world.gpu_resource]})


Outage = Callable[[World, Obj], contextlib.AbstractContextManager[None]]
OUTAGES: dict[str, Outage] = {
    "not-ready": outages.not_ready,
    "cordoned": outages.cordoned,
    "deselected": outages.deselected,
    "without-gpus": without_gpus,
    "unregistered": outages.unregistered,
}


@requirement("GANG-39", cases=OUTAGES)
def test_node_is_used_again_when_it_returns(world: World, gangs: Gangs, case: Outage) -> None:
    """One of its three GPUs is held throughout, unless somebody deletes the holder."""
    [node] = gangs.add_room([3])
    holder = gangs.singles(1, name="holder")
    gangs.running(holder)
    with case(world, node):
        world.settle()
        gangs.keep_waiting(gangs.singles(1, name="meanwhile"))
    world.settle()
    gangs.eventually(gangs.submit(size=2).has_bound(2))
    # A limit on the cluster's total would hide a wrong account of the node. No pod can use this one, or be moved to it.
    gangs.add_room([1], taints=[outages.TAINT])
    one_more = gangs.singles(1, name="one-more")
    with world.never(one_more.has_bound(1) & ~is_gone(holder.members[0])):
        world.settle()
    one_more.delete()
    gangs.control_with_a_new_pod()
