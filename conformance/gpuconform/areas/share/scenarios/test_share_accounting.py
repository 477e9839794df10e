"""No card is given more than it has.

Each scenario leaves room in the node's total, or ordinary accounting by node would hide a fault in accounting by card.
Two pods of 10 never fit one card of 16.
"""

from typing import Literal

from gpuconform import is_bound, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import ARRIVALS, CardNode, Shares, are_bound, are_decided, uids
from gpuconform.engine.world import World
from gpuconform_fixtures.objects import merge_patch

MOST_SLOTS = 20


def only_the_free_cards_are_given(world: World, shares: Shares, node: CardNode, *, free: int) -> None:
    pods = shares.submit_each(*[10] * (free + 1))
    with world.never(node.is_overcommitted | are_bound(pods)):
        world.given(are_decided(pods, free))
    shares.control_with_a_new_node(*pods)


def has_to_wait(world: World, shares: Shares, amount: int) -> None:
    pod = shares.submit(amount)
    with world.never(is_bound(pod)):
        world.settle()
    shares.add_node(max(amount, 16))
    shares.control(pod)


@requirement("SHARE-04", cases=ARRIVALS)
def test_third_pod_waits_although_the_node_has_room(world: World, shares: Shares, case: bool) -> None:
    node = shares.add_node(16, 16)
    world.settle()
    pods = shares.submit_each(10, 10, 10, one_by_one=case)
    with world.never(node.is_overcommitted | are_bound(pods)):
        world.given(are_decided(pods, 2))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-04")
def test_small_card_is_not_taken_for_a_large_one(world: World, shares: Shares) -> None:
    shares.need_sharing(1)
    node = shares.add_node(16, 8, 16)
    world.settle()
    only_the_free_cards_are_given(world, shares, node, free=2)


@requirement("SHARE-35", cases={"init-container": "init", "app-container": "app"})
def test_container_with_no_gpu_hides_no_share(world: World, shares: Shares, case: Literal["init", "app"]) -> None:
    """It is judged by the later bind, since the pod's own decision may be unreadable."""
    shares.add_node(16, 16)
    world.settle()
    shares.hold(11)
    pod = shares.submit(shares.ask(0, case), 10)
    world.given(is_bound(pod) & checks.admitted_pods(uids([pod])))
    world.settle()
    has_to_wait(world, shares, 10)


@requirement("SHARE-36")
def test_decision_on_an_unbound_pod_is_not_trusted(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16)
    world.settle()
    shares.plant(node, 0, 16)
    world.settle()
    with world.if_allowed("a new pod that has a decision"):
        pod = shares.submit(10, patch={"metadata": shares.decision_for(node, 0, 10)})
    with world.never(node.gives(0, [pod])):
        world.settle()
    shares.remove(pod)
    shares.control_with_a_new_node()


@requirement("SHARE-37")
def test_share_on_two_cards_is_charged_to_both(world: World, shares: Shares) -> None:
    pair = Ask(10 * shares.unit, cards=2)
    shares.need_sharing(1)
    node = shares.add_node(16, 16, 16)
    world.settle()
    first = shares.submit(pair)
    world.eventually(is_bound(first))
    world.expect(~checks.flawed_decision(uids([first])))
    shares.started(first)
    second = shares.submit(pair)
    with world.never(is_bound(second)):
        world.settle()
    shares.remove(second)
    world.settle()
    only_the_free_cards_are_given(world, shares, node, free=1)


@requirement("SHARE-38", cases={"sixteenth": (16, 94), "under-a-percent": (128, 100)})
def test_rounding_to_percents_loses_nothing(world: World, shares: Shares, case: tuple[int, int]) -> None:
    """Rounded down to a whole percent, the small share leaves room for the request. In truth it does not."""
    mib, percent = 16 * shares.unit // case[0], case[1]
    shares.need_sharing()
    if mib % shares.dialect.resources.unit_mib:
        world.unsupported("The dialect's unit of memory is too large for such a share.")
    shares.add_node(16, 16)
    world.settle()
    shares.hold(16)
    shares.hold(Ask(mib))
    pod = shares.submit(Ask(percent=percent))
    with world.never(is_bound(pod)):
        world.settle()
    shares.add_node(16)
    shares.control(pod)


