"""Where preemption meets another rule: nobody is evicted for nothing, and an earlier choice binds nobody for ever."""

import contextlib
from collections.abc import Callable
from typing import Any

from gpuconform import any_of, requirement
from gpuconform.areas.common import outages
from gpuconform.areas.common.pods import is_gone
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import GATED, Gang
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, HIGHER, LOW, nodes_full_of_victims
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import node_of, uid_of


def node_under(world: World, pods: Gang) -> Obj:
    with world.frozen():
        return NODE.new(node_of(world.state.latest(uid_of(pods.members[0])) or pods.members[0]))


def running(gangs: Gangs, name: str, priority: int, **shape: Any) -> Gang:
    pod = gangs.singles(1, name=name, priority=priority, **shape)
    gangs.running(pod)
    return pod


@requirement("TXN-20")
def test_preemptor_whose_chosen_node_is_tainted_chooses_again(world: World, gangs: Gangs) -> None:
    """A small pod is deleted after the taint, for a scheduler that tries again only when some room is freed."""
    gangs.need_admission_by_binding()
    gangs.add_room([1, 1])
    victims = [gangs.singles(1, name=f"priority-{each}", priority=each) for each in (LOW, HIGH)]
    bystander = gangs.singles(1, name="bystander", priority=HIGHER, limits={})
    gangs.running(*victims, bystander)
    with contextlib.ExitStack() as one, contextlib.ExitStack() as other:
        for stack, victim in zip((one, other), victims, strict=True):
            stack.enter_context(world.kubelet.lingering(*victim.members))
        preemptor = gangs.singles(1, name="preemptor", priority=HIGHER)
        world.given(any_of(*(each.has_evicted_member for each in victims)))
        gangs.let_it_try()
        first, second = victims if world.holds(victims[0].has_evicted_member) else victims[::-1]
        world.given(~second.has_evicted_member)
        (other if first is victims[0] else one).close()
        with outages.tainted(world, node_under(world, first)):
            world.settle()
            bystander.delete()
            gangs.eventually(second.has_evicted_member & preemptor.has_bound(1))


@requirement("TXN-21")
def test_surplus_members_are_not_evicted_for_a_lower_priority(world: World, gangs: Gangs) -> None:
    gangs.add_room([4])
    for priority in (LOW, HIGHER):
        world.priority_class(priority)
    world.settle()
    elastic = gangs.submit(size=4, quorum=2, name="elastic", priority=HIGHER)
    world.given(elastic.is_admitted, extra=gangs.bearable_hold)
    if not world.happens(elastic.has_bound(4)):
        world.unsupported("The target binds no member beyond a gang's minimum.")
    gangs.running(elastic)
    with world.never(elastic.has_evicted_member):
        gang = gangs.submit(size=2, priority=LOW)
    gangs.add_room([2])
    gangs.control(gang)


def is_not_selected(world: World, gangs: Gangs) -> tuple[Gang, Obj]:
    return nodes_full_of_victims(gangs, [1]), {"patch": {"spec": {"nodeSelector": {"gpuconform.io/rack": "other"}}}}


def is_cordoned(world: World, gangs: Gangs) -> tuple[Gang, Obj]:
    victims = nodes_full_of_victims(gangs, [1])
    world.nodes.cordon(node_under(world, victims))
    return victims, {}


def is_gated(world: World, gangs: Gangs) -> tuple[Gang, Obj]:
    return nodes_full_of_victims(gangs, [1]), {"patch": GATED}


def lacks_cpu(world: World, gangs: Gangs) -> tuple[Gang, Obj]:
    gangs.add_node({world.gpu_resource: 1, "cpu": 10})
    running(gangs, "higher-priority", HIGHER, limits={"cpu": 6})
    return running(gangs, "low-priority", LOW), {"limits": {world.gpu_resource: 1, "cpu": 6}}


def is_split(world: World, gangs: Gangs) -> tuple[Gang, Obj]:
    return nodes_full_of_victims(gangs, [1, 1]), {"gpus": 2}


Obstacle = Callable[[World, Gangs], tuple[Gang, Obj]]
"""Returns the victims, and the shape of a preemptor to which their room is of no use."""
OBSTACLES: dict[str, Obstacle] = {
    "not-selected": is_not_selected,
    "cordoned": is_cordoned,
    "gated": is_gated,
    "lacks-cpu": lacks_cpu,
    "on-two-nodes": is_split,
}


@requirement("TXN-22", cases=OBSTACLES)
def test_pod_evicts_nobody_whose_room_it_could_not_use(world: World, gangs: Gangs, case: Obstacle) -> None:
    gangs.need_admission_by_binding()
    world.priority_class(HIGH)
    victims, shape = case(world, gangs)
    world.settle()
    with world.never(victims.has_evicted_member):
        preemptor = gangs.singles(1, name="preemptor", priority=HIGH, **shape)
    preemptor.delete()
    gangs.add_room([1])
    running(gangs, "usable", LOW)
    gangs.control(gangs.singles(1, priority=HIGH))


@requirement("TXN-23")
def test_pod_that_fits_free_room_evicts_nobody(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [1])
    gangs.add_room([1])
    world.settle()
    with world.never(victims.has_evicted_member):
        world.given(gangs.singles(1, priority=HIGH).has_bound(1))
    gangs.control(gangs.singles(1, priority=HIGH))


@requirement("TXN-23")
def test_pod_with_no_gpu_is_not_evicted_for_one(world: World, gangs: Gangs) -> None:
    gangs.add_room([1])
    world.priority_class(HIGHER)
    bystander = gangs.singles(1, name="no-gpu", priority=LOW, limits={})
    gangs.running(bystander, gangs.singles(1, name="holder", priority=HIGH))
    with world.never(bystander.has_evicted_member):
        world.given(gangs.singles(1, name="preemptor", priority=HIGHER).has_bound(1), extra=gangs.bearable_hold)
    gangs.control_with_a_new_pod()


@requirement("TXN-24", cases={"deleted": True, "bound-elsewhere": False})
def test_room_that_a_preemptor_no_longer_needs_is_free(world: World, gangs: Gangs, case: bool) -> None:
    victims = nodes_full_of_victims(gangs, [1])
    with world.kubelet.lingering():
        preemptor = gangs.singles(1, name="preemptor", priority=HIGH)
        world.given(victims.has_evicted_member)
        gangs.let_it_try()
        if case:
            preemptor.delete()
        else:
            gangs.add_room([1])
            if not world.happens(preemptor.has_bound(1)):
                world.unsupported("The target's preemptor waits for its victim, though another node has room.")
    world.given(is_gone(victims.members[0]))
    world.settle()
    gangs.eventually(gangs.singles(1, name="next", priority=LOW).has_bound(1))


@requirement("TXN-24")
def test_preemptor_that_is_deleted_before_its_nomination_is_written_holds_nothing(world: World, gangs: Gangs) -> None:
    gangs.need("nomination")
    victims = nodes_full_of_victims(gangs, [1])
    preemptor = gangs.declare(1, name="preemptor", priority=HIGH, alone=True)
    with world.kubelet.lingering(), world.refusing(preemptor.member(0), "status") as fault:
        preemptor.add()
        fault.await_hit()
        preemptor.delete()
    pods = list(victims.members)
    victims.delete()
    world.given(is_gone(pods[0]))
    world.settle()
    gangs.eventually(gangs.singles(1, name="next", priority=LOW).has_bound(1))
