"""A gang's volumes are assumed while it is placed, and written only when the whole of it fits."""

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, LOW
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of
from gpuconform_fixtures.storage import CONTROLLERS

_KINDS = {"local": False, "provisioned": True}


def on(node: Obj) -> Obj:
    return {"spec": {"nodeSelector": {"kubernetes.io/hostname": name_of(node)}}}


@requirement("VOL-01", cases={"unbound": False, "bound": True}, controllers=CONTROLLERS)
def test_members_are_bound_where_their_volumes_are(world: World, gangs: Gangs, case: bool) -> None:
    """Where they go is judged in every scenario."""
    nodes = gangs.add_room([2, 2, 2, 2])
    volumes = [volume for node in nodes[1:3] for volume in gangs.volumes.add_local(node)]
    claims = gangs.volumes.bound_claims(volumes) if case else gangs.volumes.claims(2)
    world.settle()
    gangs.eventually(gangs.submit(size=2, claims=claims).has_bound(2) & gangs.volumes.are_bound(claims))


@requirement("VOL-02", controllers=CONTROLLERS)
def test_gang_that_lacks_a_volume_takes_nothing(world: World, gangs: Gangs) -> None:
    (node,) = gangs.add_room([4])
    gangs.volumes.add_local(node, 2)
    claims = gangs.volumes.claims(3)
    world.settle()
    gang = gangs.submit(size=3, claims=claims)
    with world.never(gang.has_admitted_member | gangs.volumes.is_any_taken):
        world.settle()
    gangs.volumes.add_local(node)
    gangs.control(gang)


@requirement("VOL-02", controllers=CONTROLLERS)
def test_gang_that_lacks_a_claim_takes_nothing(world: World, gangs: Gangs) -> None:
    (node,) = gangs.add_room([4])
    gangs.volumes.add_local(node, 3)
    claims = gangs.volumes.claims(2)
    world.settle()
    gang = gangs.submit(size=3, claims=[*claims, "late"])
    with world.never(gang.has_admitted_member | gangs.volumes.is_any_taken):
        world.settle()
    gangs.volumes.claims(1, name="late")
    gangs.control(gang)


def gang_that_lacks_a_gpu(world: World, gangs: Gangs, *, is_provisioned: bool) -> tuple[Obj, Gang]:
    if is_provisioned:
        gangs.need("provisioning")
    (node,) = gangs.add_room([2])
    if not is_provisioned:
        gangs.volumes.add_local(node, 3)
    claims = gangs.volumes.provisioned_claims(3) if is_provisioned else gangs.volumes.claims(3)
    world.settle()
    return node, gangs.submit(size=3, claims=claims, short_timeout=gangs.claims("retry-after-timeout"))


@requirement("VOL-03", cases=_KINDS, controllers=CONTROLLERS)
def test_gang_that_lacks_a_gpu_takes_no_volume(world: World, gangs: Gangs, case: bool) -> None:
    node, gang = gang_that_lacks_a_gpu(world, gangs, is_provisioned=case)
    with world.never(gangs.volumes.is_any_taken):
        world.settle()
    gangs.set_gpus(node, 3)
    gangs.control(gang, bound=True)


@requirement("VOL-04", controllers=CONTROLLERS)
def test_volumes_of_a_discarded_placement_are_free_again(world: World, gangs: Gangs) -> None:
    _, gang = gang_that_lacks_a_gpu(world, gangs, is_provisioned=False)
    gangs.let_it_try()
    gang.delete()
    claims = gangs.volumes.claims(2)
    world.settle()
    gangs.eventually(gangs.submit(size=2, claims=claims).has_bound(2))


@requirement("VOL-04", controllers=CONTROLLERS)
def test_claims_of_a_discarded_placement_are_tied_to_no_node(world: World, gangs: Gangs) -> None:
    node, gang = gang_that_lacks_a_gpu(world, gangs, is_provisioned=True)
    gangs.let_it_try()
    gang.delete()
    world.settle()
    world.nodes.delete(node)
    gangs.add_room([3])
    world.settle()
    gangs.eventually(gangs.submit(size=3, claims=gang.shape.claims).has_bound(3))


@requirement("VOL-05", controllers=CONTROLLERS)
def test_no_member_is_bound_before_its_volume_exists(world: World, gangs: Gangs) -> None:
    gangs.add_room([1, 1])
    claims = gangs.volumes.provisioned_claims(2)
    gang = gangs.declare(2, claims=claims, long_timeout=True)
    world.settle()
    with gangs.volumes.holding() as hold, world.never(gang.has_bound(1)):
        gang.add(2)
        hold.await_hit()
        world.sleep(world.patience)
    world.control(gang.has_bound(2) & gangs.volumes.are_bound(claims))


@requirement("VOL-06", controllers=CONTROLLERS)
def test_gang_with_a_failed_order_ends_whole_or_removed(world: World, gangs: Gangs) -> None:
    gangs.add_room([1, 1, 1, 1])
    claims = gangs.volumes.provisioned_claims(3)
    world.settle()
    with gangs.volumes.failing(claims[1]):
        gang = gangs.submit(size=3, claims=claims)
    gangs.eventually(gang.has_bound(3) | gang.is_removed, extra=gangs.rollback_grace)


@requirement("VOL-07", controllers=CONTROLLERS)
def test_slow_volume_holds_up_no_other_gang(world: World, gangs: Gangs) -> None:
    world.need_no_strict_queue()
    gangs.add_room([4])
    claims = gangs.volumes.provisioned_claims(2)
    world.settle()
    with gangs.volumes.holding() as hold:
        gangs.submit(size=2, name="slow", claims=claims)
        hold.await_hit()
        gangs.eventually(gangs.submit(size=2, name="later").has_bound(2))


@requirement("VOL-08", controllers=CONTROLLERS)
def test_members_on_two_nodes_share_one_new_volume(world: World, gangs: Gangs) -> None:
    gangs.add_room([1, 1])
    claims = gangs.volumes.provisioned_claims(1, shared=True)
    world.settle()
    gangs.eventually(gangs.submit(size=2, claims=claims).has_bound(2))


@requirement("VOL-09", controllers=CONTROLLERS)
def test_nobody_is_evicted_from_a_node_that_the_volumes_do_not_reach(world: World, gangs: Gangs) -> None:
    gangs.need("preemption")
    first, second = gangs.add_room([2, 2])
    claims = gangs.volumes.bound_claims(gangs.volumes.add_local(first, 2))
    equals = gangs.singles(2, name="equals", priority=HIGH, patch=on(first))
    lower = gangs.singles(2, name="lower", priority=LOW, patch=on(second))
    gangs.running(equals, lower)
    with world.never(equals.has_evicted_member | lower.has_evicted_member):
        gang = gangs.submit(size=2, priority=HIGH, claims=claims)
    gang.delete()
    gangs.control(gangs.submit(size=2, priority=HIGH))
