"""The plugin's standing with the kubelet and on its Node, when that is lost or slow to come."""

from gpuconform.areas.common.pods import is_in_phase
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.plugin import registrations
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.machine import Machine
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj

SIMULATED = ["simulated-node"]


@requirement("HAND-31", cases={"socket-stays": False, "socket-removed": True}, needs=SIMULATED)
def test_kubelet_ends_the_device_list(plugin: Plugin, case: bool) -> None:
    machine = Machine(plugin)
    machine.bring_up()
    for _ in range(2):  # a watch for it has to be set up again too
        machine.node.manager.hang_up(remove_sockets=case)
        machine.expect(plugin.offers_cards())
    machine.expect_usable()


@requirement("HAND-31", cases={"at-the-start": False, "after-a-restart": True}, needs=SIMULATED)
def test_registration_is_refused_for_a_while(plugin: Plugin, case: bool) -> None:
    machine = Machine(plugin)
    if case:
        machine.bring_up()
    with machine.refusing_registrations():
        if case:
            machine.node.restart_kubelet(checkpoint=True)
        else:
            machine.start_plugin()
    machine.expect_usable()


@requirement("HAND-32", needs=SIMULATED)
def test_kubelet_restarts_in_quick_succession(plugin: Plugin) -> None:
    machine = Machine(plugin)
    machine.bring_up()
    for in_a_row in (1, 1, 2):
        for _ in range(in_a_row):
            machine.node.restart_kubelet(checkpoint=True)
        machine.expect(plugin.offers_cards())
    machine.expect_usable()


@requirement("HAND-32", needs=SIMULATED)
def test_kubelet_is_down_when_the_plugin_starts(plugin: Plugin) -> None:
    machine = Machine(plugin)
    machine.start_plugin_before_kubelet()
    machine.expect_usable()


@requirement("HAND-36", needs=SIMULATED)
def test_node_object_is_made_anew(plugin: Plugin) -> None:
    machine = Machine(plugin)
    machine.bring_up()
    machine.node.replace_object()
    machine.expect_usable()


@requirement("HAND-36", needs=SIMULATED)
def test_inventory_is_wiped(world: World, plugin: Plugin) -> None:
    """With one card, since a plugin that lists several in a chance order would now and then see a change to write."""
    machine, inventory = Machine(plugin, cards=1), plugin.dialect.inventory
    machine.bring_up()
    if inventory.annotation:
        world.nodes.annotate(machine.node.obj, {inventory.annotation: None})
    elif machine.node.manager.devices(inventory.count):
        world.unsupported("The kubelet publishes all of the inventory, and restores it by itself.")
    else:
        world.nodes.set_resources(machine.node.obj, {inventory.count: None})
    machine.expect_usable()


@requirement("HAND-39", needs=SIMULATED)
def test_optional_calls_are_answered(world: World, plugin: Plugin) -> None:
    Machine(plugin).start_and_wait()
    with world.frozen():
        has_asked = any(each["options"] for each in world.state.notes("registered"))
    if not has_asked:
        world.unsupported("The plugin asks for neither GetPreferredAllocation nor PreStartContainer.")

    def admit(*asks: Ask, card: int) -> Obj:
        pod = plugin.place(*asks, card=card)
        world.given(is_in_phase(pod, "Running") | is_in_phase(pod, "Failed"))
        world.expect(registrations.answers_optional_calls(plugin.name))
        return pod

    world.given(plugin.granted(admit(card=0)))
    plugin.remove(admit(plugin.part(5), card=1))
    if plugin.claims("init-container"):  # its ids come back as those that a preference has to include
        admit(plugin.part(2, "init"), plugin.part(6), card=1)
