"""Who may be a victim while handshakes keep pods waiting."""

from gpuconform import is_bound, is_evicted, requirement
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import Shares
from gpuconform.engine.world import World

LOW, HIGH, HIGHER = 10, 50, 90


@requirement("SHARE-41")
def test_pod_that_waits_for_another_pods_handshake_is_not_evicted(world: World, shares: Shares) -> None:
    """The first pod's handshake stays open, so the second has the last card only in the scheduler's memory."""
    node = shares.add_node(16, 16)
    for priority in (LOW, HIGH, HIGHER):
        world.priority_class(priority)
    world.settle()
    world.kubelet.pause(node.name)
    world.given(is_bound(shares.submit(16, priority=HIGHER)))
    waiting = shares.submit(16, priority=LOW)
    world.settle()
    world.wait_for_quiet()
    if world.holds(is_bound(waiting)):
        world.unsupported("The target binds a pod while another's handshake is open, so none waits for its turn.")

    with world.never(is_evicted(waiting) & ~is_bound(waiting)):
        preemptor = shares.submit(16, priority=HIGH)
    world.kubelet.resume(node.name)
    shares.control(preemptor)
    world.settle()
    world.control(is_bound(shares.submit(16, priority=HIGHER)))  # it does evict a pod that is bound


@requirement("SHARE-52", cases={"share": False, "whole-card": True})
def test_pod_evicts_all_the_shares_that_are_in_its_way(world: World, shares: Shares, case: bool) -> None:
    shares.need_sharing()
    if case:
        shares.need("whole-card")
    shares.add_node(16)
    world.priority_class(HIGH)
    world.settle()
    shares.started(*(shares.submit(amount, priority=LOW) for amount in (5, 7)))
    world.settle()
    world.eventually(is_bound(shares.submit(Ask() if case else 13, priority=HIGH)))
