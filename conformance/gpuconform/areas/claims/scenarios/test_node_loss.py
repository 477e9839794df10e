"""Nodes: which troubles move unattached claims, and which do not."""

from collections.abc import Callable

from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.objects import Vm
from gpuconform.areas.claims.table import ClaimsTiming
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.kinds import Obj

Trouble = Callable[[Claims, Obj], Condition | None]
"""Does something to a node. If claims may leave after a grace, returns the condition that it still runs."""


def _shortfall(claims: Claims, node: Obj) -> Condition:
    running = claims.world.within(claims.timing.lost_capacity_grace, "the lost-capacity grace")
    claims.resize(node, 0)
    return running


def _too_early(moved: Condition, grace: Condition | None) -> Condition:
    return moved if grace is None else moved & grace


@requirement("NODE-01", cases={"taint": Claims.taint, "outage": Claims.interrupt, "shortfall": _shortfall})
def test_passing_trouble_moves_nothing(world: World, claims: Claims, case: Trouble) -> None:
    a, n1 = claims.held("a")
    n2 = claims.node(1)
    with world.never(_too_early(~a.is_on(n1), case(claims, n1))):
        world.settle()
    world.nodes.delete(n1)
    world.control(a.is_on(n2))


@requirement("NODE-02", cases={"down": Claims.take_down, "silent": Claims.silence, "unselected": Claims.deselect})
def test_node_loses_its_sets(world: World, claims: Claims, case: Trouble) -> None:
    n1 = claims.node(2)
    vm = claims.vm(*claims.hold(n1, "a", "b"))
    claims.node(1)
    n3 = claims.node(2)
    world.settle()
    case(claims, n1)
    world.eventually(vm.is_on(n3))
    case(claims, n3)
    world.at_rest(vm.is_lost)


@requirement("NODE-03", outlasts=lambda target: target.timing.of(ClaimsTiming).lost_capacity_grace)
def test_short_node_sheds_one_unattached_claim(world: World, claims: Claims) -> None:
    extra = claims.allow_for(claims.timing.lost_capacity_grace, "the lost-capacity grace")
    n1 = claims.node(3)
    a, used, c = claims.hold(n1, "a", "b-used", "c")
    claims.running(claims.vm(used), n1)
    n2 = claims.node(3)
    world.settle()
    claims.resize(n1, 2)
    one_has_left = (a.is_on(n1) & c.is_on(n2)) | (a.is_on(n2) & c.is_on(n1))
    world.eventually(~a.is_on(n1) | ~c.is_on(n1) | ~used.is_on(n1), extra=extra)
    world.at_rest(used.is_on(n1) & one_has_left)


@requirement("NODE-04")
def test_cordon_moves_a_set_that_fits_elsewhere(world: World, claims: Claims) -> None:
    n1 = claims.node(2)
    vm = claims.vm(*claims.hold(n1, "a", "b"))
    claims.node(1)
    n3 = claims.node(2)
    world.settle()
    world.nodes.cordon(n1)
    world.at_rest(vm.is_on(n3))


@requirement("NODE-05")
def test_cordoned_set_with_nowhere_to_go_stays_bound(world: World, claims: Claims) -> None:
    n1 = claims.node(2)
    vm = claims.vm(*claims.hold(n1, "a", "b"))
    claims.node(1)
    world.settle()
    with world.never(vm.has_lost_member):
        world.nodes.cordon(n1)
        world.eventually(vm.is_on(n1) & vm.is_waiting("Cordoned"))
    world.nodes.cordon(n1, False)
    world.eventually(vm.is_on(n1) & ~vm.has_waiting_member)


def _pinned_set(world: World, claims: Claims, *, split: bool) -> tuple[Vm, Obj, Obj, Obj]:
    """A Stay claim on a cordoned node and a Move claim. Returns their VM, the node of each, and a free node."""
    stay = claims.add_class("stay", stay=True)
    first = claims.node(1, stay) if split else claims.node(1, stay, claims.gpu)
    second = claims.node(1) if split else first
    vm = claims.vm(*claims.hold(first, "a-stay", gpu_class=stay), *claims.hold(second, "b-move"))
    free = claims.node(1, stay, claims.gpu)
    world.settle()
    world.nodes.cordon(first)
    return vm, first, second, free


@requirement("NODE-06")
def test_stay_member_keeps_its_set_on_a_cordoned_node(world: World, claims: Claims) -> None:
    vm, n1, _, free = _pinned_set(world, claims, split=False)
    with world.never(~vm.is_on(n1)):
        world.at_rest(~vm.has_waiting_member)
    world.nodes.delete(n1)
    world.control(vm.is_on(free))


@requirement("NODE-06", cases={"taint": Claims.taint, "outage": Claims.interrupt})
def test_stay_pin_holds_through_passing_trouble(world: World, claims: Claims, case: Trouble) -> None:
    # The Move claim has a cordoned node of its own, or the trouble alone would keep it there.
    vm, n1, n2, free = _pinned_set(world, claims, split=True)
    a, b = vm.claims
    with world.never(_too_early(~a.is_on(n1) | ~b.is_on(n2), case(claims, n1))):
        world.nodes.cordon(n2)
    world.nodes.delete(n1)
    world.control(vm.is_on(free))


@requirement("NODE-07", cases={"pinned-node-is-down": False, "other-node-is-down": True})
def test_stay_pin_breaks_when_a_member_must_leave(world: World, claims: Claims, case: bool) -> None:
    vm, _, second, free = _pinned_set(world, claims, split=case)
    claims.take_down(second)
    world.at_rest(vm.is_on(free))


@requirement("NODE-08")
def test_node_that_returns_serves_claims_again(world: World, claims: Claims) -> None:
    """Each node has a class of its own, so that a claim's name tells which return was missed."""
    names = ("down", "cordoned", "tainted", "unselected", "emptied", "deleted", "replaced")
    classes = {name: claims.add_class(name) for name in names}
    nodes = {name: claims.node(1 if name in ("deleted", "replaced") else 2, classes[name], name=name) for name in names}
    old = {name: claims.order(f"old-on-{name}", gpu_class=classes[name], fits=True) for name in names}
    are_back = all_of(*(old[name].is_on(nodes[name]) for name in names))
    world.given(are_back)

    claims.take_down(nodes["down"])
    world.nodes.cordon(nodes["cordoned"])
    claims.taint(nodes["tainted"])
    claims.deselect(nodes["unselected"])
    world.nodes.set_resources(nodes["emptied"], {classes["emptied"].resource: 0})
    world.nodes.delete(nodes["deleted"])
    world.nodes.cordon(nodes["replaced"])
    world.given(old["down"].is_lost & old["unselected"].is_lost & old["deleted"].is_lost)
    world.settle()

    world.nodes.set_ready(nodes["down"], True)
    world.nodes.cordon(nodes["cordoned"], False)
    world.nodes.set_taints(nodes["tainted"], [])
    world.nodes.label(nodes["unselected"], world.nodes.selector)
    world.nodes.set_resources(nodes["emptied"], {classes["emptied"].resource: 2})
    claims.node(2, classes["deleted"], name="deleted")
    world.nodes.delete(nodes["replaced"])
    claims.node(2, classes["replaced"], name="replaced")
    world.settle()
    world.eventually(are_back)
    with world.never(~are_back):
        world.settle()
    new = {name: claims.order(f"new-on-{name}", gpu_class=classes[name], fits=True) for name in names}
    world.eventually(all_of(*(new[name].is_on(nodes[name]) for name in names)))
