"""Several pods wait on one node, and a call does not say which of them it is for."""

import contextlib

from gpuconform.areas.common.pods import is_bound
from gpuconform.areas.share.fixture import are_bound
from gpuconform.areas.share.plugin import handshakes
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform.judge.conditions import any_of
from gpuconform_clusters.kinds import Obj


def bind_younger_first(world: World, plugin: Plugin, *, relist: bool) -> tuple[Obj, Obj]:
    """Two equal pods that cannot share a card. A scheduler may hold the older back until the younger is served."""
    large = plugin.part(10)
    if not plugin.has_scheduler:
        older, younger = plugin.create(large, name="a-older"), plugin.create(large, name="b-younger")
        for card, pod in enumerate((younger, older) if relist else (older, younger)):
            plugin.decide(pod, card)  # so that the pod decided last is admitted first
        plugin.queue(younger, older, relist=relist)
        return older, younger
    plugin.meet_scheduler()
    with plugin.node.paused(relist=relist):
        with plugin.held_back(large, name="a-older") as older:
            younger = plugin.submit(large, name="b-younger")
            world.given(is_bound(younger))
        plugin.let_scheduler_bind(older)
    return older, younger


@requirement("HAND-10")
def test_different_sizes_in_reverse_order(world: World, plugin: Plugin) -> None:
    plugin.need_memory()
    plugin.add_node()
    pods = [plugin.decide(plugin.create(plugin.part(size)), card) for size, card in ((5, 0), (7, 1), (3, 1))]
    plugin.queue(*reversed(pods))
    plugin.expect_served(*pods)


@requirement("HAND-11", cases={"order-of-creation": True, "order-of-binds": False}, needs=["held-kubelet"])
def test_equal_sizes_do_not_swap_cards(world: World, plugin: Plugin, case: bool) -> None:
    if plugin.dialect_locks and not plugin.has_scheduler:
        world.unsupported("The dialect's lock keeps two handshakes apart, and the target has no scheduler to take it.")
    plugin.add_node()
    pods = bind_younger_first(world, plugin, relist=case)
    world.given(plugin.answered(*pods))
    world.expect(plugin.only_own_cards(*pods))
    world.control(any_of(*map(plugin.granted, pods)))


@requirement("HAND-12")
def test_directly_bound_pod_ahead_disturbs_nothing(world: World, plugin: Plugin) -> None:
    plugin.add_node()
    with plugin.node.paused():
        plugin.place_flawed("none")
        pod = plugin.place(card=plugin.last_card)
    plugin.expect_served(pod)


@requirement("HAND-12")
def test_terminating_pod_ahead_disturbs_nothing(world: World, plugin: Plugin) -> None:
    plugin.add_node()
    with plugin.node.paused():
        doomed = plugin.place(card=0, name="doomed")
        world.stage.delete(doomed)
        # A scheduler that locks waits for the holder to be served or gone.
        pod = None if plugin.takes_lock else plugin.place(card=plugin.last_card)
    if pod is None:
        plugin.remove(doomed)
    plugin.expect_served(pod or plugin.place(card=plugin.last_card))


@requirement("HAND-13", needs=["held-kubelet"])
def test_deletion_after_a_reordered_admission_frees_the_right_card(world: World, plugin: Plugin) -> None:
    plugin.need_scheduler()
    plugin.add_node()
    with world.never(handshakes.overcommitted(plugin.name)):
        older, younger = bind_younger_first(world, plugin, relist=True)
        world.given(plugin.answered(older, younger))
        plugin.remove(younger)
        world.given(plugin.granted(plugin.submit(plugin.part(10))))
    plugin.remove(older)
    world.settle()
    world.control(plugin.granted(plugin.submit()))


@requirement("HAND-13")
def test_burst_with_deletions_overcommits_no_card(world: World, plugin: Plugin) -> None:
    plugin.need_scheduler()
    plugin.add_node()
    plugin.meet_scheduler()
    with world.never(handshakes.overcommitted(plugin.name)):
        left = [plugin.submit(plugin.part(6)) for _ in range(4 * len(plugin.node.cards))]
        some_granted = any_of(*map(plugin.granted, left))
        world.given(any_of(*map(plugin.answered, left)))
        world.happens(are_bound(left, min(len(left) // 2, plugin.most_pods or len(left))), deadline=world.patience)
        world.wait_for_quiet()  # from here on the cards are full, and each deletion lets one more pod in
        while left:
            world.given(any_of(*map(plugin.answered, left)))
            done = world.random.choice([pod for pod in left if world.holds(plugin.answered(pod))])
            world.stage.delete(done)
            left.remove(done)
        world.given(some_granted)
    world.control(plugin.granted(plugin.submit()))


@requirement(
    "HAND-14",
    cases={"equal": ([4] * 8, False), "mixed": ([1, 2, 3] * 2, False), "busy-kubelet": ([8] * 4, True)},
)
def test_burst_that_fits_is_granted(world: World, plugin: Plugin, case: tuple[list[int], bool]) -> None:
    sizes, busy = case
    plugin.need_scheduler()
    plugin.add_node()
    plugin.meet_scheduler()
    with plugin.node.paused() if busy else contextlib.nullcontext():
        pods = [plugin.submit(plugin.part(size)) for size in sizes[: plugin.most_pods]]
        if busy:
            plugin.let_scheduler_bind(*pods)
    world.eventually(plugin.answered(*pods))
    world.expect(plugin.granted(*pods))


@requirement("HAND-19", cases={"two-containers": "app", "init-container": "init"})
def test_other_shape_ahead_does_not_take_a_decision(world: World, plugin: Plugin, case: str) -> None:
    plugin.need_memory()
    plugin.add_node()
    asks = (plugin.part(4), plugin.part(4)) if case == "app" else (plugin.part(4, "init"), plugin.part(6))
    plain = plugin.decide(plugin.create(plugin.part(4), name="plain"), plugin.last_card)
    shaped = plugin.decide(plugin.create(*asks, name="shaped"), 0)
    plugin.queue(shaped, plain)
    world.given(plugin.answered(shaped, plain))
    world.expect(plugin.only_own_cards(shaped, plain))
    plugin.control(shaped, plain)
