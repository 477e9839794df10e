"""What a device plugin tells the kubelet and the scheduler about its node."""

from gpuconform.areas.share.cards import GIB
from gpuconform.areas.share.plugin import inventories
from gpuconform.areas.share.plugin.fixture import ANY_CARDS, Plugin
from gpuconform.areas.share.plugin.nodes import WantedCards
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World


@requirement("HAND-01")
def test_plugin_registers(world: World, plugin: Plugin) -> None:
    plugin.start(ANY_CARDS)
    world.eventually(inventories.serving(plugin.name), extra=world.timing.startup)


@requirement("HAND-02")
def test_devices_and_cards_agree_with_nvml(world: World, plugin: Plugin) -> None:
    plugin.start(
        WantedCards([16 * GIB + 700] * 3, fewest=1)
    )  # as on a real card, the size is not a whole number of GiB
    world.given(inventories.serving(plugin.name), extra=world.timing.startup)
    world.at_rest(inventories.agrees_with_nvml(plugin.name))


@requirement("HAND-15", cases={"with-checkpoint": True, "without-checkpoint": False})
def test_plugin_returns_after_a_kubelet_restart(world: World, plugin: Plugin, case: bool) -> None:
    plugin.add_node(WantedCards([16 * GIB] * 2, restarts=True, fewest=1))
    world.given(plugin.granted(plugin.place(card=0)))
    plugin.node.restart_kubelet(checkpoint=case)
    world.eventually(plugin.is_ready, extra=world.timing.startup)
    plugin.expect_served(plugin.place(card=plugin.last_card))


@requirement("HAND-22", cases={"first-card": 0, "second-card": 1}, needs=["chosen-cards"])
def test_critical_xid_takes_out_its_card(world: World, plugin: Plugin, case: int) -> None:
    plugin.add_node()
    plugin.follow_health()
    with world.never(inventories.sound_card_unhealthy(plugin.name, [case])):
        plugin.raise_xid(case, 79)
        world.eventually(inventories.card_unhealthy(plugin.name, case))
    pods = []
    if plugin.has_scheduler:
        world.happens(inventories.signalled_unhealthy(plugin.name, case))
        plugin.meet_scheduler()
        with world.never(inventories.card_given_out(plugin.name, case)):
            pods.append(plugin.submit())
            world.eventually(plugin.granted(*pods))
    plugin.control(*pods, card=1 - case)


@requirement("HAND-23", cases={"31-43-45": (31, 43, 45), "13-68-109": (13, 68, 109)}, needs=["chosen-cards"])
def test_application_xids_leave_the_card_healthy(world: World, plugin: Plugin, case: tuple[int, ...]) -> None:
    plugin.add_node()
    plugin.follow_health()
    with world.never(inventories.sound_card_unhealthy(plugin.name, [])):
        for xid in case:
            plugin.raise_xid(0, xid)
    # Events arrive in order, so a plugin that has published this one has dealt with the three before it.
    with world.never(inventories.sound_card_unhealthy(plugin.name, [1])):
        plugin.raise_xid(1, 79)
        world.control(inventories.card_unhealthy(plugin.name, 1))
    plugin.control()


@requirement("HAND-24", needs=["chosen-cards"])
def test_list_of_eight_large_cards_reaches_the_kubelet(world: World, plugin: Plugin) -> None:
    plugin.start(WantedCards([80 * GIB] * 8, exact=True))
    with world.never(inventories.list_too_large(plugin.name)):
        world.eventually(inventories.serving(plugin.name), extra=world.timing.startup)
    world.given(plugin.is_ready)
    plugin.control()


@requirement("HAND-25", cases={"large-first": (32, 16), "small-first": (16, 32)}, needs=["chosen-cards"])
def test_unequal_cards_are_not_overstated(world: World, plugin: Plugin, case: tuple[int, int]) -> None:
    plugin.need_memory()
    plugin.add_node(WantedCards([gib * GIB for gib in case], exact=True))
    with world.never(inventories.card_oversized(plugin.name)):
        world.given(plugin.is_ready)
    plugin.control()


@requirement("HAND-26", needs=["chosen-cards"])
def test_cards_with_other_minor_numbers_are_usable(world: World, plugin: Plugin) -> None:
    plugin.add_node(WantedCards([16 * GIB] * 2, minors=(2, 3), exact=True))
    for card in (0, 1):
        plugin.expect_served(plugin.place(card=card))
