"""A scheduler that starts, or takes over, knows the cards and who holds them."""

import contextlib

from gpuconform import is_bound, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.fixture import CardNode, Shares, are_bound, are_decided, uids
from gpuconform.engine.world import World


@requirement("SHARE-18", needs=["restart"])
def test_use_is_rebuilt_after_a_restart(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16, 16, 16)
    world.settle()
    shares.hold(10, 10)
    world.restart("scheduler")
    world.settle()
    pods = shares.submit_each(10, 10, 10)
    with world.never(node.is_overcommitted | are_bound(pods) | checks.undecided_bind(uids(pods))):
        world.given(are_decided(pods, 2))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-19", needs=["restart"])
def test_room_freed_while_the_scheduler_was_down_is_used(world: World, shares: Shares) -> None:
    shares.add_node(16, 16)
    world.settle()
    deleted, finished = shares.hold(16, 16)
    pods = [shares.submit(16)]
    world.settle()
    with world.stopped("scheduler"):
        shares.remove(deleted)
        world.kubelet.finish(finished)
        pods.append(shares.submit(16))
    world.eventually(are_bound(pods), extra=world.timing.startup + world.timing.inventory_lag)


@requirement("SHARE-42", needs=["restart"])
def test_scheduler_starts_on_a_cluster_that_has_nodes_and_pods(world: World, shares: Shares) -> None:
    """It never sees the node or the pods change: all are in its first list."""
    with world.stopped("scheduler"):
        node = shares.add_node(16, 16, 16)
        shares.plant(node, 0, 10)
        pods = shares.submit_each(10, 10, 10)
    with world.never(node.gives(0, pods) | are_bound(pods)):
        world.given(are_decided(pods, 2), extra=world.timing.startup + world.timing.inventory_lag)
    shares.control_with_a_new_node(*pods)


def standby_takes_over(world: World, shares: Shares, node: CardNode) -> None:
    """One card of the node is free."""
    with world.stopped("scheduler"):
        pods = shares.submit_each(10, 10)
        with world.never(node.is_overcommitted | are_bound(pods)):
            world.given(are_decided(pods, 1), extra=shares.section.failover)
        shares.control_with_a_new_node(*pods)


@requirement("SHARE-31", needs=["restart"])
def test_new_leader_knows_the_cards_that_the_old_one_gave(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16)
    world.settle()  # the first replica has served a probe, so it is the one that leads
    world.add_replica("scheduler")
    shares.hold(10)
    standby_takes_over(world, shares, node)


@requirement("SHARE-31", needs=["restart"], proxy=True)
def test_two_replicas_that_each_see_one_pod_do_not_both_give_the_last_card(world: World, shares: Shares) -> None:
    """The leader misses the second pod, and the standby misses the label that lets the first one in."""
    node, opened = shares.add_node(16, 16), {"gpuconform.io/open": "true"}
    world.settle()
    [holder] = shares.hold(10)
    first = shares.submit(10, patch={"spec": {"nodeSelector": opened}})
    standby = shares.start_standby()
    world.settle()
    world.wait_for_quiet()
    with world.never(node.is_overcommitted):
        with contextlib.ExitStack() as blinded:
            for process in world.implementation.process_names("scheduler"):
                blinded.enter_context(world.delaying("pods", process))
            for process in standby:
                blinded.enter_context(world.delaying("nodes", process))
            second = shares.submit(10)
            if world.happens(is_bound(second), deadline=world.patience):
                shares.started(second)
            world.nodes.label(node.obj, opened)
            world.happens(is_bound(first), deadline=world.patience)
        world.given(are_bound([first, second], 1))
    shares.remove(first, second)
    world.settle()
    shares.hold(10)
    shares.remove(holder)  # the free card is now the one that was taken when the standby started
    standby_takes_over(world, shares, node)
