"""A plugin's writes fail for long, or for good."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from gpuconform.areas.share.plugin import registrations
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.machine import Machine
from gpuconform.engine.faulting import Fault
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import PLUGIN
from gpuconform_fixtures.faults.rules import Rule, writes
from gpuconform_fixtures.objects import name_of

UNAVAILABLE = 503


def serve_next_pod(world: World, plugin: Plugin, fault_on: Callable[[Obj], AbstractContextManager[Fault]]) -> None:
    """The first pod cannot be written to. The second is of the same size, and comes while the first may be Pending."""
    plugin.add_node()
    plugin.node.keep_pending("unwritable")
    pod = plugin.decide(plugin.create(name="unwritable"), 0)
    with fault_on(pod) as fault:
        plugin.bind(pod)
        fault.await_hit()
        world.eventually(plugin.answered(pod))
        world.expect(plugin.only_own_cards(pod))
        if plugin.takes_lock and plugin.claims("node-lock"):
            world.eventually(plugin.unlocked)
        plugin.expect_served(plugin.place(card=plugin.last_card, name="next"))


@requirement("HAND-30")
def test_lock_holder_cannot_be_written_to(world: World, plugin: Plugin) -> None:
    plugin.need_lock()
    serve_next_pod(world, plugin, lambda pod: world.refusing(pod, "update"))


@requirement("HAND-35", proxy=True)
def test_writes_to_one_pod_fail_for_good(world: World, plugin: Plugin) -> None:
    def fault_on(pod: Obj) -> AbstractContextManager[Fault]:
        rule = Rule(writes("pods", name=name_of(pod), role=PLUGIN), UNAVAILABLE, times=None)
        return world.failing(rule, f"answer {UNAVAILABLE} to every write of pod {name_of(pod)}")

    serve_next_pod(world, plugin, fault_on)


def failing_node_writes(world: World) -> AbstractContextManager[Fault]:
    rule = Rule(writes("nodes", role=PLUGIN), UNAVAILABLE, times=None)
    return world.failing(rule, f"answer {UNAVAILABLE} to every write of a node")


@requirement("HAND-35", needs=["simulated-node"], proxy=True)
def test_inventory_is_published_after_an_outage(world: World, plugin: Plugin) -> None:
    """With one card, since a plugin that lists several in a chance order would now and then see a change to write."""
    machine, has_failed = Machine(plugin, cards=1), registrations.writes_failed("nodes", 1)
    with failing_node_writes(world) as fault:
        machine.start_plugin()
        world.given(plugin.is_ready | has_failed, extra=world.timing.startup)
        if not world.holds(has_failed):
            world.unsupported("The plugin's inventory needs no write to the node.")
        fault.await_hit()
        machine.outlast_retries(lambda times: registrations.writes_failed("nodes", times))
    machine.expect_usable()


@requirement("HAND-35", proxy=True)
def test_lock_is_released_after_an_outage(world: World, plugin: Plugin) -> None:
    plugin.need_lock()
    if not plugin.claims("node-lock"):
        world.unsupported("The target does not claim the feature node-lock.")
    machine = Machine(plugin)
    machine.start_and_wait()
    with failing_node_writes(world) as fault:
        pod = plugin.place(card=0)
        fault.await_hit()
        machine.outlast_retries(lambda times: registrations.writes_failed("nodes", times))
    machine.expect(plugin.answered(pod) & plugin.unlocked)
    machine.expect_usable()
