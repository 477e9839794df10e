"""Preemption within a queue: pods are evicted only for a gang that then starts, and only those that have to be."""

from collections.abc import Sequence

from gpuconform import requirement
from gpuconform.areas.common.pods import is_evicted
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.engine.world import World

# Below 100, from where some schedulers treat a pod as not preemptible.
LOW, HIGH, HIGHER = 10, 50, 90


def nodes_full_of_victims(gangs: Gangs, gpus: Sequence[int]) -> Gang:
    gangs.add_room(gpus)
    gangs.world.priority_class(HIGH)  # before the settle, so that the implementation knows it when the gang comes
    victims = gangs.singles(sum(gpus), name="low-priority", priority=LOW)
    gangs.running(victims)
    return victims


@requirement("TXN-03")
def test_gang_evicts_pods_of_lower_priority_and_is_admitted(gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [2, 2])
    gang = gangs.submit(size=3, priority=HIGH)
    gangs.eventually(victims.has_evicted(3) & gang.has_bound(3))


@requirement("TXN-03")
def test_gang_that_needs_a_free_node_and_evictions_is_admitted(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [2])
    gangs.add_room([1])
    world.settle()
    gang = gangs.submit(size=3, priority=HIGH)
    gangs.eventually(victims.has_evicted(2) & gang.has_bound(3))


@requirement("TXN-04")
def test_gang_larger_than_the_cluster_evicts_nobody(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [2, 1])
    with world.never(victims.has_evicted_member):
        gang = gangs.submit(size=4, priority=HIGH)
    gang.delete()
    gangs.control(gangs.submit(size=3, priority=HIGH))


@requirement("TXN-04")
def test_gang_that_lacks_the_room_of_a_higher_pod_evicts_nobody(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [3])
    gangs.add_room([1])
    higher = gangs.singles(1, name="higher-priority", priority=HIGHER)
    gangs.running(higher)
    with world.never(victims.has_evicted_member | higher.has_evicted_member):
        gang = gangs.submit(size=4, priority=HIGH)
    gang.delete()
    gangs.control(gangs.submit(size=3, priority=HIGH))


@requirement("TXN-05")
def test_gang_with_a_member_missing_evicts_nobody(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [3])
    with world.never(victims.has_evicted_member):
        gang = gangs.submit(size=2, quorum=3, priority=HIGH)
    gang.add()
    gangs.control(gang)


@requirement("TXN-06", cases={"equal": HIGH, "higher": HIGHER})
def test_pod_of_no_lower_priority_is_never_a_victim(world: World, gangs: Gangs, case: int) -> None:
    """Victims of lower priority make room for only one of the two members. No GPU is free to move a pod to."""
    gangs.add_room([3])
    world.priority_class(HIGH)
    protected = gangs.singles(2, name="protected", priority=case)
    gangs.running(protected, gangs.singles(1, name="low-priority", priority=LOW))
    with world.never(protected.has_evicted_member):
        gang = gangs.submit(size=2, priority=HIGH)
    protected.delete_member(protected.members[0])
    gangs.control(gang)


@requirement("TXN-07")
def test_gang_whose_policy_is_never_evicts_nobody(world: World, gangs: Gangs) -> None:
    world.priority_class(HIGH, preempts=False)
    victims = nodes_full_of_victims(gangs, [2])
    with world.never(victims.has_evicted_member):
        gang = gangs.submit(size=2, priority=HIGH, preempts=False)
    gang.delete()
    gangs.control(gangs.submit(size=2, priority=HIGH))  # under the other policy, it does evict


@requirement("TXN-09")
def test_no_more_are_evicted_than_needed_however_long_they_take_to_go(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [3, 2])
    with world.never(victims.has_evicted(3)):
        with world.kubelet.lingering():
            gang = gangs.submit(size=2, priority=HIGH)
            world.given(victims.has_evicted_member)
            gangs.let_it_try()
        world.given(gang.is_admitted, extra=gangs.bearable_hold)
    gangs.control_with_a_new_pod()


@requirement("TXN-10")
def test_freed_room_goes_to_the_gang_that_it_was_freed_for(world: World, gangs: Gangs) -> None:
    """The victims go one after the other, so for a while there is room for the waiting pod and not for the gang."""
    victims = nodes_full_of_victims(gangs, [2])
    waiting = gangs.singles(1, name="waiting", priority=LOW)
    world.settle()
    with world.never(waiting.has_admitted_member):
        with world.kubelet.lingering(victims.members[0]):
            gang = gangs.submit(size=2, priority=HIGH)
            world.given(victims.has_evicted_member)
            gangs.let_it_try()
        gangs.eventually(gang.has_bound(2))
    gangs.add_room([1])
    gangs.control(waiting)


@requirement("TXN-11", cases={"no-surplus": 4, "one-surplus": 3})
def test_victim_gang_keeps_its_quorum_or_goes_whole(world: World, gangs: Gangs, case: int) -> None:
    """Sparing the gang is allowed. A scheduler that does is then offered single pods too, and has to evict somebody."""
    gangs.add_room([2, 2])
    world.priority_class(HIGH)
    world.settle()
    victim = gangs.submit(size=4, quorum=case if gangs.claims("min-member") else 4, name="victim", priority=LOW)
    gangs.running(victim)
    gang = gangs.submit(size=2, priority=HIGH)
    gangs.let_it_try()
    if not world.holds(victim.has_evicted_member):
        gang.delete()
        singles = nodes_full_of_victims(gangs, [2])
        gang = gangs.submit(size=2, priority=HIGH)
        world.given(victim.has_evicted_member | singles.has_evicted_member, extra=gangs.bearable_hold)
    world.happens(gang.has_bound(2))
    world.at_rest(victim.is_admitted | ~victim.has_bound(1), extra=gangs.rollback_grace)


@requirement("TXN-11")
def test_pod_that_needs_two_victims_takes_no_more_than_their_gang_can_spare(world: World, gangs: Gangs) -> None:
    """Each of the two could be spared alone."""
    gangs.need("min-member")
    gangs.add_room([4])
    world.priority_class(HIGH)
    world.settle()
    victim = gangs.submit(size=4, quorum=3, name="victim", priority=LOW)
    world.given(victim.is_admitted, extra=gangs.bearable_hold)
    if not world.happens(victim.has_bound(4)):
        world.unsupported("The target binds no member beyond a gang's minimum.")
    gangs.running(victim)
    pod = gangs.singles(1, name="preemptor", gpus=2, priority=HIGH)
    gangs.let_it_try()
    if not world.happens(victim.has_evicted_member, deadline=world.patience):
        world.unsupported("The target spares a gang that it would have to take below its minimum.")
    world.happens(pod.has_bound(1))
    world.at_rest(victim.is_admitted | ~victim.has_bound(1), extra=gangs.rollback_grace)


@requirement("TXN-14")
def test_preemptor_names_a_node_while_its_victims_terminate(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [2])
    with world.kubelet.lingering():
        gang = gangs.submit(size=2, priority=HIGH)
        world.given(victims.has_evicted_member)
        world.eventually(gang.has_nominated_member)


@requirement("TXN-18")
def test_room_of_a_victim_that_cannot_be_deleted_is_not_used(world: World, gangs: Gangs) -> None:
    victims = nodes_full_of_victims(gangs, [2])
    stubborn = victims.members[0]
    with world.refusing(stubborn, "delete") as fault:
        gang = gangs.submit(size=2, priority=HIGH)
        with world.never(gang.has_bound(2)):
            fault.await_hit()
            world.settle()
    gangs.eventually(is_evicted(stubborn) & gang.has_bound(2))
