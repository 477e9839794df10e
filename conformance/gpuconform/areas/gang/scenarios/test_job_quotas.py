"""A queue can always get its guarantee, and never passes its limit."""

from collections.abc import Sequence

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.areas.gang.quotas import total_exceeds
from gpuconform.areas.gang.scenarios.test_job_volumes import on
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, LOW
from gpuconform.engine.world import World

EIGHT = (4, 4)


def queue_at_its_limit(gangs: Gangs, limit: int, waiting: int) -> tuple[Gang, Gang]:
    """Returns the pods that run, and those that have been seen to wait."""
    gangs.add_room(EIGHT)
    gangs.set_quota("a", limit, limit)
    gangs.world.settle()
    first = gangs.singles(limit, name="running", queue="a")
    gangs.running(first)
    later = gangs.singles(waiting, name="waiting", queue="a")
    gangs.let_it_try()
    gangs.world.given(~later.has_admitted_member)
    return first, later


@requirement("QUOTA-01")
def test_burst_stops_at_the_limit(world: World, gangs: Gangs) -> None:
    """They all meet the node at once, however slowly they were created."""
    (node,) = gangs.add_room([8], patch={"spec": {"unschedulable": True}})
    gangs.set_quota("a", 4, 4)
    world.settle()
    pods = gangs.singles(8, queue="a", wait=False)
    with world.never(pods.has_admitted(5)):
        world.nodes.cordon(node, False)
        world.given(pods.has_admitted(4))
    gangs.control(gangs.singles(1, name="elsewhere"))


@requirement("QUOTA-01")
def test_lowered_limit_holds_for_the_next_pod(world: World, gangs: Gangs) -> None:
    """Whether the pods beyond the new limit are evicted is left open, so only the limit itself is judged."""
    gangs.add_room(EIGHT)
    gangs.set_quota("a", 4, 4)
    world.settle()
    first = gangs.singles(4, name="running", queue="a")
    gangs.running(first)
    gangs.set_quota("a", 2, 2)
    world.settle()
    first.delete_member(first.members[0])
    later = gangs.singles(1, name="later", queue="a")
    with world.never(later.has_admitted(1) & first.has_admitted(2)):
        world.settle()
    first.delete()
    gangs.control(later if not world.holds(later.has_admitted_member) else gangs.singles(1, queue="a"))


@requirement("QUOTA-02")
def test_gang_that_would_pass_the_limit_binds_nobody(world: World, gangs: Gangs) -> None:
    gangs.add_room(EIGHT)
    gangs.set_quota("a", 4, 4)
    world.settle()
    singles = gangs.singles(2, queue="a")
    gangs.running(singles)
    gang = gangs.submit(size=3, queue="a")
    with world.never(gang.has_admitted_member):
        world.settle()
    singles.delete_member(singles.members[0])
    gangs.control(gang)


@requirement("QUOTA-03")
def test_pods_that_end_give_their_quota_back(world: World, gangs: Gangs) -> None:
    first, later = queue_at_its_limit(gangs, 3, 3)
    succeeds, fails, is_deleted = first.members
    world.kubelet.finish(succeeds, "Succeeded")
    world.kubelet.finish(fails, "Failed")
    first.delete_member(is_deleted)
    gangs.eventually(later.is_admitted)


@requirement("QUOTA-04")
def test_raised_limit_admits_the_pods_that_wait(gangs: Gangs) -> None:
    _, later = queue_at_its_limit(gangs, 2, 2)
    gangs.set_quota("a", 4, 4)
    gangs.eventually(later.is_admitted)


@requirement("QUOTA-05", needs=["restart"])
def test_use_is_counted_again_after_a_restart(world: World, gangs: Gangs) -> None:
    gangs.need("queue-limit")
    first, later = queue_at_its_limit(gangs, 4, 3)
    with world.never(later.has_admitted(2)):
        with world.stopped("scheduler"):
            first.delete_member(first.members[0])
        world.eventually(later.has_admitted(1), extra=world.timing.startup)
    gangs.control(gangs.singles(1, name="elsewhere"))


@requirement("QUOTA-06")
def test_queue_borrows_up_to_its_limit(world: World, gangs: Gangs) -> None:
    gangs.add_room(EIGHT)
    gangs.set_quota("a", 2, 6)
    gangs.set_quota("b", 6)
    world.settle()
    gangs.eventually(gangs.singles(8, queue="a").has_admitted(6))


