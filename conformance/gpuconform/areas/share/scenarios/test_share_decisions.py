"""A pod that fits gets a card, and the decision is there in time, makes sense and stays."""

from gpuconform import any_of, is_bound, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import NO_GPU, Ask
from gpuconform.areas.share.fixture import ARRIVALS, Shares, are_bound, are_decided, uids
from gpuconform.engine.world import World
from gpuconform_fixtures.objects import name_of, uid_of


@requirement("SHARE-01")
def test_request_that_fits_is_bound(world: World, shares: Shares) -> None:
    shares.add_node(16)
    world.settle()
    world.eventually(is_bound(shares.submit(4)))


@requirement("SHARE-02", cases=ARRIVALS)
def test_decision_is_on_the_pod_when_it_is_bound(world: World, shares: Shares, case: bool) -> None:
    shares.add_node(16, 16, 16)
    world.settle()
    pods = shares.submit_each(4, 10, 16, one_by_one=case)
    world.given(are_bound(pods))
    world.expect(~checks.undecided_bind(uids(pods)))  # the invariant has judged each pod's first bound version


@requirement("SHARE-03")
def test_decision_names_a_card_of_the_node_and_the_amount(world: World, shares: Shares) -> None:
    shares.add_node(16)
    shares.add_node(24, 24, 24)
    world.settle()
    pods = shares.submit_each(13, 14, 15, 16)  # no two fit one card, so every card is named
    world.given(are_decided(pods))
    world.expect(~checks.flawed_decision(uids(pods)))


@requirement("SHARE-03", cases={"three-quarters": (75, 16, 14, 18), "whole": (100, 16, 18, 14)})
def test_percentage_is_of_the_card_that_is_given(world: World, shares: Shares, case: tuple[int, ...]) -> None:
    """Three quarters of any of these cards fit every one, so that a wrong amount is booked and not left waiting."""
    percent, *cards = case
    if not (shares.dialect.resources.percent and shares.section.memory):
        world.unsupported("The target takes no request for a percentage of a card.")
    shares.add_node(*cards)
    world.settle()
    pods = shares.submit_each(*[Ask(percent=percent)] * 3)  # no two fit one card, so every card is named
    with world.never(checks.flawed_decision(uids(pods))):
        if not world.happens(are_decided(pods, 1)):
            world.unsupported("The target binds no pod that asks for a percentage of a card.")
        world.given(are_decided(pods))
    shares.control_with_a_new_node()


@requirement("SHARE-11")
def test_decision_stays_through_updates_and_later_scheduling(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16)
    world.settle()
    first, second = shares.hold(10) + shares.hold(10)
    with world.never(checks.changed_decision(uid_of(second), name_of(second))):
        world.nodes.label(node.obj, {"gpuconform.io/touched": "true"})
        world.stage.patch(second, {"metadata": {"labels": {"gpuconform.io/touched": "true"}}})
        shares.remove(first)
        world.settle()
        shares.hold(10)
    shares.control_with_a_new_node()


@requirement("SHARE-11", needs=["restart"])
def test_decision_stays_through_a_restart(world: World, shares: Shares) -> None:
    shares.add_node(16, 16)
    world.settle()
    first, second = shares.hold(10) + shares.hold(10)
    shares.remove(first)
    with world.never(checks.changed_decision(uid_of(second), name_of(second))):
        world.restart("scheduler")
        world.settle()
        world.given(is_bound(shares.submit(10)))
    shares.control_with_a_new_node()


@requirement("SHARE-11")
def test_decision_stays_through_a_preemption_that_cannot_succeed(world: World, shares: Shares) -> None:
    shares.need("preemption")
    shares.need_sharing()
    shares.add_node(16)
    world.settle()
    low, _ = shares.started(shares.submit(6, priority=10), shares.submit(8, priority=1000))
    with world.never(checks.changed_decision(uid_of(low), name_of(low))):
        preemptor = shares.submit(10, priority=100)
    shares.remove(preemptor)
    world.control(is_bound(shares.submit(8, priority=100)))  # one that can succeed does evict


@requirement("SHARE-12")
def test_pod_without_a_gpu_request_gets_no_decision(world: World, shares: Shares) -> None:
    shares.add_node(16)
    world.settle()
    plain = shares.submit(NO_GPU)
    with world.never(are_decided([plain])):
        world.given(is_bound(plain))
    world.control(are_decided([shares.submit(4)]))


@requirement("SHARE-12")
def test_gpu_pod_does_not_land_on_a_node_without_cards(world: World, shares: Shares) -> None:
    shares.add_node(16)
    bare = [world.nodes.add(), shares.add_node().obj, shares.add_node_without_inventory(16, 16)]
    world.settle()
    pods = shares.submit_each(10, 10)
    with world.never(any_of(*(is_bound(pod, node) for pod in pods for node in bare))):
        world.given(are_bound(pods, 1))
    shares.control_with_a_new_node(*pods)


@requirement("SHARE-16")
def test_malformed_decisions_do_not_stop_scheduling(world: World, shares: Shares) -> None:
    odd = shares.add_node(*[16] * 8)
    world.settle()
    for card, text in enumerate(("", "x", "-1", "99", "0,,", ",:;", "9" * 30)):
        if not shares.dialect.decision.in_labels or text.isalnum():  # no other is a label that names anything
            shares.plant(odd, card, 1, decision=text)
    shares.add_node(16)  # a careful scheduler may well shun the odd node
    world.settle()
    world.eventually(is_bound(shares.submit(10)))


@requirement("SHARE-16")
def test_card_count_of_zero_under_running_pods_does_not_stop_scheduling(world: World, shares: Shares) -> None:
    odd = shares.add_node(16, 16)
    world.settle()
    leaving, _ = shares.hold(10, 10)
    shares.republish(odd, ())
    world.settle()
    shares.remove(leaving)
    shares.add_node(16, 16)  # a queue's quota is the cluster's total, and the pod that stays still counts against it
    world.settle()
    world.eventually(is_bound(shares.submit(10)))
