"""Who counts towards a quorum, and what happens to a gang as members come and go."""

from gpuconform import requirement
from gpuconform.areas.common.pods import is_evicted, is_gone
from gpuconform.areas.gang.fixture import Gangs, rollback_grace_of, short_timeout_of
from gpuconform.areas.gang.gang import GATED, lift_gate
from gpuconform.engine.world import World
from gpuconform.judge.conditions import all_of

FINALIZER = "gpuconform.io/hold"


@requirement("GANG-10", outlasts=lambda target: max(short_timeout_of(target), rollback_grace_of(target)))
def test_admitted_gang_keeps_its_members(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([2, 2])
    world.settle()
    gang = gangs.submit(size=3, short_timeout=True)
    world.given(gang.has_bound(3))
    with world.never(gang.has_evicted_member | ~gang.is_admitted):
        gangs.outlast_timeout(gang, at_least=gangs.rollback_grace)
        world.settle()
    gangs.control(gangs.singles(1))


@requirement("GANG-11")
def test_gang_waits_for_its_last_member(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([4, 4])
    world.settle()
    gang = gangs.submit(size=3, quorum=4)
    with world.never(gang.has_admitted_member):
        world.settle()
    gang.add()
    gangs.control(gang)


@requirement("GANG-12", cases={"two-names": False, "two-namespaces": True})
def test_incomplete_gangs_do_not_add_up(world: World, gangs: Gangs, case: bool) -> None:
    gangs.add_ample_room([4, 4])
    first = gangs.declare(4)
    second = (
        gangs.declare(4, name=first.name, namespace=world.stage.add_namespace("other")) if case else gangs.declare(4)
    )
    world.settle()
    with world.never(first.has_admitted_member | second.has_admitted_member):
        first.add(2)
        second.add(2)
    second.add(2)
    gangs.control(second)


@requirement("GANG-17")
def test_surplus_member_of_a_full_gang_is_not_admitted(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([3, 3])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.running(gang)
    with world.never(gang.has_admitted(4)):
        gang.add()
    gangs.control(gangs.submit(size=2))


@requirement("GANG-18")
def test_members_wait_for_their_group_object(world: World, gangs: Gangs) -> None:
    if not gangs.dialect.group:
        world.not_run("The gang dialect has no group object.")
    gangs.add_ample_room([4])
    world.settle()
    gang = gangs.submit(size=3, group=False)
    with world.never(gang.has_admitted_member):
        world.settle()
    gang.create_group()
    gangs.control(gang)


@requirement("GANG-19")
def test_members_that_disagree_on_the_size_are_not_admitted(world: World, gangs: Gangs) -> None:
    """There are enough members for either size, but too few that declare it."""
    if "{quorum}" not in repr(gangs.dialect.member):
        world.not_run("Members do not declare a size in this gang dialect.")
    gangs.add_ample_room([4, 4])
    world.settle()
    gang = gangs.declare(4)
    with world.never(gang.has_admitted_member):
        for size in (4, 3, 4, 3):
            gang.add(quorum=size)
    gangs.control(gangs.submit(size=4))


@requirement("GANG-20")
def test_replacement_for_a_failed_member_is_admitted_alone(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([2, 2])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.running(gang)
    world.kubelet.finish(gang.members[0], "Failed")
    world.settle()
    gang.add()
    gangs.eventually(gang.is_admitted)


@requirement("GANG-21")
def test_deleting_a_running_member_deletes_the_others(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([2, 2])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.running(gang)
    with world.kubelet.lingering(gang.members[0]):
        gang.delete_member(gang.members[0])
        world.settle()
    world.eventually(all_of(*map(is_evicted, gang.members)))


@requirement("GANG-22")
def test_terminating_member_does_not_count(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([4])
    gang = gangs.submit(size=1, quorum=3)
    [held] = gang.add(patch={"metadata": {"finalizers": [FINALIZER]}})
    gang.delete_member(held)
    world.settle()
    with world.never(gang.has_admitted_member):
        gang.add()
    world.stage.patch(held, {"metadata": {"finalizers": None}})
    gang.add()
    gangs.control(gang)


@requirement("GANG-23")
def test_gang_shows_that_it_waits(world: World, gangs: Gangs) -> None:
    gangs.record_signs()
    gangs.add_room([2])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.eventually(gang.shows_waiting)
    gangs.add_room([1])
    gangs.control(gang)


@requirement("GANG-23")
def test_gang_shows_that_it_waits_and_then_that_it_is_admitted(world: World, gangs: Gangs) -> None:
    if not gangs.dialect.signs.admitted:
        world.unsupported("The gang dialect has no [signs] of an admitted gang.")
    gangs.record_signs()
    gangs.add_room([2])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.eventually(gang.shows_waiting)
    world.expect(~gang.shows_admitted | gang.has_admitted_member)
    gangs.add_room([1])
    world.given(gang.is_admitted, extra=gangs.bearable_hold)
    world.eventually(gang.shows_admitted)


@requirement("GANG-24")
def test_new_members_wait_for_a_raised_minimum(world: World, gangs: Gangs) -> None:
    gangs.add_room([3])
    world.settle()
    gang = gangs.submit(size=2)
    gangs.running(gang)
    gang.resize(4)
    world.settle()
    with world.never(gang.has_admitted(3)):
        gang.add(2)
    gangs.add_room([1])
    gangs.control(gang)


@requirement("GANG-33")
def test_gang_waits_for_a_gated_member(world: World, gangs: Gangs) -> None:
    gangs.need_admission_by_binding()
    gangs.add_ample_room([2])
    world.settle()
    gang = gangs.declare(2)
    with world.never(gang.has_admitted_member):
        [gated] = gang.add(patch=GATED)
        gang.add()
    lift_gate(world, gated)
    gangs.control(gang)


@requirement("GANG-35")
def test_replacement_does_not_count_a_bound_member_that_is_terminating(world: World, gangs: Gangs) -> None:
    gangs.need_admission_by_binding()
    gangs.add_room([2])
    world.settle()
    gang = gangs.submit(size=2)
    gangs.running(gang)
    slow, quick = gang.members
    with world.kubelet.lingering(slow):
        gang.delete_member(slow)
        gang.delete_member(quick)
        world.given(is_gone(quick))
        world.settle()
        with world.never(gang.has_admitted(1)):
            gang.add()
    gang.add()
    gangs.control(gang)


@requirement("GANG-36")
def test_replacement_does_not_count_members_that_have_failed(world: World, gangs: Gangs) -> None:
    gangs.need_admission_by_binding()
    gangs.add_ample_room([2])
    world.settle()
    gang = gangs.submit(size=2)
    gangs.running(gang)
    for pod in gang.members:
        world.kubelet.finish(pod, "Failed")
    world.settle()
    with world.never(gang.has_admitted(1)):
        gang.add()
    gang.add()
    gangs.control(gang)


@requirement("GANG-40", cases={"more-members": (4, 1), "larger-members": (2, 2)})
def test_gang_that_takes_an_earlier_ones_names_inherits_nothing(
    world: World, gangs: Gangs, case: tuple[int, int]
) -> None:
    """The new group object is known before its pods come, or they could fairly be taken for the old one's."""
    size, gpus = case
    gangs.add_room([3])
    world.settle()
    old = gangs.submit(size=2, name="job")
    gangs.running(old)
    pods = list(old.members)
    old.delete()
    world.given(all_of(*map(is_gone, pods)))
    new = gangs.declare(size, gpus=gpus, name="job")
    gangs.let_it_try()
    with world.never(new.has_admitted(1)):
        new.add(size)
    gangs.add_room([gpus])
    gangs.eventually(new.is_admitted)


@requirement("GANG-42")
def test_waiting_gang_is_admitted_when_its_minimum_is_lowered(world: World, gangs: Gangs) -> None:
    """A node is added afterwards, too small for the old minimum, for a scheduler that only room wakes."""
    gangs.add_room([1])
    world.settle()
    gang = gangs.submit(size=3)
    gangs.let_it_try()
    gang.resize(2)
    gangs.let_it_try()
    gangs.add_room([1])
    gangs.eventually(gang.is_admitted)


@requirement("GANG-43")
def test_room_of_members_that_outlive_their_group_object_is_held_and_then_freed(world: World, gangs: Gangs) -> None:
    if not gangs.dialect.group:
        world.unsupported("The gang dialect has no group object.")
    gangs.add_room([2])
    world.settle()
    gang = gangs.submit(size=2)
    gangs.running(gang)
    members = list(gang.members)
    gang.delete_group()
    gangs.let_it_try()
    with world.kubelet.lingering():
        for pod in members:
            gang.delete_member(pod)
        gangs.keep_waiting(gangs.singles(1, name="meanwhile"))
    world.given(all_of(*map(is_gone, members)))
    world.settle()
    gangs.eventually(gangs.submit(size=2).is_admitted)
