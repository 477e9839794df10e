"""A placement that fails leaves nothing behind, and one that is cut short is finished or undone."""

import contextlib

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs, rollback_grace_of
from gpuconform.engine.world import World


@requirement("TXN-01")
def test_gang_that_cannot_fit_evicts_no_equal(world: World, gangs: Gangs) -> None:
    """There is one node, so a scheduler that consolidates has nowhere to move a bystander to."""
    gangs.add_room([4])
    bystanders = gangs.singles(2, name="bystanders", priority=50)
    gangs.running(bystanders)
    with world.never(bystanders.has_evicted_member):
        gang = gangs.submit(size=3, priority=50)
    gangs.add_room([1])
    gangs.control(gang)


@requirement("TXN-02")
def test_oversized_gangs_leave_no_room_held(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 2])
    world.settle()
    for size, gpus in (5, 1), (3, 2), (6, 1):
        oversized = gangs.submit(size=size, gpus=gpus)
        world.settle()
        oversized.delete()
    gangs.eventually(gangs.submit(size=4).is_admitted)


@requirement("TXN-08")
def test_gang_waits_whole_for_the_room_of_a_terminating_pod(world: World, gangs: Gangs) -> None:
    gangs.add_room([1])
    holder = gangs.singles(1, name="holder")
    gangs.running(holder)
    gangs.add_room([2])
    with world.kubelet.lingering():
        holder.delete()
        world.settle()
        gang = gangs.submit(size=3)
        with world.never(gang.has_admitted_member):
            world.settle()
    gangs.control(gang)


@requirement("TXN-15")
def test_gang_with_a_binding_refused_for_a_while_ends_whole_or_removed(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 2])
    gang = gangs.declare(4)
    world.settle()
    with world.refusing(gang.member(2), "bind") as fault:
        gang.add(4)
        fault.await_hit()
        gangs.let_it_try()
    gangs.eventually(gang.has_bound(4) | gang.is_removed, extra=gangs.rollback_grace)


@requirement("TXN-16", outlasts=rollback_grace_of)
def test_gang_with_a_member_that_can_never_bind_is_rolled_back(world: World, gangs: Gangs) -> None:
    """Which member is bound first is policy. If the refused one is, and nobody else then, another is refused."""
    world.need_wait(gangs.rollback_grace, "the grace before a rollback")
    gangs.add_room([2, 2])
    for refused in (2, 1):
        gang = gangs.declare(4)
        world.settle()
        with world.refusing(gang.member(refused), "bind") as fault:
            gang.add(4)
            fault.await_hit()
            if is_half_bound := world.happens(gang.has_bound(1) | gang.has_evicted_member):
                world.at_rest(~gang.has_bound(1), extra=gangs.rollback_grace)
            gang.delete()
        if is_half_bound:
            gangs.control(gangs.submit(size=4))
            return
    world.unsupported("The target binds no member of a gang while one is refused, so it has nothing to roll back.")


@requirement("TXN-19", cases={"pod": 1, "gang": 2})
def test_work_that_is_refused_for_good_does_not_keep_its_room(world: World, gangs: Gangs, case: int) -> None:
    """The refused work comes first by age and by name, or a tie could let the other pass it by chance."""
    gangs.need_admission_by_binding()
    world.need_no_strict_queue()
    gangs.add_room([case])
    refused = gangs.declare(case, name="refused", alone=case == 1, short_timeout=True)
    world.settle()
    with contextlib.ExitStack() as refusals:
        faults = [refusals.enter_context(world.refusing(refused.member(index), "bind")) for index in range(case)]
        refused.add(case)
        faults[0].await_hit()
        world.next_second()
        gangs.eventually(gangs.singles(1, name="successor", gpus=case).has_bound(1))
