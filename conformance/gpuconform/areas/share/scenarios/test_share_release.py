"""A share comes back when its pod is over, once, and no sooner. A pod of 16 needs a card on which nothing has leaked.

A leak is judged by a pod that comes after the release. Whether one that waited is woken is SHARE-43's concern alone.
"""

from collections.abc import Callable

from gpuconform import is_bound, is_evicted, is_gone, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import Shares, are_bound, are_decided
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.faults.rules import Request, Rule, writes
from gpuconform_fixtures.objects import name_of

Ending = Callable[[Shares, Obj], None]
DELETIONS: dict[str, Ending] = {"graceful": Shares.remove, "forced": lambda shares, pod: shares.remove(pod, force=True)}
EXITS: dict[str, Ending] = {
    "succeeded": lambda shares, pod: shares.world.kubelet.finish(pod),
    "failed": lambda shares, pod: shares.world.kubelet.finish(pod, "Failed"),
}


@requirement("SHARE-08", cases=DELETIONS)
def test_deletion_releases(world: World, shares: Shares, case: Ending) -> None:
    one_share_comes_back(world, shares, case)


@requirement("SHARE-09", cases=EXITS)
def test_finished_pod_releases(world: World, shares: Shares, case: Ending) -> None:
    one_share_comes_back(world, shares, case)


def one_share_comes_back(world: World, shares: Shares, end: Ending) -> None:
    """Afterwards the node's total has room for two more such pods, and its cards for one."""
    amount, count = (6, 4) if shares.can_share() else (10, 2)
    node = shares.add_node(16, 16)
    world.settle()
    end(shares, shares.hold(*[amount] * count)[0])
    world.settle()
    pods = shares.submit_each(amount, amount)
    with world.never(node.is_overcommitted | are_bound(pods)):
        world.eventually(are_bound(pods, 1))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-43", cases={"deleted": DELETIONS["graceful"], "finished": EXITS["succeeded"]}, proxy=True)
def test_release_wakes_a_waiting_pod_whichever_process_hears_of_it_last(
    world: World, shares: Shares, case: Ending
) -> None:
    processes = world.implementation.process_names("scheduler")
    for process in processes:
        shares.add_node(16)
        world.settle()
        [holder] = shares.hold(16)
        waiting = shares.submit(16)
        world.settle()
        world.wait_for_quiet()
        world.given(~is_bound(waiting))
        with world.delaying("pods", process):
            case(shares, holder)
            if len(processes) > 1:
                world.happens(is_bound(waiting), deadline=world.patience)  # the others have their turn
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
        with world.never(checks.overcommitted(node.name, terminating=True) | are_bound(pods)):
            world.given(are_decided(pods, 2))
        shares.control_with_a_new_node(*pods)


@requirement("SHARE-15")
def test_reused_name_leaks_nothing(world: World, shares: Shares) -> None:
    shares.add_node(*[16] * 4)  # room for every round, so that a leak shows at the end and not in the preparation
    world.settle()
    for _ in range(4):
        shares.remove(*shares.started(shares.submit(10, name="reused")), force=True)
    world.settle()
    world.eventually(are_bound(shares.submit_each(16, 16, 16, 16)))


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
    one, other = shares.started(shares.submit(10, priority=10), shares.submit(10, priority=10))
    world.priority_class(1000)
    world.settle()
    with world.never(is_evicted(one) & is_evicted(other)):
        preemptor = shares.submit(10, priority=1000)
        world.eventually(is_bound(preemptor))
        world.expect(are_decided([preemptor]) & ~node.is_overcommitted & (is_evicted(one) | is_evicted(other)))
    shares.control_with_a_new_node()


@requirement("SHARE-33", proxy=True)
def test_deletion_that_a_broken_watch_missed_releases(world: World, shares: Shares) -> None:
    shares.add_node(16)
    world.settle()
    [holder] = shares.hold(16)
    world.settle()
    with world.breaking("pods"):
        shares.remove(holder)
    world.settle()
    world.eventually(is_bound(shares.submit(16)))


@requirement("SHARE-55", proxy=True)
def test_pod_that_is_deleted_as_it_is_placed_leaves_nothing_behind(world: World, shares: Shares) -> None:
    """It goes while the scheduler's first write to it is on its way, be that its decision or its Binding."""
    shares.add_node(16)
    world.settle()
    unsent = shares.pod(16, name="doomed")

    def delete(_: Request) -> None:
        if pod := world.stage.api.get(POD, name_of(unsent), world.namespace):
            world.stage.delete(pod, grace=0)

    rule = Rule(writes("pods", name=name_of(unsent), role="scheduler"), harmless=True, then=delete)
    with world.failing(rule, "delete pod doomed as it is written to"):
        world.given(is_gone(world.submit(unsent, wait=False)))
    world.sleep(world.patience)  # a scheduler may deal with a failed write only after a pause
    world.settle()
    world.eventually(is_bound(shares.submit(16)))
