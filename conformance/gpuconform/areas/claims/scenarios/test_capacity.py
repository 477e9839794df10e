"""Capacity: claims get only units that are there, free and usable. CAP-01 also judges every other scenario."""

from gpuconform.areas.claims.fixture import Claims
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World


@requirement("CAP-01")
def test_one_unit_serves_one_of_two_orders(world: World, claims: Claims) -> None:
    n1 = claims.node(1)
    world.settle()
    a, b = claims.order("a", fits=True), claims.order("b")
    with world.never(a.is_held & b.is_held):
        world.given(a.is_on(n1) | b.is_on(n1))
    claims.node(1)
    claims.insist(a, b)
    world.control(a.is_held & b.is_held)

    c, d = claims.queue("c", "d")  # this time both are known before the unit is, so they meet in one pass
    world.settle()
    with world.never(c.is_held & d.is_held):
        claims.node(1)
        world.given(c.is_held | d.is_held)
    claims.node(1)
    world.control(c.is_held & d.is_held)


@requirement("CAP-01")
def test_moves_and_rebinds_at_once_do_not_share_units(world: World, claims: Claims) -> None:
    n1 = claims.node(6)
    a, b, c = claims.hold(n1, "a", "b", "c", count=2)
    claims.node(3)
    with world.never(a.is_held & b.is_held & c.is_held & ~(a.is_on(n1) | b.is_on(n1) | c.is_on(n1))):
        world.nodes.delete(n1)
        world.given((a.is_lost & b.is_lost) | (a.is_lost & c.is_lost) | (b.is_lost & c.is_lost))
        claims.node(3)
    claims.node(2)
    world.control(a.is_held & b.is_held & c.is_held)


@requirement("CAP-02")
def test_unit_is_not_reused_while_the_move_that_frees_it_fails(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, _ = claims.held("b", room=2)
    vm = claims.vm(a, b)
    vmi = claims.attach(vm)
    with claims.failing(a):
        claims.launch(vmi)
        claims.take_turn()
        order = claims.order("order")
        with world.never(order.is_on(n1) & a.is_on(n1), settle=False):
            claims.take_turn()
    claims.node(2)  # the order may have taken the unit that the move was for
    claims.insist(order)
    world.control(order.is_held & vm.is_on_one_node)


@requirement("CAP-02")
def test_unit_is_not_reused_while_the_loss_that_frees_it_fails(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, n2 = claims.held("b")
    claims.vm(a, b)
    (order,) = claims.queue("order")
    world.settle()
    with claims.failing(a), world.never(order.is_on(n1), settle=False):
        world.nodes.delete(n2)
        claims.take_turn()
    world.control(order.is_on(n1))


@requirement("CAP-03")
def test_nothing_is_placed_on_an_unusable_node(world: World, claims: Claims) -> None:
    (lost,) = claims.lost("lost")
    contested = {"gpuconform.io/contested": "true"}
    claims.add_class("rival", resource=claims.gpu.resource, selector=contested)
    nodes = {name: claims.node(0, name=name) for name in ("cordoned", "not-ready", "tainted", "unselected")}
    nodes["contested"] = claims.node(0, name="contested", labels=contested)
    world.nodes.cordon(nodes["cordoned"])
    claims.interrupt(nodes["not-ready"])
    claims.taint(nodes["tainted"])
    claims.deselect(nodes["unselected"])
    world.settle()
    order = claims.order("order")
    with world.never(order.is_held | lost.is_held):
        for node in nodes.values():
            claims.resize(node, 2)
    world.nodes.cordon(nodes["cordoned"], False)
    claims.insist(order)
    world.control(order.is_held & lost.is_held)


@requirement("CAP-04")
def test_units_of_a_plain_pod_are_not_claimed(world: World, claims: Claims) -> None:
    n1 = claims.node(2)
    pod = world.plant(world.pod("plain", {claims.gpu.resource: 2}), n1)
    world.settle()
    order = claims.order("order")
    with world.never(order.is_held):
        world.settle()
    world.kubelet.finish(pod)
    claims.insist(order)
    world.control(order.is_on(n1))


@requirement("CAP-04")
def test_launcher_pod_does_not_count_on_top_of_its_claim(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a", room=2)
    claims.running(claims.vm(a), n1)
    world.settle()
    world.eventually(claims.order("order", fits=True).is_on(n1))


@requirement("CAP-05")
def test_starting_a_lost_set_does_not_overfill_its_old_node(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, n2 = claims.held("b")
    vm = claims.vm(a, b)
    world.nodes.delete(n2)
    world.given(vm.is_lost)
    (newcomer,) = claims.hold(n1, "newcomer")
    with world.never(a.is_on(n1) & newcomer.is_on(n1)):
        start = claims.start(vm)
    world.control(start.is_released_on(claims.node(2)))


@requirement("CAP-06", needs=["restart"])
def test_controller_that_starts_knows_what_is_there(world: World, claims: Claims) -> None:
    """A node gains one unit while the controller is away. No node changes after the start, but that of the probes."""
    n1 = claims.node(3)
    idle, used = claims.hold(n1, "idle", "used")
    claims.running(user := claims.vm(used), n1)
    world.plant(world.pod("plain", {claims.gpu.resource: 1}), n1)
    world.settle()
    lost = claims.vm(*claims.lost("a", "b"))
    x, y = claims.queue("x", "y")  # before the stop, which may take admission away too
    world.settle()
    disturbed = ~idle.is_on(n1) | ~used.is_on(n1) | ~used.is_attached_to(user)
    with world.never(disturbed | lost.has_held_member | (x.is_held & y.is_held)):
        with world.stopped("controller"):
            claims.resize(n1, 4)
        world.eventually(x.is_on(n1) | y.is_on(n1), extra=world.timing.startup)
    claims.node(1)
    world.control(x.is_held & y.is_held)
