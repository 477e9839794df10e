"""Sets under failed writes. A mixed or split set is legal in passing, so most of these are judged at rest."""

from collections.abc import Sequence

from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.objects import Vm
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of

# Which member is written first is policy, so each takes its turn at failing.
EITHER_MEMBER = {"first-fails": 0, "second-fails": 1}


@requirement("SET-03")
def test_lost_member_is_not_held_before_the_rest_has_arrived(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, _ = claims.held("b")
    user = claims.running(claims.vm(a), n1)
    vm = claims.vm(a, b)
    n3 = claims.node(2)
    world.settle()
    world.nodes.delete(n1)
    world.given(a.is_lost)
    with world.never(vm.is_held & ~vm.is_on_one_node, settle=False):
        with claims.failing(b):
            claims.kubevirt.end(user, "Failed")
        world.control(vm.is_on(n3))
    claims.control()


@requirement("SET-06", cases=EITHER_MEMBER)
def test_half_lost_set_is_lost_whole(world: World, claims: Claims, case: int) -> None:
    n1 = claims.node(2)
    vm = claims.vm(*claims.hold(n1, "a", "b"))
    claims.node(1)
    world.settle()
    with claims.failing(vm.claims[case]):
        world.nodes.delete(n1)
    world.at_rest(vm.is_lost)


@requirement("SET-08", cases=EITHER_MEMBER)
def test_half_written_rebind_ends_on_one_node(world: World, claims: Claims, case: int) -> None:
    vm = claims.vm(*claims.lost("a", "b"))
    world.settle()
    claims.node(1)
    with claims.failing(vm.claims[case]):
        target = claims.node(2)
    world.at_rest(vm.is_on(target))


@requirement("SET-08")
def test_half_written_rebind_whose_node_goes_ends_lost(world: World, claims: Claims) -> None:
    a, b = claims.lost("a", "b")
    vm = claims.vm(a, b)
    world.settle()
    claims.node(1)
    with claims.failing(b):
        target = claims.node(2)
        claims.take_turn()
        world.nodes.delete(target)
    world.at_rest(vm.is_lost)
    world.control(vm.is_on(claims.node(2)))  # so far, b has needed no further write


@requirement("SET-12", cases=EITHER_MEMBER)
def test_half_written_move_ends_on_one_node(world: World, claims: Claims, case: int) -> None:
    a, n1 = claims.held("a")
    b, _ = claims.held("b")
    vm = claims.vm(a, b)
    n3 = claims.node(2)
    world.settle()
    with claims.failing(vm.claims[case]):
        world.nodes.delete(n1)
    world.at_rest(vm.is_on(n3))


@requirement("SET-13", proxy=True)
def test_sets_stay_whole_when_a_third_of_the_writes_fail(world: World, claims: Claims) -> None:
    # The first set has no room at first and finds some later, so every seed has a loss and a rebind.
    sizes = [3, *(world.random.randint(1, 3) for _ in range(world.random.randint(1, 3)))]
    home = claims.node(sum(sizes))
    vms = [claims.vm(*claims.hold(home, *(f"c{i}-{j}" for j in range(size)))) for i, size in enumerate(sizes)]
    everyone = [claim for vm in vms for claim in vm.claims]
    claims.node(1)  # so every seed also has room for a part of the first set
    for _ in range(world.random.randint(1, 2)):
        claims.node(world.random.randint(0, 2))
    world.settle()

    whole = _are_whole(claims, vms, gathered=()) & all_of(*(~claim.is_on(home) for claim in everyone))
    with claims.conflicts(everyone):
        world.nodes.delete(home)
        world.happens(whole, deadline=world.timing.blocked_probe)
    world.at_rest(whole)

    whole = _are_whole(claims, vms, gathered=[vm for vm in vms if world.holds(vm.is_lost)])
    with claims.conflicts(everyone):
        claims.node(3)
        claims.node(world.random.randint(0, 3))
        world.happens(whole, deadline=world.timing.blocked_probe)
    world.at_rest(whole)


def _are_whole(claims: Claims, vms: Sequence[Vm], gathered: Sequence[Vm]) -> Condition:
    """Each set is held, on one node if it is among `gathered`, or else is Lost for want of room."""
    return all_of(
        *(
            (vm.is_on_one_node if vm in gathered else vm.is_held)
            | (vm.is_lost & ~claims.gpu.has_room_for(len(vm.claims)))
            for vm in vms
        )
    )
