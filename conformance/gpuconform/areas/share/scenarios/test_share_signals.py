"""What keeps a scheduler off a card that has room: a health signal, a node lock, or a write that fails."""

from gpuconform import is_bound, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import NO_GPU
from gpuconform.areas.share.fixture import Amount, Shares, are_bound, are_decided, uids
from gpuconform.engine.world import World


@requirement("SHARE-20", cases={"first": 0, "last": 1})
def test_unhealthy_card_gets_no_pod(world: World, shares: Shares, case: int) -> None:
    node = shares.add_node(16, 16)
    shares.signal_health(node, {case})
    pods = shares.submit_each(10, 10)
    with world.never(node.gives(case, pods) | are_bound(pods)):
        world.settle()
    shares.add_node(16, 16, 16)
    world.control(are_bound(pods), fallback=lambda: is_bound(shares.submit(10)))


@requirement("SHARE-21", cases={"cleared": None, "emptied": ()})
def test_other_card_stays_usable_and_the_sick_one_returns(world: World, shares: Shares, case: tuple[()] | None) -> None:
    node = shares.add_node(16, 16)
    shares.signal_health(node, {0})
    first = shares.submit(10)
    world.eventually(is_bound(first))
    world.given(node.gives(1, [first]))
    shares.signal_health(node, case)
    world.eventually(is_bound(shares.submit(10)))


@requirement("SHARE-26")
def test_fresh_lock_of_another_holder_keeps_pods_off(world: World, shares: Shares) -> None:
    is_kept_off_by_a_lock(world, shares, 10)


@requirement("SHARE-26")
def test_pod_whose_only_gpu_container_is_an_init_container_heeds_the_lock(world: World, shares: Shares) -> None:
    shares.need("init-container")
    is_kept_off_by_a_lock(world, shares, shares.ask(10, "init"), NO_GPU)


def is_kept_off_by_a_lock(world: World, shares: Shares, *containers: Amount) -> None:
    expiry, node = shares.lock_expiry, shares.add_node(16, 16)
    taken = world.stage.journal.now()
    shares.lock(node)
    world.settle()
    pod = shares.submit(*containers)
    fresh_for = expiry - 1 - (world.stage.journal.now() - taken)  # a lock's time is rounded down to a second
    if fresh_for <= 0:
        world.not_run(f"A lock that expires after {expiry:g} s is stale before the scheduler has settled.")
    is_fresh = world.within(fresh_for, "the lock")
    with world.never(is_bound(pod) & is_fresh):
        world.settle()
    world.given(is_fresh | ~is_bound(pod))  # a bind after the lock's expiry shows nothing, either way
    shares.unlock(node)
    shares.control(pod)


@requirement("SHARE-27")
def test_stale_lock_is_broken(world: World, shares: Shares) -> None:
    shares.lock(shares.add_node(16, 16), age=shares.lock_expiry + 60)
    world.settle()
    world.eventually(is_bound(shares.submit(10)))


@requirement("SHARE-28")
def test_pod_whose_decision_cannot_be_patched_is_not_bound_without_one(world: World, shares: Shares) -> None:
    """A Binding can carry the decision itself, and a scheduler that sends it so may go ahead."""
    shares.add_node(16)
    world.settle()
    unsent = shares.pod(10)
    with world.refusing(unsent, "update") as fault:
        pod = world.submit(unsent)
        with world.never(checks.undecided_bind(uids([pod]))):
            fault.await_hit(unless=are_decided([pod]))
            world.settle()
    shares.control_with_a_new_node(pod)  # whether the failed attempt left anything on the first is not asked here


@requirement("SHARE-29", cases={"pod-stays": False, "pod-deleted": True})
def test_refused_binding_leaves_nothing_behind(world: World, shares: Shares, case: bool) -> None:
    shares.add_node(16, 16)
    world.settle()
    unsent = shares.pod(16)
    with world.refusing(unsent, "bind") as fault:
        refused = world.submit(unsent)
        fault.await_hit()
        world.settle()
        world.wait_for_quiet()
        world.given(~is_bound(refused))
        if case:
            shares.remove(refused)
    world.settle()
    world.eventually(are_bound([refused, *shares.submit_each(16, 16)], 2))  # the refused one may be backing off
