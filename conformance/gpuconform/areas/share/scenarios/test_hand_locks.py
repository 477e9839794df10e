"""The node lock, which a scheduler takes before it binds and the device plugin releases."""

from gpuconform.areas.share.plugin import handshakes
from gpuconform.areas.share.plugin.fixture import ANY_CARDS, Plugin
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform_fixtures.objects import name_of, uid_of


@requirement("HAND-20", cases={"after-grant": True, "after-refusal": False})
def test_lock_is_released(world: World, plugin: Plugin, case: bool) -> None:
    plugin.need_lock()
    plugin.add_node(ANY_CARDS)
    asks = [plugin.part(4)] * (2 if plugin.claims("multi-container") else 1)
    pod = plugin.place(*asks, card=0) if case else plugin.place_flawed("unknown-card")
    world.given(plugin.answered(pod))
    if case and not world.holds(plugin.granted(pod)):  # HAND-17 judges that, and one container may yet be granted
        plugin.remove(pod)
        world.given(plugin.granted(plugin.place(card=0)))
    world.eventually(plugin.unlocked)


@requirement("HAND-21")
def test_lock_outlasts_another_pods_call(world: World, plugin: Plugin) -> None:
    plugin.need_lock()
    plugin.add_node()
    holder = plugin.decide(plugin.create(plugin.part(6), name="holder"), 0)
    plugin.lock(holder)
    with world.never(plugin.unlocked):
        world.given(plugin.answered(plugin.place_flawed("none")))
    world.control(plugin.granted(plugin.bind(holder, lock=False)))


@requirement("HAND-21", needs=["held-kubelet"])
def test_lock_outlasts_all_but_the_last_container(world: World, plugin: Plugin) -> None:
    plugin.need_lock()
    if not plugin.claims("multi-container"):
        world.unsupported("The target does not claim the feature multi-container.")
    plugin.add_node()
    holder = plugin.decide(plugin.create(plugin.part(4), plugin.part(4), name="holder"), 0)
    first, last = (container["name"] for container in holder["spec"]["containers"])
    has_begun = handshakes.container_granted(uid_of(holder), name_of(holder), first)
    plugin.lock(holder)
    with plugin.node.holding(last), world.never(has_begun & plugin.unlocked):  # after a refusal, the lock has to go
        plugin.bind(holder, lock=False)
        world.given(has_begun | plugin.answered(holder))
    if not world.holds(has_begun):
        world.unsupported("The plugin refuses a pod with two GPU containers, which HAND-17 judges.")
    world.control(plugin.granted(holder))


@requirement("HAND-28")
def test_expired_lock_swaps_nothing(world: World, plugin: Plugin) -> None:
    plugin.need_lock()
    plugin.need_memory()
    plugin.add_node()
    with plugin.node.paused():
        slow = plugin.place(plugin.part(4), card=0, name="slow")
        plugin.lock(slow, expired=True)
        overtaker = plugin.decide(plugin.create(plugin.part(7), name="overtaker"), plugin.last_card)
        plugin.lock(overtaker)  # as a scheduler does when it finds an expired lock
        plugin.bind(overtaker, lock=False)
    world.given(plugin.answered(slow, overtaker))
    world.expect(plugin.only_own_cards(slow, overtaker) & plugin.right_amounts(slow, overtaker))
    plugin.control(slow, overtaker)
