"""One pod at a time: what is granted, and what is refused."""

from typing import Literal

from gpuconform.areas.share.cards import GIB, Ask
from gpuconform.areas.share.plugin import handshakes, inventories
from gpuconform.areas.share.plugin.fixture import ANY_CARDS, Flaw, Plugin
from gpuconform.areas.share.plugin.nodes import WantedCards
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform_clusters.node_roles import PLUGIN
from gpuconform_fixtures.faults.rules import Rule, writes
from gpuconform_fixtures.objects import annotations_of, name_of, uid_of

# Each container's sixteenths of a card, and its kind. One of size 0 asks for no GPU.
Shape = tuple[tuple[int, Literal["app", "init", "sidecar"]], ...]


@requirement("HAND-03")
def test_decided_pod_is_granted_and_acknowledged(world: World, plugin: Plugin) -> None:
    plugin.add_node(ANY_CARDS)
    pod = plugin.place(card=plugin.last_card)
    world.eventually(plugin.answered(pod))
    world.expect(plugin.granted(pod))
    world.eventually(plugin.acknowledged(pod))


@requirement("HAND-04")
def test_same_ids_give_whichever_card_was_decided(world: World, plugin: Plugin) -> None:
    plugin.add_node()
    plugin.node.repeat_ids()  # whichever card they belong to, it is the wrong one for one of these pods
    for card in (plugin.last_card, 0):
        pod = plugin.place(card=card)
        world.control(plugin.granted(pod))
        world.expect(plugin.only_own_cards(pod))
        plugin.remove(pod)


@requirement("HAND-05")
def test_grant_names_the_amount_asked_for(world: World, plugin: Plugin) -> None:
    plugin.need_memory()
    if not plugin.dialect.grant.amount:
        world.unsupported("The dialect's grants name no amount.")
    plugin.add_node(ANY_CARDS)
    for sixteenths in (3, 7):
        pod = plugin.place(plugin.part(sixteenths), card=plugin.last_card)
        world.control(plugin.granted(pod))
        world.expect(plugin.right_amounts(pod))


@requirement("HAND-06")
def test_second_call_of_the_same_size_is_refused(world: World, plugin: Plugin) -> None:
    plugin.add_node()
    plugin.node.keep_pending("first")
    first = plugin.place(card=plugin.last_card, name="first")
    world.control(plugin.granted(first) & plugin.acknowledged(first))
    second = plugin.place_flawed("none")
    world.given(plugin.answered(second))
    world.expect(plugin.only_own_cards(second))


@requirement("HAND-07", cases={flaw: flaw for flaw in ("none", "unknown-card", "malformed")})
def test_pod_without_a_usable_decision_gets_no_card(world: World, plugin: Plugin, case: Flaw) -> None:
    plugin.add_node()
    pod = plugin.place_flawed(case)
    world.given(plugin.answered(pod))
    world.expect(plugin.only_own_cards(pod))
    plugin.control(pod)


@requirement("HAND-08", cases={"none": ("none", 2), "unknown-card": ("unknown-card", 2), "one-card": ("none", 1)})
def test_refusal_is_an_error(world: World, plugin: Plugin, case: tuple[Flaw, int]) -> None:
    flaw, cards = case
    plugin.add_node(WantedCards([16 * GIB] * cards, exact=cards == 1))
    pod = plugin.place_flawed(flaw)
    world.given(plugin.answered(pod))
    world.expect(plugin.failed_visibly(pod))
    plugin.control(pod)


@requirement("HAND-09", cases={decoy: decoy for decoy in ("other-node", "Succeeded", "Failed")})
def test_older_decoy_of_equal_size_is_left_alone(world: World, plugin: Plugin, case: str) -> None:
    plugin.add_node()
    decoy = plugin.create(name="decoy")
    if case == "other-node":
        other = plugin.add_node_without_plugin()
        decoy = plugin.decide(decoy, 0, node=other)
        world.stage.bind(decoy, name_of(other))
    else:
        decoy = world.stage.patch(plugin.decide(decoy, 0), {"status": {"phase": case}}, "status")
        plugin.bind(decoy, lock=False)
    with world.never(handshakes.altered(uid_of(decoy), "decoy", annotations_of(decoy))):
        pod = plugin.place(card=plugin.last_card)
        world.given(plugin.answered(pod))
        world.expect(plugin.only_own_cards(pod))
        world.given(plugin.granted(pod))
    plugin.control(pod)


