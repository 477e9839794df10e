"""Cards come, go, fail and return while the plugin runs."""

from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.plugin import inventories
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.machine import Machine
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World

SIMULATED = ["simulated-node"]
OFF_THE_BUS = 79


def lose_last_card(world: World, plugin: Plugin) -> None:
    """Preparation. The plugin may mark it in any way that HAND-22 allows."""
    plugin.raise_xid(plugin.last_card, OFF_THE_BUS)
    world.given(inventories.card_unhealthy(plugin.name, plugin.last_card))


@requirement("HAND-29", cases={"last": False, "first": True}, needs=SIMULATED)
def test_card_that_comes_late_is_offered(plugin: Plugin, case: bool) -> None:
    machine = Machine(plugin, cards=1)
    machine.bring_up()
    if case:
        machine.show(machine.spare, *machine.cards)
        machine.expect_usable_after_a_shift()
        return
    machine.show(*machine.cards, machine.spare)
    machine.expect_usable()
    if plugin.claims("health"):
        plugin.raise_xid(1, OFF_THE_BUS)
        machine.expect(inventories.card_unhealthy(plugin.name, 1))


@requirement("HAND-29", cases={"no-card": True, "no-driver": False}, needs=SIMULATED)
def test_plugin_starts_before_any_card(plugin: Plugin, case: bool) -> None:
    machine = Machine(plugin)
    machine.start_plugin_too_early(driver=case)
    machine.show(*machine.cards)
    machine.expect_usable()


@requirement("HAND-29", needs=SIMULATED)
def test_scheduler_uses_a_card_that_comes_late(world: World, plugin: Plugin) -> None:
    plugin.need_scheduler()
    machine = Machine(plugin, cards=1)
    machine.bring_up()
    whole = Ask(plugin.published_cards[0].mib) if plugin.section.memory else Ask()
    plugin.meet_scheduler()
    world.given(plugin.granted(plugin.submit(whole, name="first-comer")))
    machine.show(*machine.cards, machine.spare)
    machine.expect(plugin.offers_cards())
    plugin.meet_scheduler()
    plugin.expect_served(plugin.submit(whole))


@requirement("HAND-33", cases={"last": 2, "first": 0}, needs=SIMULATED)
def test_card_goes_and_returns(plugin: Plugin, case: int) -> None:
    machine = Machine(plugin, cards=3)
    machine.bring_up()
    machine.show(*(card for card in machine.cards if card.index != case))
    machine.expect_usable_after_a_shift(gone=case)
    machine.show(*machine.cards)
    machine.expect_usable_after_a_shift()


@requirement("HAND-33", needs=SIMULATED)
def test_card_is_replaced_by_its_like(world: World, plugin: Plugin) -> None:
    if not plugin.dialect.lists_cards:
        world.unsupported("The dialect's inventory looks the same with another card of the same size.")
    machine = Machine(plugin)
    machine.bring_up()
    if not any(card.uuid for card in plugin.published_cards):
        world.unsupported("The inventory names no UUIDs, so it looks the same with another card of the same size.")
    machine.show(machine.cards[0], machine.spare)
    machine.expect_usable()


@requirement("HAND-33", cases={"while-running": False, "before-the-start": True}, needs=SIMULATED)
def test_card_that_fell_off_the_bus_recovers(world: World, plugin: Plugin, case: bool) -> None:
    machine = Machine(plugin)
    if case:
        plugin.raise_xid(1, OFF_THE_BUS)
        machine.start_plugin()
        world.happens(plugin.offers_cards(1), deadline=world.timing.first_contact)  # HAND-34 asks for that
    else:
        machine.bring_up()
        lose_last_card(world, plugin)
    machine.show(*machine.cards)
    machine.expect_usable()


@requirement("HAND-34", cases={each: each for each in ("kubelet", "plugin", "node-object")}, needs=SIMULATED)
def test_failed_card_stays_out_after_a_restart(world: World, plugin: Plugin, case: str) -> None:
    machine = Machine(plugin)
    machine.bring_up()
    lose_last_card(world, plugin)
    if case == "kubelet":
        machine.node.restart_kubelet(checkpoint=True)
    elif case == "plugin":
        machine.restart_plugin()
    else:
        machine.node.replace_object()
    machine.expect_usable(1)
    world.at_rest(plugin.offers_cards(1))


@requirement("HAND-34", needs=SIMULATED)
def test_card_fails_after_a_kubelet_restart(plugin: Plugin) -> None:
    machine = Machine(plugin)
    machine.bring_up()
    machine.node.restart_kubelet(checkpoint=True)
    machine.expect_usable()
    plugin.raise_xid(1, OFF_THE_BUS)
    machine.expect(inventories.card_unhealthy(plugin.name, 1))


@requirement("HAND-40", needs=SIMULATED)
def test_card_without_events_is_offered(world: World, plugin: Plugin) -> None:
    machine = Machine(plugin)
    machine.withhold_events(0)
    machine.start_plugin()
    machine.expect_usable()
    world.at_rest(plugin.offers_cards())
    plugin.raise_xid(1, OFF_THE_BUS)
    machine.expect(inventories.card_unhealthy(plugin.name, 1))
