"""A gang starts whole or not at all."""

from gpuconform import requirement
from gpuconform.areas.common.outages import TAINT
from gpuconform.areas.common.pods import is_bound
from gpuconform.areas.gang.fixture import Gangs, short_timeout_of
from gpuconform.engine.world import World


@requirement("GANG-01", cases={"one-gpu-each": 1, "two-gpus-each": 2})
def test_complete_gang_with_room_is_admitted(world: World, gangs: Gangs, case: int) -> None:
    gangs.add_room([4, 2])
    world.settle()
    gangs.eventually(gangs.submit(size=6 // case, gpus=case).is_admitted)


@requirement("GANG-02")
def test_gang_with_room_for_all_but_one_binds_nobody(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=4)
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_room([1])
    gangs.control(gang)


@requirement("GANG-03")
def test_waiting_gang_is_admitted_when_a_node_is_added(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=4)
    gangs.let_it_try()
    gangs.add_room([1])
    gangs.eventually(gang.is_admitted)


@requirement("GANG-03")
def test_waiting_gang_is_admitted_when_a_blocker_is_removed(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 2])
    blocker = gangs.singles(1, name="blocker")
    gangs.running(blocker)
    gang = gangs.submit(size=4)
    gangs.let_it_try()
    blocker.delete()
    gangs.eventually(gang.is_admitted)


@requirement("GANG-04")
def test_gang_with_one_admitted_member_reaches_its_quorum(world: World, gangs: Gangs) -> None:
    gangs.add_ample_room([3, 3, 3, 3])
    world.settle()
    gang = gangs.submit(size=11)
    world.given(gang.has_admitted_member)
    world.eventually(gang.is_admitted)


@requirement("GANG-07")
def test_burst_does_not_overcommit_a_node(world: World, gangs: Gangs) -> None:
    """Those that are left then meet a second node all at once, however slowly they were created."""
    gangs.add_room([3])
    world.settle()
    pods = gangs.singles(6, wait=False)
    with world.never(pods.has_bound(4)):
        world.given(pods.has_bound(3))
    with world.never(pods.has_bound(6)):
        gangs.add_room([2])
        world.happens(pods.has_bound(5), deadline=world.patience)
    gangs.add_room([1])
    gangs.control(pods)


@requirement("GANG-07")
def test_terminating_pod_keeps_its_room(world: World, gangs: Gangs) -> None:
    gangs.add_room([1])
    holder = gangs.singles(1, name="holder")
    gangs.running(holder)
    with world.kubelet.lingering():
        holder.delete()
        next_one = gangs.singles(1, name="next")
        with world.never(is_bound(next_one.members[0])):
            world.settle()
    gangs.control(next_one, bound=True)


@requirement("GANG-07")
def test_cpu_of_another_schedulers_pod_is_counted(world: World, gangs: Gangs) -> None:
    node = world.nodes.add({world.gpu_resource: 2, "cpu": 1})
    other = world.plant(world.pod("other", {"cpu": "600m"}), node)
    world.settle()
    pods = gangs.singles(1, limits={world.gpu_resource: 1, "cpu": "600m"})
    with world.never(pods.has_bound(1)):
        world.settle()
    world.stage.delete(other)
    world.control(pods.has_bound(1))


@requirement("GANG-13")
def test_gang_whose_room_is_fragmented_binds_nobody(world: World, gangs: Gangs) -> None:
    gangs.add_room([3, 3])
    world.settle()
    gang = gangs.submit(size=3, gpus=2)
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_room([2])
    gangs.control(gang)


@requirement("GANG-13")
def test_gang_whose_selector_excludes_some_room_binds_nobody(world: World, gangs: Gangs) -> None:
    rack = {"gpuconform.io/rack": "chosen"}
    gangs.add_room([2], labels=rack)
    gangs.add_room([2])
    world.settle()
    gang = gangs.submit(size=3, patch={"spec": {"nodeSelector": rack}})
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_room([1], labels=rack)
    gangs.control(gang)


@requirement("GANG-13")
def test_gang_whose_room_is_partly_tainted_binds_nobody(world: World, gangs: Gangs) -> None:
    gangs.add_room([2])
    gangs.add_room([2], taints=[TAINT])
    world.settle()
    gang = gangs.submit(size=3)
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_room([1])
    gangs.control(gang)


@requirement("GANG-14", outlasts=short_timeout_of)
def test_gang_that_does_not_fit_binds_nobody_after_its_timeout(world: World, gangs: Gangs) -> None:
    gangs.need_timeout()
    gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=4, short_timeout=True)
    with world.never(gang.has_admitted_member):
        gangs.let_it_try()
        gangs.outlast_timeout(gang)
        world.settle()
    gangs.add_room([1])
    gangs.control(gang)


@requirement("GANG-15", outlasts=short_timeout_of)
def test_gang_is_admitted_when_room_appears_after_its_timeout(world: World, gangs: Gangs) -> None:
    gangs.need_timeout()
    gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=4, short_timeout=True)
    gangs.let_it_try()
    gangs.outlast_timeout(gang)
    gangs.let_it_try()
    gangs.add_room([1])
    gangs.eventually(gang.is_admitted)


@requirement("GANG-16")
def test_gang_with_room_for_just_its_minimum_gets_it(world: World, gangs: Gangs) -> None:
    gangs.add_room([1, 1])
    world.settle()
    gangs.eventually(gangs.submit(size=4, quorum=2).is_admitted)


@requirement("GANG-16")
def test_gang_whose_members_all_exist_gets_its_minimum_without_room_for_all(world: World, gangs: Gangs) -> None:
    """The room comes last here, or the minimum could be bound before the other members exist."""
    gang = gangs.submit(size=5, quorum=2)
    world.settle()
    gangs.add_room([3])
    gangs.eventually(gang.is_admitted)


@requirement("GANG-28")
def test_members_beyond_the_minimum_get_the_room_that_is_left(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 1])
    world.settle()
    gang = gangs.submit(size=5, quorum=2)
    world.given(gang.is_admitted)
    gangs.eventually(gang.has_admitted(3))
