"""Deletion: claims and classes stay for as long as something depends on them."""

from gpuconform.areas.claims.fixture import Claims
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World


@requirement("DEL-01")
def test_deleted_claim_keeps_its_unit_until_the_vmi_ends(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    start = claims.running(claims.vm(a), n1)
    world.settle()
    (order,) = claims.queue("order")
    with world.never(~a.is_on(n1) | order.is_held):
        claims.delete(a)
    claims.kubevirt.end(start, "Succeeded")
    world.eventually(~a.exists)
    world.control(order.is_on(n1))


@requirement("DEL-02", cases={"held": False, "lost": True})
def test_deleted_class_stays_for_its_claim_and_takes_no_order(world: World, claims: Claims, case: bool) -> None:
    (a,) = claims.lost("a", count=2) if case else claims.hold(claims.node(1), "a")
    claims.node(1)
    world.settle()
    with world.never(claims.gpu.is_gone, settle=False):
        world.stage.delete(claims.gpu.obj)
        world.settle()
        order = claims.order("order")
        with world.never(order.is_held):
            world.eventually(~order.exists | order.is_waiting("ClassDeleted"))
    claims.delete(a)
    world.eventually(claims.gpu.is_gone)
