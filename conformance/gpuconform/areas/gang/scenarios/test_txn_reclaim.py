"""Reclaim between two queues of equal weight."""

from collections.abc import Sequence

from gpuconform import any_of, is_evicted, requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.engine.world import World

NETWORK_CARD = "gpuconform.io/network-card"
ENDLESS = 8
"""So many evictions from one queue, on three GPUs, are taken to be a loop. Two are all that sharing them can need."""


def another_queue_takes_everything(gangs: Gangs, gpus: Sequence[int]) -> Gang:
    gangs.add_room(gpus)
    borrowers = gangs.singles(sum(gpus), name="other-queue", queue=gangs.add_queue("other"))
    gangs.running(borrowers)
    return borrowers


@requirement("TXN-12")
def test_gang_within_its_share_reclaims_room(gangs: Gangs) -> None:
    another_queue_takes_everything(gangs, [3, 3])
    gangs.eventually(gangs.submit(size=2).has_bound(2))


@requirement("TXN-13")
def test_gang_larger_than_the_cluster_reclaims_nothing(world: World, gangs: Gangs) -> None:
    borrowers = another_queue_takes_everything(gangs, [3, 3])
    with world.never(borrowers.has_evicted_member):
        gang = gangs.submit(size=7)
    gang.delete()
    gangs.control(gangs.submit(size=2))


@requirement("TXN-13")
def test_gang_within_its_share_that_fits_no_nodes_reclaims_nothing(world: World, gangs: Gangs) -> None:
    gangs.need("node-fit")
    rack = {"gpuconform.io/rack": "chosen"}
    gangs.add_room([1], labels=rack)
    gangs.add_room([5])
    borrowers = gangs.singles(6, name="other-queue", queue=gangs.add_queue("other"))
    gangs.running(borrowers)
    with world.never(borrowers.has_evicted_member):
        gang = gangs.submit(size=2, patch={"spec": {"nodeSelector": rack}})
    gang.delete()
    gangs.control(gangs.submit(size=2))


@requirement("TXN-26")
def test_pod_reclaims_only_on_the_node_that_it_takes(world: World, gangs: Gangs) -> None:
    """Nodes that are too small come first, whichever way a scheduler goes through them."""
    gangs.need("node-fit")
    borrowers = another_queue_takes_everything(gangs, [1, 2, 1])
    with world.never(borrowers.has_evicted(3)):
        world.given(gangs.singles(1, gpus=2).has_bound(1), extra=gangs.bearable_hold)
    gangs.control_with_a_new_pod()


@requirement("TXN-26")
def test_pod_reclaims_only_what_is_not_idle(world: World, gangs: Gangs) -> None:
    """Its queue also has a pod that fits nowhere, so the shares alone would allow a second eviction."""
    gangs.need("node-fit")
    world.need_no_strict_queue()
    gangs.add_room([6])
    borrowers = gangs.singles(5, name="other-queue", queue=gangs.add_queue("other"))
    gangs.running(borrowers)
    gangs.singles(1, name="choosy", patch={"spec": {"nodeSelector": {"gpuconform.io/rack": "other"}}})
    with world.never(borrowers.has_evicted(2)):
        world.given(gangs.singles(1, gpus=2).has_bound(1), extra=gangs.bearable_hold)
    gangs.control_with_a_new_pod()


@requirement("TXN-31")
def test_request_of_zero_does_not_keep_a_pod_from_reclaiming(world: World, gangs: Gangs) -> None:
    """Its queue holds every network card. That may be held against any pod, so a plain one goes first."""
    gangs.add_node({world.gpu_resource: 6, NETWORK_CARD: 2})
    borrowers = gangs.singles(6, name="other-queue", queue=gangs.add_queue("other"))
    gangs.running(borrowers)
    if not world.happens(gangs.singles(1, name="networked", limits={NETWORK_CARD: 2}).has_bound(1)):
        world.unsupported("The target admits no pod that asks for another device than a GPU.")
    if not world.happens(gangs.singles(1, name="plain").has_bound(1)):
        world.unsupported("The target lets no queue reclaim that is above its share of any resource.")
    gangs.eventually(gangs.singles(1, name="explicit", limits={world.gpu_resource: 1, NETWORK_CARD: 0}).has_bound(1))


@requirement("TXN-17", outlasts=lambda target: target.timing.deadline)
def test_equal_queues_stop_evicting_each_other(world: World, gangs: Gangs) -> None:
    """They have stopped when a whole deadline has passed without one."""
    first = another_queue_takes_everything(gangs, [3])
    second = gangs.singles(3, name="this-queue")
    with world.never(first.has_evicted(ENDLESS) | second.has_evicted(ENDLESS)):
        world.given(first.has_evicted_member)
        while world.happens(any_of(*map(is_evicted, first.members + second.members))):
            first.replace_evicted()
            second.replace_evicted()
        world.given(second.has_bound(1))
    gangs.add_room([3])
    world.control(first.has_bound(3) | second.has_bound(3))