def one_queue_has_borrowed_everything(gangs: Gangs) -> Gang:
    gangs.add_room(EIGHT)
    gangs.set_quota("a", 2)
    gangs.set_quota("b", 6)
    gangs.world.priority_class(HIGH)
    gangs.world.settle()
    borrowers = gangs.singles(8, name="borrowers", queue="a", priority=LOW)
    gangs.running(borrowers)
    return borrowers


@requirement("QUOTA-07")
def test_gang_reclaims_its_guarantee(gangs: Gangs) -> None:
    one_queue_has_borrowed_everything(gangs)
    gangs.eventually(gangs.submit(size=6, queue="b", priority=LOW).is_admitted)


@requirement("QUOTA-08")
def test_higher_priority_takes_nothing_of_a_guarantee(world: World, gangs: Gangs) -> None:
    borrowers = one_queue_has_borrowed_everything(gangs)
    with world.never(borrowers.has_evicted(7)):
        urgent = gangs.singles(8, name="urgent", queue="b", priority=HIGH)
        world.given(urgent.has_admitted(6))
    urgent.delete()
    gangs.control(gangs.singles(1, queue="b", priority=HIGH))


@requirement("QUOTA-08")
def test_surplus_member_within_a_guarantee_is_no_victim(world: World, gangs: Gangs) -> None:
    for feature in ("min-member", "node-fit"):
        gangs.need(feature)
    small, large = gangs.add_room([2, 4])
    for queue in "abc":
        gangs.set_quota(queue, 2)
    world.settle()
    gang = gangs.submit(size=2, quorum=1, queue="a", patch=on(small))
    gangs.running(gang, gangs.singles(4, name="borrowers", queue="b", patch=on(large)))
    with world.never(gang.has_evicted_member):
        choosy = gangs.singles(1, name="choosy", queue="c", patch=on(small))
    choosy.delete()
    gangs.control(gangs.singles(1, name="anywhere", queue="c"))


@requirement("QUOTA-09", cases={"a-victim-each": ([2, 2, 2], 2), "one-victim": ([4], 0)})
def test_two_queues_reclaim_at_once(world: World, gangs: Gangs, case: tuple[Sequence[int], int]) -> None:
    gpus, guarantee = case
    gangs.add_room(gpus)
    for queue, each in ("a", guarantee), ("b", 2), ("c", 2):
        gangs.set_quota(queue, each)
    world.settle()
    borrowers = gangs.singles(len(gpus), name="borrowers", gpus=gpus[0], queue="a")
    gangs.running(borrowers)
    first, second = (gangs.declare(2, name=f"gang-{queue}", queue=queue) for queue in "bc")
    with world.never(total_exceeds(sum(gpus))):
        with world.kubelet.lingering(), world.blocking_probes():  # no quota may be left, even for a probe
            for gang in (first, second) * 2:
                gang.add(wait=False)
            gangs.eventually(borrowers.has_evicted_member)
            gangs.let_it_try()
        gangs.eventually(first.is_admitted & second.is_admitted)
    gangs.control_with_a_new_pod()


@requirement("QUOTA-10")
def test_queues_together_keep_the_limit_of_their_parent(world: World, gangs: Gangs) -> None:
    gangs.need("borrowing")
    gangs.add_room(EIGHT)
    gangs.set_quota("team", 4, 4, is_parent=True)
    for queue in "ab":
        gangs.set_quota(queue, 2, 4, parent="team")
    world.settle()
    own, siblings = (gangs.singles(2, name=f"in-{queue}", queue=queue) for queue in "ab")
    gangs.running(own, siblings)
    third = gangs.singles(1, name="third", queue="a")
    with world.never(third.has_admitted_member):
        world.settle()
    siblings.delete()
    gangs.control(third)


@requirement("QUOTA-11")
def test_reserved_guarantee_is_not_lent(world: World, gangs: Gangs) -> None:
    gangs.add_room(EIGHT)
    gangs.set_quota("a", 5)
    gangs.set_quota("b", 3, reserved=True)
    world.settle()
    pods = gangs.singles(8, queue="a")
    with world.never(pods.has_admitted(6)):
        world.given(pods.has_admitted(5))
    gangs.set_quota("b", 3)
    gangs.control(pods)
