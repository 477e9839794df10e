"""Orders: who gets room first, and what those who wait are told."""

from gpuconform.areas.claims.fixture import Claims
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World


@requirement("ORD-01")
def test_order_waits_until_it_fits(world: World, claims: Claims) -> None:
    n1 = claims.node(1)
    world.settle()
    large = claims.order("large", count=2)
    world.eventually(~large.exists | (large.is_in_phase("Pending") & large.is_waiting("Capacity")))
    world.eventually(claims.order("small", fits=True).is_on(n1))
    n2 = claims.node(2)
    claims.insist(large)
    world.at_rest(large.is_on(n2))


@requirement("ORD-02")
def test_lost_set_goes_before_an_order_and_past_a_larger_claim(world: World, claims: Claims) -> None:
    """One order is older than the set and one is younger, so no plain order by age or name serves the set first."""
    (large,) = claims.lost("a-large", count=4)
    (older,) = claims.queue("b-order", count=2)
    world.next_second()
    (c, n1), (d, n2) = claims.held("c"), claims.held("d")  # on nodes that are too small for the order
    vm = claims.vm(c, d)
    world.settle()
    world.nodes.delete(n1)
    world.nodes.delete(n2)
    world.given(vm.is_lost)
    (younger,) = claims.queue("e-order")
    world.settle()
    node = claims.node(2)
    world.at_rest(vm.is_on(node) & large.is_lost & ~older.is_held & ~younger.is_held)


@requirement("ORD-03")
def test_older_order_goes_first_and_the_fullest_node_is_taken(world: World, claims: Claims) -> None:
    # Names run against the right answers, so that neither comes out right by the alphabet.
    older, younger = claims.queue("y-older", "x-younger", count=2, in_turn=True)
    world.settle()
    fullest = claims.node(3, name="m-fullest")
    world.eventually(older.is_on(fullest))
    claims.delete(younger)
    claims.node(4, name="a-empty")
    claims.node(4, name="z-empty")
    world.settle()
    world.eventually(claims.order("next", fits=True).is_on(fullest))


@requirement("ORD-04")
def test_waiting_and_free_counts_follow_the_nodes(world: World, claims: Claims) -> None:
    vm = claims.vm(*claims.lost("a", "b"))
    world.settle()
    world.eventually(vm.is_waiting("Capacity") & claims.gpu.offers(free=0, most=0))
    small = claims.node(1)
    claims.node(1)
    world.eventually(vm.is_waiting("Capacity") & claims.gpu.offers(free=2, most=1))
    claims.node(5)
    world.eventually(vm.is_held & ~vm.has_waiting_member & claims.gpu.offers(free=5, most=3))
    world.nodes.cordon(small)
    world.at_rest(~vm.has_waiting_member & claims.gpu.offers(free=4, most=3))
