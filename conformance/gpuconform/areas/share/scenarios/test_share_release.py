"""A share comes back when its pod is over, and no sooner. A pod of 16 needs a card on which nothing has leaked."""

from gpuconform import is_bound, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import Shares, are_bound, are_decided
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj


def full_card_and_a_waiting_pod(world: World, shares: Shares) -> tuple[Obj, Obj]:
    shares.add_node(16)
    world.settle()
    [holder] = shares.hold(16)
    waiting = shares.submit(16)
    world.settle()
    world.given(~is_bound(waiting))
    return holder, waiting


@requirement("SHARE-08", cases={"graceful": False, "forced": True})
def test_deletion_releases(world: World, shares: Shares, case: bool) -> None:
    holder, waiting = full_card_and_a_waiting_pod(world, shares)
    shares.remove(holder, force=case)
    world.eventually(is_bound(waiting))


@requirement("SHARE-09", cases={"succeeded": "Succeeded", "failed": "Failed"})
def test_finished_pod_releases(world: World, shares: Shares, case: str) -> None:
    holder, waiting = full_card_and_a_waiting_pod(world, shares)
    world.kubelet.finish(holder, case)
    world.eventually(is_bound(waiting))


@requirement("SHARE-10")
def test_terminating_pod_keeps_its_share(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16, 16, 16)
    world.settle()
    holders = shares.started(
        *(shares.submit(10, patch={"spec": {"terminationGracePeriodSeconds": 3600}}) for _ in "ab")
    )
    with world.kubelet.lingering(*holders):
        for holder in holders:
            world.stage.delete(holder)
        world.settle()
        pods = shares.submit_each(10, 10, 10)
        with world.never(checks.overcommitted(node.name, terminating=True) | are_bound(pods), controlled=True):
            world.given(are_decided(pods, 2))


@requirement("SHARE-15")
def test_reused_name_leaks_nothing(world: World, shares: Shares) -> None:
    shares.add_node(*[16] * 4)  # room for every round, so that a leak shows at the end and not in the preparation
    world.settle()
    for _ in range(4):
        shares.remove(*shares.started(shares.submit(10, name="reused")), force=True)
    world.settle()
    world.eventually(are_bound(shares.submit_each(16, 16, 16, 16)))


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


@requirement("SHARE-23")
def test_whole_cards_are_bound_and_released(world: World, shares: Shares) -> None:
    shares.add_node(16, 16)
    world.settle()
    for asks in ([Ask(cards=2)], [Ask(), Ask()], [Ask(cards=2)]):
        pods = shares.submit_each(*asks)
        world.eventually(are_bound(pods))
        shares.remove(*shares.started(*pods))
        world.settle()


@requirement("SHARE-30")
def test_share_is_won_by_preemption(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16)
    world.settle()
    shares.started(shares.submit(10, priority=10), shares.submit(10, priority=10))
    world.settle()
    preemptor = shares.submit(10, priority=1000)
    world.eventually(is_bound(preemptor))
    world.expect(are_decided([preemptor]) & ~node.is_overcommitted)


@requirement("SHARE-33", proxy=True)
def test_deletion_that_a_broken_watch_missed_releases(world: World, shares: Shares) -> None:
    holder, waiting = full_card_and_a_waiting_pod(world, shares)
    with world.proxy.broken_watches("pods"):
        shares.remove(holder)
    world.eventually(is_bound(waiting))
