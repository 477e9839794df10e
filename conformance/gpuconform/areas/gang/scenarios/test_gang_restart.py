"""A restart of the scheduler does not change what becomes of a running gang."""

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs, rollback_grace_of
from gpuconform.engine.world import World


@requirement("GANG-26", needs=["restart"], outlasts=rollback_grace_of)
def test_running_gang_whose_replacement_waits_survives_a_restart(world: World, gangs: Gangs) -> None:
    """Removing a gang that has fallen below its quorum is allowed, so the scheduler first gets the time to do that."""
    world.need_wait(gangs.rollback_grace, "the grace before a rollback")
    nodes = gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.running(gang)
    for node in nodes:
        world.nodes.cordon(node)
    world.settle()
    world.kubelet.finish(gang.members[0], "Failed")
    gang.add()
    world.settle()
    if world.happens(gang.has_evicted_member, deadline=gangs.rollback_grace + world.timing.deadline):
        world.unsupported("The target removes a running gang that has lost a member, with no restart too.")
    world.given(gang.has_bound(2) & ~gang.has_bound(3))

    with world.never(gang.has_evicted_member):
        world.restart("scheduler")
        world.settle()
        world.sleep(gangs.rollback_grace)
        world.settle()
    gangs.add_room([3])
    gangs.control(gang)