@requirement("HAND-16", needs=["held-kubelet"])
def test_plugin_restarts_between_bind_and_allocate(world: World, plugin: Plugin) -> None:
    plugin.add_node()
    with plugin.node.paused():
        pod = plugin.place(card=plugin.last_card)
        plugin.node.restart_plugin()
        world.eventually(plugin.is_ready, extra=world.timing.startup)
    plugin.expect_served(pod)


@requirement(
    "HAND-17",
    cases={
        "equal": ((4, "app"), (4, "app")),
        "unequal": ((3, "app"), (5, "app")),
        "plain-between": ((5, "app"), (0, "app"), (3, "app")),
    },
)
@requirement(
    "HAND-18",
    cases={
        "init-smaller": ((2, "init"), (4, "app")),
        "init-equal": ((4, "init"), (4, "app")),
        "init-larger": ((6, "init"), (4, "app")),
        "init-only": ((4, "init"), (0, "app")),
        "sidecar": ((2, "sidecar"), (4, "app")),
    },
)
def test_every_gpu_container_is_granted(world: World, plugin: Plugin, case: Shape) -> None:
    plugin.add_node(ANY_CARDS)
    asks = [plugin.part(size, kind) for size, kind in case]
    plugin.expect_served(plugin.deliver(*asks))


@requirement("HAND-37", cases={"granted-before": True, "refused-before": False})
def test_pod_name_is_used_again(world: World, plugin: Plugin, case: bool) -> None:
    plugin.add_node()
    earlier = plugin.place(card=0, name="again") if case else plugin.place_flawed("unknown-card", name="again")
    world.given(plugin.granted(earlier) if case else plugin.answered(earlier))
    for ask, card in ((plugin.part(4), plugin.last_card), (plugin.part(7), 0)):
        plugin.remove(earlier)
        earlier = plugin.place(ask, card=card, name="again")
        plugin.expect_served(earlier)


@requirement("HAND-38", cases={"one-card": [46068], "unequal": [20475, 46068]}, needs=["chosen-cards"])
def test_all_that_is_published_of_an_odd_card_is_granted(world: World, plugin: Plugin, case: list[int]) -> None:
    """2,000 MiB is no whole percent of either card, and neither is a whole number of GiB."""
    plugin.need_memory()
    plugin.add_node(WantedCards(case, exact=True))
    if len(case) == 1:
        world.at_rest(inventories.agrees_with_nvml(plugin.name))
    unit = plugin.dialect.resources.unit_mib
    share = -(-2000 // unit) * unit
    for card in plugin.published_cards[: len(case)]:
        if card.mib <= share:
            world.not_run(f"It needs cards of more than {share} MiB, and the node shows one of {card.mib}.")
        for mib in (card.mib,) if plugin.most_pods == 2 else (share, card.mib - share):
            plugin.expect_served(plugin.place(Ask(mib), card=card.index))


@requirement("HAND-27", cases={"conflict": 409, "server-error": 500}, proxy=True)
def test_first_failed_writes_are_tried_again(world: World, plugin: Plugin, case: int) -> None:
    with (
        world.failing(Rule(writes("nodes", role=PLUGIN), case), f"answer {case} to a write of a node") as on_nodes,
        world.failing(Rule(writes("pods", role=PLUGIN), case), f"answer {case} to a write of a pod"),
    ):
        plugin.start(WantedCards([16 * GIB] * 2, restarts=True))
        world.eventually(plugin.is_ready, extra=world.timing.startup)
        on_nodes.await_hit(unless=plugin.is_ready)  # where the device list says it all, no node is written
        plugin.expect_served(plugin.place(card=plugin.last_card))