@requirement("SHARE-05")
def test_share_larger_than_any_card_waits(world: World, shares: Shares) -> None:
    shares.need_sharing(1)
    shares.add_node(16, 16)
    world.settle()
    has_to_wait(world, shares, 20)


@requirement("SHARE-05")
def test_share_too_large_for_32_bits_waits(world: World, shares: Shares) -> None:
    shares.need_sharing(1)
    shares.add_node(16, 16)
    world.settle()
    huge = shares.submit(Ask(shares.dialect.resources.unit_mib << 32))
    with world.never(is_bound(huge)):
        world.settle()
    shares.remove(huge)
    shares.control(shares.submit(10))


@requirement("SHARE-06", cases=ARRIVALS)
def test_two_halves_fill_one_card(world: World, shares: Shares, case: bool) -> None:
    shares.need_sharing()
    shares.add_node(16)
    world.settle()
    world.eventually(are_bound(shares.submit_each(8, 8, one_by_one=case)))


@requirement("SHARE-07", cases={"pods-arrive": False, "node-opens": True})
def test_burst_of_twice_the_capacity_overcommits_no_card(world: World, shares: Shares, case: bool) -> None:
    amount, fitting = (6, 8) if shares.can_share() else (10, 4)
    node = shares.add_node(16, 16, 16, 16)
    world.nodes.cordon(node.obj, case)  # then the scheduler meets all the pods at once, however slowly they are created
    world.settle()
    pods = shares.submit_each(*[amount] * (2 * fitting))
    with world.never(node.is_overcommitted | are_bound(pods, fitting + 1)):
        world.nodes.cordon(node.obj, False)
        world.given(are_decided(pods, fitting))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-13")
def test_overfull_card_takes_no_more(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16, 16, 16)
    world.settle()
    shares.plant(node, 0, 9)
    shares.plant(node, 0, 9)
    world.settle()
    pods = shares.submit_each(10, 10, 10, 10)
    with world.never(node.gives(0, pods) | are_bound(pods)):
        world.settle()
    shares.add_node(16, 16, 16, 16, 16)  # a careful scheduler may well shun the whole of the first node
    world.control(are_bound(pods), fallback=lambda: is_bound(shares.submit(10)))


@requirement("SHARE-14")
def test_accounting_survives_a_node_update(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16, 16, 16)
    world.settle()
    shares.hold(10, 10)
    world.settle()
    world.nodes.label(node.obj, {"gpuconform.io/touched": "true"})
    world.settle()
    only_the_free_cards_are_given(world, shares, node, free=2)


@requirement("SHARE-17")
def test_removed_card_is_not_given(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16, 16)
    world.settle()
    shares.remove(*shares.hold(10))  # some schedulers read a node's cards only when they first use it
    shares.republish(node, node.cards[:2])
    world.settle()
    pods = shares.submit_each(10, 10, 10)
    with world.never(node.gives(2, pods)):
        world.given(are_decided(pods, 2))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-22", cases=ARRIVALS)
def test_whole_cards_are_distinct_and_held_by_nobody_else(world: World, shares: Shares, case: bool) -> None:
    node = shares.add_node(*[16] * 8)  # so many that a scheduler which draws cards by lot is hardly ever lucky
    world.settle()
    pods = shares.hold(Ask(cards=2)) + shares.submit_each(*[Ask()] * 7, one_by_one=case)
    with world.never(node.is_overcommitted | checks.flawed_decision(uids(pods)) | are_bound(pods)):
        world.given(are_decided(pods, 7))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-22", cases={"share-first": False, "whole-first": True})
