"""What is true of one pod is not true of another that looks like it, nor of the same pod after a change."""

from collections.abc import Callable

from gpuconform import requirement
from gpuconform.areas.common import outages
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.scenarios.test_pod_places import Outage, without_gpus
from gpuconform.areas.gang.scenarios.test_txn_reclaim import NETWORK_CARD
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj

RACK = {"gpuconform.io/rack": "chosen"}


def selects_a_rack(world: World) -> Obj:
    return {"spec": {"nodeSelector": RACK}}


def is_larger(world: World) -> Obj:
    return {"spec": {"containers": [world.container("main", {world.gpu_resource: 3})]}}


ODD_ONES: dict[str, Callable[[World], Obj]] = {"selects-a-rack": selects_a_rack, "is-larger": is_larger}


@requirement("GANG-44", cases=ODD_ONES)
def test_gang_with_one_member_that_fits_nowhere_binds_nobody(
    world: World, gangs: Gangs, case: Callable[[World], Obj]
) -> None:
    """That member is neither the first nor the last, and the nodes have enough GPUs together."""
    gangs.need_unlike_members()
    gangs.add_room([2, 2, 2])
    world.settle()
    gang = gangs.declare(3)
    with world.never(gang.has_admitted_member):
        for patch in (None, case(world), None):
            gang.add(patch=patch)
    gangs.add_room([5], labels=RACK)
    gangs.control(gang)


@requirement("GANG-44")
def test_member_that_asks_for_nothing_waits_with_its_gang(world: World, gangs: Gangs) -> None:
    gangs.need_unlike_members()
    gangs.add_room([1])
    world.settle()
    gang = gangs.declare(3)
    launcher = {key: value for key, value in world.container("main").items() if key != "resources"}
    with world.never(gang.has_admitted_member):
        gang.add(2)
        with world.if_allowed("a pod that asks for nothing"):
            gang.add(patch={"spec": {"containers": [launcher]}})
    gangs.add_room([1])
    gangs.control(gang)


@requirement("GANG-45")
def test_pod_that_fits_nowhere_does_not_hold_up_one_of_its_size(world: World, gangs: Gangs) -> None:
    gangs.need_admission_by_binding()
    world.need_no_strict_queue()
    gangs.add_room([1])
    world.settle()
    gangs.singles(1, name="choosy", patch=selects_a_rack(world))
    gangs.let_it_try()
    world.eventually(gangs.singles(1).has_bound(1))


OPENINGS: dict[str, Outage] = {
    "uncordoned": outages.cordoned,
    "untainted": outages.tainted,
    "labelled": outages.deselected,
    "gpus-appear": without_gpus,
}


@requirement("GANG-46", cases=OPENINGS)
def test_change_of_a_node_wakes_a_waiting_pod(world: World, gangs: Gangs, case: Outage) -> None:
    [node] = gangs.add_room([1])
    with case(world, node):
        world.settle()
        pod = gangs.singles(1)
        gangs.let_it_try()
        world.given(~pod.has_bound(1))
    gangs.objects.queues.update()
    world.eventually(pod.has_bound(1))


BARS: dict[str, tuple[Outage, str]] = {
    "cordon": (outages.cordoned, "node.kubernetes.io/unschedulable"),
    "taint": (outages.tainted, outages.TAINT["key"]),
}


@requirement("GANG-47", cases=BARS)
def test_toleration_that_is_added_wakes_a_waiting_pod(world: World, gangs: Gangs, case: tuple[Outage, str]) -> None:
    """A pod that has it from the start shows that it opens the node at all."""
    gangs.need_admission_by_binding()
    barred, key = case
    toleration = {"key": key, "operator": "Exists", "effect": "NoSchedule"}
    [node] = gangs.add_room([2])
    with barred(world, node):
        world.settle()
        tolerant = gangs.singles(
            1, name="tolerant", patch={"spec": {"tolerations": [world.nodes.toleration, toleration]}}
        )
        if not world.happens(tolerant.has_bound(1)):
            world.unsupported(f"The target binds no pod to such a node, even if it tolerates {key}.")
        pod = gangs.singles(1)
        gangs.let_it_try()
        world.given(~pod.has_bound(1))
        with world.if_allowed("to add a toleration to a pod"):
            world.stage.patch(
                pod.members[0], {"spec": {"tolerations": [*pod.members[0]["spec"]["tolerations"], toleration]}}
            )
        world.eventually(pod.has_bound(1))


@requirement("GANG-48", cases={"used-up": 1, "not-listed": 0})
def test_request_of_zero_needs_no_room(world: World, gangs: Gangs, case: int) -> None:
    gangs.need_admission_by_binding()
    node = gangs.add_node({NETWORK_CARD: case} if case else {})
    if case:
        world.plant(world.pod("holder", {NETWORK_CARD: case}), node)
    world.settle()
    world.eventually(gangs.singles(1, limits={world.gpu_resource: 1, NETWORK_CARD: 0}).has_bound(1))
