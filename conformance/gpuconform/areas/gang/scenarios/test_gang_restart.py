"""A scheduler that starts finds the cluster as it is, and does not change what becomes of a running gang."""

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs, rollback_grace_of
from gpuconform.areas.gang.gang import Gang
from gpuconform.config.target import Target
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_fixtures.objects import name_of


@requirement("GANG-27", needs=["restart"])
def test_scheduler_starts_on_a_cluster_that_has_nodes_and_pods(world: World, gangs: Gangs) -> None:
    """No node changes after the start, but that of the probes. One gang needs room that is taken, and one does not."""
    gangs.add_room([2, 2])
    world.settle()
    gangs.running(gangs.singles(1, name="holder"))
    gated = gangs.submit(size=4) if gangs.dialect.gate else None  # only a webhook that runs can put the gate on a pod
    with world.stopped("scheduler"):
        too_large = gated or gangs.submit(size=4)
    with world.never(too_large.has_admitted_member):
        world.settle()
    too_large.delete()
    gangs.eventually(gangs.submit(size=3).is_admitted, extra=world.timing.startup)


@requirement("GANG-41", needs=["restart"])
def test_waiting_gang_waits_through_a_restart_and_is_then_admitted(world: World, gangs: Gangs) -> None:
    gangs.add_room([2])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.let_it_try()
    with world.never(gang.has_admitted_member):
        world.restart("scheduler")
        world.settle()
    gangs.add_room([1])
    gangs.eventually(gang.is_admitted, extra=world.timing.startup * world.probes_may_block)


@requirement("GANG-41", needs=["restart"], outlasts=rollback_grace_of)
def test_running_gang_keeps_its_members_and_its_room_through_a_restart(world: World, gangs: Gangs) -> None:
    world.need_wait(gangs.rollback_grace, "the grace before a rollback")
    gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.running(gang)
    rival = gangs.singles(1, name="rival")
    with world.never(gang.has_evicted_member | rival.has_bound(1)):
        world.restart("scheduler")
        world.settle()
        world.outlast(gangs.rollback_grace, "the grace before a rollback")
        world.settle()
    gangs.add_room([1])
    gangs.control(rival)


@requirement("TXN-25", needs=["restart"])
def test_gang_that_a_crash_left_half_bound_ends_whole_or_removed(world: World, gangs: Gangs) -> None:
    """The kit sends the first two Bindings itself, so the crash comes at the same point for every scheduler."""
    gangs.need_admission_by_binding()
    gang = gangs.submit(size=4)
    gangs.let_it_try()
    with world.stopped("scheduler"):
        for node, pod in zip(gangs.add_room([2, 2]), gang.members, strict=False):
            world.stage.bind(pod, name_of(node))
    gangs.eventually(gang.has_bound(4) | gang.is_removed, extra=world.timing.startup + gangs.rollback_grace)


def left_alone_for(world: World) -> float:
    """Long enough for a grace, a restart, and the settles before and after that."""
    return rollback_grace_of(world.target) + world.timing.first_contact + 6 * world.timing.quiet


def waited_out(target: Target) -> float:
    return 2 * rollback_grace_of(target) + target.timing.first_contact


def gang_whose_replacement_waits(world: World, gangs: Gangs) -> tuple[Gang, Condition]:
    """Also returns the condition that it has been so for less than the time for which it is watched."""
    nodes = gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.running(gang)
    for node in nodes:
        world.nodes.cordon(node)
    world.settle()
    is_recent = world.within(left_alone_for(world), "the time for which the first gang was left alone")
    world.kubelet.finish(gang.members[0], "Failed")
    gang.add()
    world.settle()
    return gang, is_recent


@requirement("GANG-26", needs=["restart"], outlasts=waited_out)
def test_running_gang_whose_replacement_waits_survives_a_restart(world: World, gangs: Gangs) -> None:
    """Removing a gang that has fallen below its quorum is allowed, so a first one shows whether the scheduler does."""
    world.need_wait(gangs.rollback_grace, "the grace before a rollback")
    first, _ = gang_whose_replacement_waits(world, gangs)
    if world.happens(first.has_evicted_member, deadline=left_alone_for(world)):
        world.unsupported("The target removes a running gang that has lost a member, with no restart too.")
    first.delete()

    gang, is_recent = gang_whose_replacement_waits(world, gangs)
    world.given(gang.has_bound(2) & ~gang.has_bound(3))
    with world.never(gang.has_evicted_member & is_recent):
        world.restart("scheduler")
        world.settle()
        world.outlast(gangs.rollback_grace, "the grace before a rollback")
        world.settle()
    gangs.add_room([3])
    gangs.control(gang)
