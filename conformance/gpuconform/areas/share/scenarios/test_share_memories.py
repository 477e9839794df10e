"""What a scheduler knows of cards follows the cluster: nodes and cards that come or return, and equal names."""

import contextlib
from collections.abc import Callable, Iterator

from gpuconform import is_bound, requirement
from gpuconform.areas.common import outages
from gpuconform.areas.share.cards import make_cards
from gpuconform.areas.share.fixture import CardNode, Shares, are_bound
from gpuconform.engine.world import World


def exactly_the_free_cards_are_given(world: World, shares: Shares, node: CardNode, *, free: int) -> None:
    world.settle()
    pods = shares.submit_each(*[10] * (free + 1))
    with world.never(node.is_overcommitted):
        world.eventually(are_bound(pods, free))
    shares.control_with_a_new_node(*pods)


@contextlib.contextmanager
def without_cards(shares: Shares, node: CardNode) -> Iterator[None]:
    shares.republish(node, ())
    yield
    shares.republish(node, node.cards)


@contextlib.contextmanager
def unregistered(shares: Shares, node: CardNode) -> Iterator[None]:
    """The Node is deleted while its pods run on, for long enough that a periodic clean-up has its turn."""
    world = shares.world
    world.nodes.delete(node.obj)
    yield
    world.sleep(world.patience)
    shares.add_node(*(card.mib for card in node.cards), name=node.name.removeprefix(world.stage.name("")), unit=1)


Outage = Callable[[Shares, CardNode], contextlib.AbstractContextManager[None]]
OUTAGES: dict[str, Outage] = {
    "not-ready": lambda shares, node: outages.not_ready(shares.world, node.obj),
    "without-cards": without_cards,
    "unregistered": unregistered,
}


@requirement("SHARE-47", cases=OUTAGES)
def test_node_that_returns_has_its_cards_and_their_holders(world: World, shares: Shares, case: Outage) -> None:
    node = shares.add_node(16, 16, 16)
    world.settle()
    shares.hold(10)
    world.settle()
    with case(shares, node):
        world.settle()
    exactly_the_free_cards_are_given(world, shares, node, free=2)


@requirement("SHARE-47")
def test_holder_that_is_known_before_its_nodes_cards_is_charged(world: World, shares: Shares) -> None:
    """As for a scheduler that starts while the node's device plugin does."""
    bare = shares.add_node()
    node = CardNode(bare.obj, make_cards(bare.name, [16 * shares.unit] * 3))
    shares.create_on(node, 0, 10)
    world.settle()
    shares.republish(node, node.cards)
    exactly_the_free_cards_are_given(world, shares, node, free=2)


@requirement("SHARE-51", proxy=True)
def test_pod_that_a_namesake_replaced_unseen_holds_nothing(world: World, shares: Shares) -> None:
    """Only the new list shows that the pod of this name is another one, on another card."""
    node = shares.add_node(16, 16, 16)
    world.settle()
    old = shares.plant(node, 0, 10, name="holder")
    world.settle()
    with world.breaking("pods"):
        shares.remove(old, force=True)
        shares.plant(node, 1, 10, name="holder")
    exactly_the_free_cards_are_given(world, shares, node, free=2)


@requirement("SHARE-48")
def test_card_that_is_added_is_given(world: World, shares: Shares) -> None:
    node = shares.add_node(16)
    world.settle()
    shares.hold(10)
    shares.republish(node, make_cards(node.name, [node.cards[0].mib] * 2))
    exactly_the_free_cards_are_given(world, shares, node, free=1)


@requirement("SHARE-49")
def test_pods_of_one_name_in_two_namespaces_are_two_pods(world: World, shares: Shares) -> None:
    node, other = shares.add_node(16, 16, 16), {"metadata": {"namespace": world.stage.add_namespace("other")}}
    world.settle()
    shares.started(shares.submit(10, name="twin"))
    shares.remove(*shares.started(shares.submit(10, name="twin", patch=other)))
    exactly_the_free_cards_are_given(world, shares, node, free=2)


@requirement("SHARE-46")
def test_pod_that_is_refused_for_good_does_not_keep_its_card(world: World, shares: Shares) -> None:
    shares.add_node(16)
    world.settle()
    world.need_no_strict_queue()
    unsent = shares.pod(10)
    with world.refusing(unsent, "bind") as fault:
        world.submit(unsent)
        fault.await_hit()
        world.next_second()  # or a tie in age could let the next pod pass it by chance
        world.eventually(is_bound(shares.submit(10)))
