"""Sets: the unattached claims that one VM names are held together or Lost together."""

from gpuconform.areas.claims.fixture import Claims
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World


@requirement("SET-01")
def test_held_claim_that_joins_a_lost_one_turns_lost(world: World, claims: Claims) -> None:
    (a,) = claims.lost("a", count=2)
    b, _ = claims.held("b")
    vm = claims.vm(a, b)
    world.at_rest(vm.is_lost)


@requirement("SET-02")
def test_set_with_a_lost_member_is_gathered_when_its_vmi_fails(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, _ = claims.held("b")
    user = claims.running(claims.vm(a), n1)
    vm = claims.vm(a, b)
    n3 = claims.node(2)
    world.settle()
    world.nodes.delete(n1)
    world.given(a.is_lost)
    claims.kubevirt.end(user, "Failed")
    world.at_rest(vm.is_on(n3))


@requirement("SET-04")
def test_set_moves_whole_off_a_deleted_node(world: World, claims: Claims) -> None:
    n1 = claims.node(2)
    vm = claims.vm(*claims.hold(n1, "a", "b"))
    claims.node(1)
    n3 = claims.node(2)
    world.settle()
    world.nodes.delete(n1)
    world.at_rest(vm.is_on(n3))


@requirement("SET-05")
def test_healthy_member_is_lost_with_its_set(world: World, claims: Claims) -> None:
    a, _ = claims.held("a")
    b, n2 = claims.held("b")
    vm = claims.vm(a, b)
    world.settle()
    world.nodes.delete(n2)
    world.at_rest(vm.is_lost)


@requirement("SET-07")
def test_lost_set_is_not_rebound_in_pieces(world: World, claims: Claims) -> None:
    vm = claims.vm(*claims.lost("a", "b"))
    world.settle()
    with world.never(vm.has_held_member):
        claims.node(1)
        claims.node(1)
    world.control(vm.is_on(claims.node(2)))


@requirement("SET-09")
def test_split_set_with_no_reason_to_leave_stays(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, n2 = claims.held("b")
    with world.never(~a.is_on(n1) | ~b.is_on(n2)):
        vm = claims.vm(a, b)
        n3 = claims.node(2)
    world.nodes.delete(n1)
    world.control(vm.is_on(n3))


@requirement("SET-10")
def test_vms_that_share_a_claim_are_lost_together(world: World, claims: Claims) -> None:
    n1 = claims.node(3)
    a, b, c = claims.hold(n1, "a", "b", "c")
    first, second = claims.vm(a, b), claims.vm(b, c)
    claims.node(2)
    world.settle()
    world.nodes.delete(n1)
    world.at_rest(first.is_lost & second.is_lost)


@requirement("SET-11")
def test_attached_claim_is_no_member(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, n2 = claims.held("b")
    c, n3 = claims.held("c")
    claims.running(claims.vm(a), n1)
    world.nodes.delete(n1)
    world.given(a.is_lost)
    claims.vm(a, b, c)
    world.at_rest(b.is_on(n2) & c.is_on(n3))
    world.nodes.delete(n2)
    world.control(b.is_lost & c.is_lost)  # the others do form a set


@requirement("SET-11")
def test_terminating_and_pending_claims_are_no_members(world: World, claims: Claims) -> None:
    (terminating,) = claims.lost("terminating", count=4)
    claims.delete(terminating, linger=True)
    (pending,) = claims.queue("pending", count=3)
    b, home = claims.held("b")
    c, _ = claims.held("c")
    claims.vm(terminating, pending, b, c)
    target = claims.node(2)
    world.settle()
    world.nodes.delete(home)
    world.at_rest(b.is_on(target) & c.is_on(target))
