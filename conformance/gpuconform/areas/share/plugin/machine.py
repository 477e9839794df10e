"""A simulated node on which things go wrong around a running plugin: its cards, its kubelet, its Node object.

A plugin may deal with any of it by exiting, since a DaemonSet's is started again. Or it may back off, or look only
every so often, so it gets three deadlines.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace

from gpuconform.areas.share.cards import Card, make_cards
from gpuconform.areas.share.plugin import handshakes, inventories, registrations
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.nodes import REAL_CARDS_DO_NOT_FAIL, WantedCards
from gpuconform.areas.share.plugin.simulated_node import SimulatedGpuNode
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import uid_of

ODD_MIB = 20475
"""Just short of 20 GiB, as a real card is, so that a total which is rounded differs from the sum of rounded cards."""
_TRIES = 3
_MOST_FAILURES = 12
_UPHEAVALS = ("registered", "devices", "stream-lost")
_ASKED, _LISTENED = "asked NVML for its cards", "opened its socket"


class Machine:
    def __init__(self, plugin: Plugin, cards: int = 2) -> None:
        """The kubelet runs, and the plugin does not yet."""
        self._plugin, self._world = plugin, plugin.world
        if self._world.harness.options.nvml == "real":
            raise CannotStage(REAL_CARDS_DO_NOT_FAIL)
        plugin.start(WantedCards([ODD_MIB] * cards, by_hand=True))
        assert isinstance(plugin.node, SimulatedGpuNode)
        self.node = plugin.node
        self.cards = self.node.cards
        """Those that it was built with."""
        self.spare = make_cards(f"spare.{plugin.name}", [ODD_MIB])[0]
        self._is_starting = False
        self._exits = 0
        self._signs: dict[str, Callable[[], bool]] = {}
        self._world.traffic.append(self._observe)
        plugin.follow_health()

    # The plugin's process

    def start_plugin(self) -> None:
        self._is_starting = True
        self.node.start_plugin()

    def start_and_wait(self) -> None:
        self.start_plugin()
        self._world.given(self._plugin.offers_cards(), extra=self._world.timing.startup)
        self._is_starting = False

    def bring_up(self) -> None:
        """Preparation: the plugin starts and serves a pod, so that whatever it remembers is there."""
        plugin = self._plugin
        self.start_and_wait()
        pod = plugin.place(card=0, name="earlier")
        self._world.given(plugin.granted(pod))
        self._remove(pod)

    def restart_plugin(self) -> None:
        self._is_starting = True
        self.node.restart_plugin()

    def _observe(self) -> None:
        for status in self.node.exits()[self._exits :]:
            self._exits, self._is_starting = self._exits + 1, True
            self._note("plugin-exited", f"the device plugin exits with status {status}, and is started again")
        for what in [what for what, has_come in self._signs.items() if has_come()]:
            del self._signs[what]
            self._note("sign-of-life", f"the device plugin has {what}", what=what)

    def _note(self, type_: str, text: str, **fields: object) -> None:
        self._world.stage.journal.note(type_, node=self._plugin.name, text=text, **fields)

    # Cards

    def show(self, *cards: Card) -> None:
        """NVML lists these from now on, in this order and all in working order."""
        listed = [replace(card, index=index) for index, card in enumerate(cards)]
        text = f"NVML now lists {', '.join(card.uuid for card in listed) or 'no card'}"
        self._note("nvml", text, cards=[asdict(card) for card in listed])
        self.node.show_cards(listed)

    def withhold_events(self, card: int) -> None:
        self._note("eventless", f"card {card} supports no events")
        self.node.nvml.withhold_events(self.cards[card].uuid)

    def start_plugin_too_early(self, *, driver: bool) -> None:
        """Returns when the plugin has found no card, or no driver."""
        self.show()
        if not driver:
            self._note("nvml", "the driver is not loaded", cards=[])
            self.node.nvml.unload_driver()
        self.node.nvml.expect_question()
        self._signs[_ASKED] = lambda: self.node.nvml.was_asked
        self.start_plugin()
        self._world.given(registrations.sign_of_life(self._plugin.name, _ASKED), extra=self._world.timing.startup)
        self._world.wait_for_quiet()

    # The kubelet

    def start_plugin_before_kubelet(self) -> None:
        """A plugin that waits for the kubelet before it opens its socket shows nothing, so there time stands in."""
        world, manager, name = self._world, self.node.manager, self._plugin.name

        def while_down() -> None:
            self.node.nvml.expect_question()
            self._signs[_ASKED] = lambda: self.node.nvml.was_asked
            self._signs[_LISTENED] = lambda: any(path.name != "kubelet.sock" for path in manager.folder.glob("*"))
            self.start_plugin()
            has_listened = registrations.sign_of_life(name, _LISTENED)
            has_begun = registrations.sign_of_life(name, _ASKED) | has_listened | registrations.exited(name, 1)
            world.happens(has_begun, deadline=world.timing.first_contact)
            world.happens(has_listened | registrations.exited(name, 1), deadline=world.patience)
            world.wait_for_quiet()

        manager.restart(while_down=while_down)

    @contextlib.contextmanager
    def refusing_registrations(self) -> Iterator[None]:
        """From the start of the block until the plugin has been refused, and for as long as it keeps trying."""
        name, timing = self._plugin.name, self._world.timing
        earlier = self._count("registration-refused")
        self.node.manager.refuses = True
        yield
        self._world.given(registrations.refused(name, earlier + 1), extra=timing.startup)
        self.outlast_retries(lambda times: registrations.refused(name, earlier + times))
        self._note("kubelet", "the kubelet takes registrations again", action="accept")
        self.node.manager.refuses = False

    def outlast_retries(self, has_failed: Callable[[int], Condition]) -> None:
        """Until more tries have failed than a bounded retry makes, or the plugin pauses between them."""
        for times in range(2, _MOST_FAILURES + 1):
            if not self._world.happens(has_failed(times), deadline=self._world.patience):
                return

    # Judging

    def expect(self, condition: Condition, *, requirement: str = "") -> None:
        """As `eventually`. The time to start is added only for a plugin that is starting."""
        world, back_off = self._world, 0 if self._world.allowance else 2 * self._world.timing.deadline
        if not self._is_starting:
            exits = registrations.exited(self._plugin.name, self._exits + 1)
            world.eventually(condition | exits, extra=back_off, requirement=requirement)
        if self._is_starting:
            world.eventually(condition, extra=back_off + world.timing.startup, requirement=requirement)
        self._is_starting = False

    def expect_usable(self, *failed: int) -> None:
        """The node offers NVML's cards but for these, and a pod is served on each. The pods are gone afterwards."""
        plugin, pods = self._plugin, []
        for card in self.node.cards:
            if card.index not in failed:
                pods.append(self._answered_pod(functools.partial(plugin.decide, card=card.index), failed))
                plugin.expect_served(pods[-1])
        self._remove(*pods)

    def expect_usable_after_a_shift(self, *, gone: int | None = None) -> None:
        """Where the node names no UUIDs, the indexes that it offers have to stand for NVML's cards in some order.

        `gone` is the former index of a card that the plugin may have kept in its place.
        """
        world, plugin, pods = self._world, self._plugin, []
        self.expect(plugin.offers_cards())
        with world.frozen():
            cards, marked = plugin.published_cards, inventories.signalled(world.state, plugin.name)
        if any(card.uuid for card in cards):
            self.expect_usable()
            return
        if len(cards) != len(self.node.cards):
            cards = tuple(card for card in cards if card.index not in (marked or {gone}))
        if len(cards) != len(self.node.cards):
            world.unsupported("The node does not say which of the cards that it shows is out of service.")
        for card in cards:
            pods.append(self._answered_pod(functools.partial(plugin.decide_as_published, card=card), ()))
            world.expect(plugin.granted(pods[-1]))
            world.eventually(plugin.acknowledged(pods[-1]))
        world.expect(handshakes.on_distinct_cards([uid_of(pod) for pod in pods]))
        self._remove(*pods)

    def _answered_pod(self, decide: Callable[[Obj], Obj], failed: Sequence[int]) -> Obj:
        """A pod that comes while the plugin lists its devices anew is lost on any node, so another takes its place.

        A plugin that exits has that excuse only if a kubelet has restarted. Otherwise the pod's call was its end.
        """
        world, plugin = self._world, self._plugin
        for attempt in itertools.count(1):
            self.expect(plugin.offers_cards(*failed))
            with world.frozen():
                upheavals, was_offered = self._count(*_UPHEAVALS), world.holds(plugin.offers_cards(*failed))
            exits, pod = len(self.node.exits()), plugin.bind(decide(plugin.create()))
            world.eventually(plugin.answered(pod))
            if attempt == _TRIES or world.holds(plugin.granted(pod)):
                break
            world.wait_for_quiet()
            has_crashed = len(self.node.exits()) > exits and not self._count("kubelet-restarted")
            if was_offered and (has_crashed or self._count(*_UPHEAVALS) == upheavals):
                break
            plugin.remove(pod)
        return pod

    def _count(self, *types: str) -> int:
        with self._world.frozen():
            return sum(len(self._world.state.notes(each)) for each in types)

    def _remove(self, *pods: Obj) -> None:
        """A plugin need not release the lock of a pod that has gone."""
        self._plugin.wait_for_lock()
        self._plugin.remove(*pods)