def test_whole_card_and_share_keep_apart(world: World, shares: Shares, case: bool) -> None:
    shares.need_sharing(1)
    shares.add_node(16)
    world.settle()
    shares.hold(Ask() if case else 1)
    pod = shares.submit(1 if case else Ask())
    with world.never(is_bound(pod)):
        world.settle()
    shares.add_node(16)
    shares.control(pod)


@requirement("SHARE-24")
def test_every_app_container_is_charged(world: World, shares: Shares) -> None:
    shares.need_sharing()
    shares.add_node(16, 16)
    world.settle()
    shares.hold(11)
    shares.started(shares.submit(6, 6))
    has_to_wait(world, shares, 6)


@requirement("SHARE-25")
def test_running_init_container_is_charged(world: World, shares: Shares) -> None:
    shares.need_sharing()
    shares.add_node(16, 16)
    world.settle()
    shares.hold(11)
    world.kubelet.hold_in_init("initialising")
    shares.started(shares.submit(shares.ask(12, "init"), 4, name="initialising"))
    has_to_wait(world, shares, 6)


@requirement("SHARE-25")
def test_init_container_runs_beside_an_earlier_sidecar(world: World, shares: Shares) -> None:
    """Where containers get cards of their own, the pod fits."""
    shares.need_sharing()
    node = shares.add_node(16, 16)
    world.settle()
    with world.never(node.is_overcommitted):
        pod = shares.submit(shares.ask(6, "sidecar"), shares.ask(12, "init"), 2)
    shares.remove(pod)
    shares.control_with_a_new_node()


@requirement("SHARE-50")
def test_init_containers_do_not_add_up(world: World, shares: Shares) -> None:
    shares.need_sharing(3)
    shares.add_node(16)
    world.settle()
    world.eventually(is_bound(shares.submit(shares.ask(9, "init"), shares.ask(12, "init"), 7)))


@requirement("SHARE-25")
def test_sidecar_adds_to_the_app_containers(world: World, shares: Shares) -> None:
    shares.need_sharing()
    shares.add_node(16, 16, 16)
    world.settle()
    shares.hold(11, 11)
    shares.started(shares.submit(shares.ask(8, "sidecar"), 8))
    has_to_wait(world, shares, 6)


@requirement("SHARE-53", cases={"running": False, "terminating": True})
def test_share_waits_for_the_cpu_that_another_pod_holds(world: World, shares: Shares, case: bool) -> None:
    node, cpu = shares.add_node(16), {"cpu": "6"}
    world.nodes.set_resources(node.obj, {"cpu": 10})
    holder = world.plant(world.pod("holder", cpu), node.obj)
    unsent = shares.pod(10)
    unsent["spec"]["containers"][0] = merge_patch(unsent["spec"]["containers"][0], {"resources": {"limits": cpu}})
    with world.kubelet.lingering(holder):
        if case:
            world.stage.delete(holder)
        world.settle()
        pod = world.submit(unsent)
        with world.never(is_bound(pod)):
            world.settle()
    shares.control_with_a_new_node(pod)


@requirement("SHARE-54", cases={"one-container": 1, "two-containers": 2})
def test_card_takes_no_more_containers_than_it_has_slots(world: World, shares: Shares, case: int) -> None:
    """The second card is too small for any share. It is there so that the node's own count of slots is not reached."""
    slots = shares.dialect.inventory.slots
    if not (shares.dialect.lists_cards and 1 < slots <= MOST_SLOTS):
        world.unsupported(f"The dialect's inventory gives a card no number of slots from 2 to {MOST_SLOTS}.")
    shares.need_sharing(slots)
    if case > 1:
        shares.need("multi-container")
    shares.add_node(2 * slots + 4, 1)
    world.settle()
    shares.started(*(shares.submit(*[2] * min(case, slots - taken)) for taken in range(0, slots, case)))
    has_to_wait(world, shares, 2)
