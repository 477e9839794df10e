"""Gangs of unlike members: a launcher and its workers, roles with minimums, and subgroups."""

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, LOW
from gpuconform.areas.gang.shape import Role, Subgroups
from gpuconform.engine.world import World

HEAD = {"gpuconform.io/head": "true"}
ON_HEAD = {"spec": {"nodeSelector": HEAD}}
LAUNCHER, WORKERS = {"launcher": Role(1, gpus=0)}, {"worker": Role(3, gpus=2)}
FEW, MOST = {"few": Role(4, minimum=1)}, {"most": Role(4, minimum=3)}
TWO_OF_THREE_PAIRS = Subgroups(count=3, size=2, needed=2)


@requirement("ROLE-01", cases={"launcher-first": LAUNCHER | WORKERS, "launcher-last": WORKERS | LAUNCHER})
def test_launcher_and_workers_are_admitted(world: World, gangs: Gangs, case: dict[str, Role]) -> None:
    gangs.add_room([2, 2, 2])
    world.settle()
    gangs.eventually(gangs.submit_roles(case).is_admitted)


@requirement("ROLE-02")
def test_launcher_that_fits_waits_for_its_workers(world: World, gangs: Gangs) -> None:
    gangs.add_room([2, 2])
    world.settle()
    gang = gangs.submit_roles(LAUNCHER | WORKERS)
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_room([2])
    gangs.control(gang)


@requirement("ROLE-03")
def test_surplus_workers_do_not_stand_in_for_a_launcher_that_fits_nowhere(world: World, gangs: Gangs) -> None:
    nodes = gangs.add_room([4, 4])
    world.settle()
    gang = gangs.submit_roles({"launcher": Role(1, minimum=1, patch=ON_HEAD), "worker": Role(4, minimum=2)})
    with world.never(gang.has_admitted_member):
        world.settle()
    for node in nodes:  # with only one, the workers could fill it first
        world.nodes.label(node, HEAD)
    gangs.control(gang)


@requirement("ROLE-04")
def test_surplus_workers_do_not_stand_in_for_a_missing_launcher(world: World, gangs: Gangs) -> None:
    gangs.need("member-quorum")
    gangs.add_room([4, 4])
    world.settle()
    gang = gangs.declare(3, roles={"worker": Role(4, minimum=2), "launcher": Role(1, minimum=1)})
    gang.add(4, of="worker")
    with world.never(gang.has_admitted_member):
        world.settle()
    gang.add(of="launcher")
    gangs.control(gang)


@requirement("ROLE-05", cases={"few-first": FEW | MOST, "most-first": MOST | FEW})
def test_each_role_gets_its_minimum(world: World, gangs: Gangs, case: dict[str, Role]) -> None:
    """The second role is younger, or an order that ignores roles could mix them by chance."""
    gangs.add_room([4])
    world.settle()
    gang = gangs.declare(4, roles=case)
    gang.add(4)
    world.next_second()
    gang.add(4)
    gangs.eventually(gang.has_admitted(1, of="few") & gang.has_admitted(3, of="most"))


@requirement("ROLE-06")
def test_gang_with_room_for_one_of_its_two_needed_subgroups_binds_nobody(world: World, gangs: Gangs) -> None:
    gangs.add_room([3])
    world.settle()
    gang = gangs.submit_subgroups(TWO_OF_THREE_PAIRS)
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_room([2])
    gangs.control(gang)


@requirement("ROLE-06")
def test_subgroup_that_is_not_needed_starts_whole_too(world: World, gangs: Gangs) -> None:
    gangs.add_room([5])
    world.settle()
    gang = gangs.submit_subgroups(TWO_OF_THREE_PAIRS)
    with world.never(gang.has_begun_subgroups(3)):
        world.given(gang.is_admitted, extra=gangs.bearable_hold)
    gangs.add_room([1])
    world.control(gang.has_admitted(6), extra=gangs.bearable_hold)


@requirement("ROLE-07")
def test_launcher_that_requests_nothing_still_needs_a_node(world: World, gangs: Gangs) -> None:
    gangs.need("node-fit")
    (node,) = gangs.add_room([4])
    world.settle()
    spec = {"nodeSelector": HEAD, "containers": [world.container("main") | {"resources": {}}]}
    gang = gangs.submit_roles({"launcher": Role(1, gpus=0, patch={"spec": spec}), "worker": Role(2)})
    with world.never(gang.has_bound(1)):
        world.settle()
    world.nodes.label(node, HEAD)
    gangs.control(gang)


@requirement("ROLE-08")
def test_gang_does_not_run_on_without_its_launcher(world: World, gangs: Gangs) -> None:
    """The workers alone would still be as many as the quorum."""
    for feature in ("victim-gang-integrity", "preemption"):
        gangs.need(feature)
    rest = {"gpuconform.io/head": "false"}
    gangs.add_room([1], labels=HEAD)
    gangs.add_room([3], labels=rest)
    world.priority_class(HIGH)
    launcher, workers = Role(1, minimum=1, patch=ON_HEAD), Role(3, minimum=2, patch={"spec": {"nodeSelector": rest}})
    world.settle()
    gang = gangs.submit_roles({"launcher": launcher, "worker": workers}, priority=LOW)
    gangs.running(gang)
    urgent = gangs.singles(1, name="urgent", priority=HIGH, patch=ON_HEAD)
    gangs.let_it_try()
    has_minimums = gang.has_admitted(1, of="launcher") & gang.has_admitted(2, of="worker")
    world.at_rest(has_minimums | ~gang.has_bound(1), extra=gangs.rollback_grace)
    urgent.delete()
    gangs.control(gangs.singles(1, name="anywhere", priority=HIGH))
