"""Steps for a device plugin, with the kit as the scheduler. Pods come one at a time, so no call is ambiguous."""

from collections.abc import Callable

from gpuconform.areas.common.faults import Fault
from gpuconform.areas.common.steps import Steps, step
from gpuconform.areas.share.plugin import inventories
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.nodes import WantedCards
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import PLUGIN
from gpuconform_fixtures.faults.rules import Request


class PluginSteps(Steps):
    """Each step but `fault` ends with a check."""

    area = "share"
    role = PLUGIN

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._plugin = world.fixture(Plugin)
        self._pods: dict[str, Obj] = {}
        self._has_node = False

    @step
    def node(self, name: str, cards: int = 2, *, mib: int = 16384) -> None:
        """The one node, whose plugin is started again if it exits."""
        if self._has_node:
            raise ValueError("these steps have one node")
        self._take(name)
        self._plugin.start(WantedCards([mib] * cards, restarts=True))
        self._has_node = True
        is_too_large = inventories.list_too_large(self._plugin.name)
        has_listed = self._plugin.is_ready | is_too_large
        if self._fault:
            self.world.happens(has_listed | self._fault.has_struck, deadline=self.world.timing.first_contact)
        if not self._was_killed():
            self._require(has_listed, "HAND-01", extra=self.world.timing.startup)
        self.world.expect(~is_too_large, requirement="HAND-24")
        self._come_to_rest()

    @step
    def pod(self, name: str, *sixteenths: int, card: int = 0, init: int = 0, slow: bool = False) -> None:
        """A decided pod with an app container for each part of a card. A `slow` one stays Pending after its grant."""
        plugin, world = self._plugin, self.world
        self._revive()
        asks = [*([plugin.part(init, "init")] if init else []), *map(plugin.part, sixteenths)]
        if slow:
            plugin.node.keep_pending(name)
        pod = self._pods[name] = plugin.place(*asks, card=card % len(plugin.node.cards), name=self._take(name))
        rule = "HAND-18" if init else "HAND-17" if len(asks) > 1 else "HAND-03"
        self._require(plugin.answered(pod), rule)
        world.given(plugin.answered(pod))  # the kubelet fails a pod whose plugin has died
        world.expect(plugin.only_own_cards(pod), requirement="HAND-04")
        world.expect(plugin.right_amounts(pod), requirement="HAND-05")
        is_excused = any(each.get("unclaimed") for each in world.state.notes("fault"))
        if not (self._was_killed() or self._blinding or is_excused):
            world.expect(plugin.granted(pod), requirement=self._blamed(rule))
            self._require(plugin.acknowledged(pod), rule)
            if plugin.takes_lock and plugin.claims("node-lock"):
                self._require(plugin.unlocked, "HAND-20")
        self._come_to_rest()

    @step
    def stray(self, name: str, sixteenths: int) -> None:
        """A pod that is bound with no decision. It must get no card, whatever came before it."""
        plugin = self._plugin
        self._revive()
        pod = plugin.bind(plugin.create(plugin.part(sixteenths), name=self._take(name)), lock=False)
        self._outlast_blinding(plugin.answered(pod), self.world.given)
        self.world.given(plugin.answered(pod))
        self.world.expect(plugin.only_own_cards(pod), requirement="HAND-06" if self._pods else "HAND-07")
        self._come_to_rest()
        plugin.remove(pod)

    @step
    def end(self, pod: str) -> None:
        """The pod is deleted."""
        self._plugin.remove(self._pods[pod])

    def _begin(self) -> None:
        self.world.stage.journal.note("steps", text="steps for a device plugin begin")

    def _require(self, condition: Condition, requirement: str, *, extra: float = 0) -> None:
        """A plugin that the kit has killed owes nothing until it is back."""
        if self._fault and self._fault.kind == "kill":
            condition |= self._fault.has_struck

        def wait(awaited: Condition) -> None:
            self.world.eventually(awaited, extra=extra, requirement=self._blamed(requirement))

        self._outlast_blinding(condition, wait)
        wait(condition)

    @property
    def _blinding(self) -> Fault | None:
        return self._fault if self._fault and self._fault.blinding else None

    def _outlast_blinding(self, condition: Condition, wait: Callable[[Condition], object]) -> None:
        """A plugin may wait for what the kit keeps from it. It gets time to act on stale news, and then the fresh."""
        if fault := self._blinding:
            wait(condition | fault.has_struck)
            if not self.world.happens(condition, deadline=self.world.timing.deadline / 4):
                fault.lift()

    def _blamed(self, requirement: str) -> str:
        return "HAND-27" if self._fault and self._fault.hit and self._fault.kind != "kill" else requirement

    def _was_killed(self) -> bool:
        return bool(self._fault and self._fault.kind == "kill" and self._fault.hit)

    def _revive(self) -> None:
        if self._was_killed():
            self._come_to_rest()

    def _come_to_rest(self) -> None:
        if not (fault := self._fault):
            return
        if fault.is_waiting:
            self.world.happens(fault.has_struck, deadline=self.world.timing.quiet)
        if fault.disarm():
            self.world.given(fault.has_struck)
        fault.lift()
        self._fault = None
        if fault.killed and self._has_node:
            self._plugin.node.restart_plugin()
            self.world.eventually(self._plugin.is_ready, extra=self.world.timing.startup, requirement="HAND-16")

    def _concerns(self, request: Request) -> bool:
        return request.role == PLUGIN and request.resource not in ("events", "leases")
