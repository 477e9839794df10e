"""The `plugin` fixture: one node with the target's device plugin, and pods for it.

The plugin is tested alone when the kit plays the scheduler (`create`, `decide`, `bind`, or all three with `place`), and
together with the target's scheduler through `submit`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Literal

from gpuconform.areas.common.pods import is_bound, is_gone
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import GIB, Ask, Card, Lock, Placement, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.dialect_tables import fill
from gpuconform.areas.share.fixture import Shares
from gpuconform.areas.share.plugin import handshakes, inventories, offers
from gpuconform.areas.share.plugin.nodes import GpuNode, WantedCards
from gpuconform.areas.share.plugin.real_node import RealGpuNode
from gpuconform.areas.share.plugin.simulated_node import SimulatedGpuNode
from gpuconform.areas.share.table import ShareSection
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import NO_SCHEDULER, World
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.kinds import CONFIG_MAP, Obj
from gpuconform_clusters.node_roles import PLUGIN
from gpuconform_clusters.pods import Pods
from gpuconform_fixtures.hosts import hosts_for
from gpuconform_fixtures.objects import merge_patch, name_of, namespace_of, uid_of

TWO_CARDS = WantedCards([16 * GIB] * 2)
ANY_CARDS = WantedCards([16 * GIB] * 2, fewest=1)
_BEYOND_A_REAL_NODE = {"held-kubelet", "simulated-node", "proxy"}
Flaw = Literal["none", "unknown-card", "malformed"]


def _of_pods(check: Callable[[str, str], Condition]) -> Callable[..., Condition]:
    return staticmethod(lambda *pods: all_of(*(check(uid_of(pod), name_of(pod)) for pod in pods)))


class Plugin(Fixture):
    """One node with your device plugin. With `place` the kit plays the scheduler, and with `submit` yours does."""

    fixture_name = "plugin"
    area = "share"
    role = PLUGIN
    node: GpuNode
    """Set by `start` or `add_node`."""

    answered = _of_pods(handshakes.answered)
    """The condition that Allocate has answered for each pod, with a grant or a refusal."""
    granted = _of_pods(handshakes.granted)
    """The condition that every GPU container of each pod has a card."""
    only_own_cards = _of_pods(handshakes.only_own_cards)
    """The condition that no pod has a card that was not decided for it."""
    served = _of_pods(handshakes.served)
    right_amounts = _of_pods(handshakes.right_amounts)
    failed_visibly = _of_pods(handshakes.failed_visibly)
    """The condition that Allocate returned an error for each pod, so that it failed."""
    acknowledged = _of_pods(handshakes.acknowledged)
    """The condition that the plugin has marked each pod as served."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.section, self.dialect = world.target.tables[ShareSection], world.target.tables[ShareDialect]
        self._serial = itertools.count(1)
        self._decided_last: Obj | None = None
        if not world.target.has_role(PLUGIN):
            world.unsupported("The target has no device plugin.")
        if not self.dialect.acknowledgement.key:
            world.unsupported("The dialect has no [acknowledgement], and so no handshake with a device plugin.")

    def first_probe(self) -> Condition:
        self.start(ANY_CARDS)
        return inventories.calls_kubelet(self.name)

    # The node

    def start(self, wanted: WantedCards = TWO_CARDS) -> None:
        """Gets the node, and does not wait for its plugin."""
        self.node = self._new_node(wanted)
        cards = [asdict(card) for card in self.node.cards]
        text = f"{self.name} has cards of {[card.mib for card in self.node.cards]} MiB"
        self.world.stage.journal.note("gpu-node", node=self.name, cards=cards, simulated=self.node.simulated, text=text)

    def add_node(self, wanted: WantedCards = TWO_CARDS) -> None:
        """Adds the node, with two cards of 16 GiB, and waits until its plugin has registered. Call it first."""
        self.start(wanted)
        is_too_large = inventories.list_too_large(self.name)
        self.world.given(self.is_ready | is_too_large, extra=self.world.timing.startup)
        if self.world.holds(is_too_large):
            self.world.unsupported(
                "The plugin's list for these cards is too large for a kubelet, which HAND-24 judges."
            )

    def _new_node(self, wanted: WantedCards) -> GpuNode:
        """On kind, the kubelet is the real one wherever that can be put in the states that the scenario needs."""
        world, running = self.world, self.world.implementation
        is_beyond = wanted.by_hand or _BEYOND_A_REAL_NODE & world.needs
        if isinstance(running, Pods) and running.has(PLUGIN) and not is_beyond:
            return RealGpuNode(world, running, wanted, self.dialect)
        return SimulatedGpuNode(world, hosts_for(PLUGIN, running, world.stage, world.timing.kit), wanted, self.dialect)

    def add_node_without_plugin(self) -> Obj:
        """Its kubelet stands still, so that pods bound to it stay Pending."""
        published = self.dialect.publish(make_cards("other", [card.mib for card in self.node.cards]))
        node = self.world.nodes.add(name="other", patch=published)
        self.world.kubelet.pause(name_of(node))
        return node

    @property
    def name(self) -> str:
        """The node's full name."""
        return name_of(self.node.obj)

    @property
    def last_card(self) -> int:
        """The index of its last card. The first is 0."""
        return len(self.node.cards) - 1

    @property
    def published_cards(self) -> tuple[Card, ...]:
        """As a scheduler would read them off the node now."""
        with self.world.frozen():
            return inventories.published(self.world.state, self.name)[0]

    @property
    def is_ready(self) -> Condition:
        return inventories.serving(self.name) & inventories.shows_cards(self.name)

    def offers_cards(self, *failed: int) -> Condition:
        """Every resource is registered, and the node offers NVML's cards but for these."""
        return offers.in_service(self.name, list(failed))

    @property
    def unlocked(self) -> Condition:
        """The condition that the node has no lock."""
        return handshakes.unlocked(self.name)

    def raise_xid(self, card: int, xid: int) -> None:
        """NVML reports this error for the card. After 79, the card is lost."""
        self.world.stage.journal.note("xid", text=f"Xid {xid} is raised on card {card} of {self.name}")
        self.node.raise_xid(card, xid)

    def follow_health(self) -> None:
        """A health ConfigMap is outside the scenario's namespaces, so it is read during waits and noted."""
        health, last = self.dialect.health, [None]
        if not health or health.source != "config-map":
            return

        def read() -> None:
            found = self.world.stage.api.get(CONFIG_MAP, fill(health.name, {"node": self.name}), health.namespace)
            if (value := (found or {}).get("data", {}).get(health.key)) != last[0]:
                last[0], data = value, {"data": {health.key: value or ""}}
                self.world.stage.journal.note("health-config-map", node=self.name, object=data)

        self.world.traffic.append(read)

    # Requests

    def claims(self, feature: str) -> bool:
        return feature in self.section.features

    def need_memory(self) -> None:
        if not self.section.memory:
            self.world.unsupported("The target gives out whole cards only.")

    def need_lock(self) -> None:
        if not self.takes_lock:
            self.world.unsupported("The dialect has no node lock for the requests that the target takes.")

    @property
    def most_pods(self) -> int | None:
        """How many pods two cards take, however small they are."""
        limits = (self.section.max_pods_per_card, self.dialect.inventory.slots, int(not self.section.memory))
        return min((2 * limit for limit in limits if limit), default=None)

    def part(self, sixteenths: int, kind: Literal["app", "init", "sidecar"] = "app") -> Ask:
        """A container that asks for so many sixteenths of a card, or for no GPU with 0.

        On a target that shares no memory, it asks for a whole card.
        """
        if not (sixteenths and self.section.memory):
            return Ask(cards=1 if sixteenths else 0, kind=kind)
        size = int(min(card.mib for card in self.node.cards) * self.section.memory_ratio)
        units = self.dialect.units(size)
        if units < 16:
            self.world.not_run(f"It needs cards of at least 16 units of memory, and these have {units}.")
        return Ask(units // 16 * sixteenths * self.dialect.resources.unit_mib, kind=kind)

    def _pod(self, asks: Sequence[Ask], name: str, spec: Obj) -> Obj:
        containers = self.dialect.containers(tuple(asks or [self.part(4)]), self.world.container("main"))
        pod = self.world.pod(name or f"pod-{next(self._serial)}", patch={"spec": {**containers, **spec}})
        return self.node.adapt(pod)

    # The kit as the scheduler

    @property
    def dialect_locks(self) -> bool:
        """The dialect has a lock for the requests that the target takes."""
        lock = self.dialect.lock
        return lock is not None and (self.section.memory or lock.whole_cards)

    @property
    def takes_lock(self) -> bool:
        """A lock that names its holder is how a plugin finds the pod, so it is not optional."""
        lock = self.dialect.lock
        return lock is not None and self.dialect_locks and (self.claims("node-lock") or "{pod}" in lock.value)

    def create(self, *asks: Ask, name: str = "") -> Obj:
        """A pod that no scheduler takes, with a container for each request; by default a quarter of a card."""
        return self.world.stage.create(self._pod(asks, name, NO_SCHEDULER))

    def decide(self, pod: Obj, card: int, *, node: Obj | None = None) -> Obj:
        """Writes the decision for a card, and returns the pod.

        Where a dialect places each container by itself, those after the first go on the following cards.
        """
        cards = make_cards("other", [each.mib for each in self.node.cards]) if node else self.node.cards
        request, placement, offset = self.dialect.request(pod), [], 0
        for ask in request:
            placement.append(tuple(cards[(card + offset + n) % len(cards)] for n in range(ask.cards)))
            offset += ask.cards if self.dialect.per_container or (ask.whole and ask.kind != "init") else 0
        indexes = [[each.index for each in given] for given in placement]
        text = f"the kit decides cards {indexes} for the containers of {name_of(pod)}"
        self.world.stage.journal.note("decided", uid=uid_of(pod), cards=indexes, text=text)
        return self.world.stage.patch(pod, {"metadata": self._decision(pod, tuple(placement), node or self.node.obj)})

    def decide_as_published(self, pod: Obj, card: Card) -> Obj:
        """For a card as the node shows it, whichever of NVML's that is."""
        return self.world.stage.patch(pod, {"metadata": self._decision(pod, ((card,),), self.node.obj)})

    def _decision(self, pod: Obj, placement: Placement, node: Obj) -> Obj:
        """A plugin that serves the oldest open decision must not pass or fail by the luck of a tie."""
        earlier, self._decided_last = self._decided_last, pod
        if earlier and self.dialect.decision.tells_whole_seconds and not self.world.holds(self.granted(earlier)):
            self.world.next_second()
        return self.dialect.decide(self.dialect.request(pod), placement, node=name_of(node), at=datetime.now(UTC))

    def lock(self, pod: Obj, *, expired: bool = False) -> None:
        assert self.dialect.lock
        since = datetime.now(UTC) - timedelta(seconds=2 * self.dialect.lock.expiry if expired else 0)
        taken = self.dialect.write_lock(Lock(since, (namespace_of(pod), name_of(pod))))
        self.world.stage.patch(self.node.obj, {"metadata": taken})

    def bind(self, pod: Obj, *, lock: bool = True) -> Obj:
        """Takes the node's lock, if there is one, and binds the pod."""
        if lock and self.takes_lock:
            self.wait_for_lock()
            self.lock(pod)
        self.world.stage.bind(pod, self.name)
        return pod

    def wait_for_lock(self) -> None:
        """A lock that a plugin leaves behind is broken early, so that it fails one requirement and not all."""
        if self.takes_lock and not self.world.happens(self.unlocked, deadline=min(self.world.timing.deadline / 2, 3)):
            self.world.stage.patch(self.node.obj, {"metadata": self.dialect.write_lock(None)})

    def place(self, *asks: Ask, card: int, name: str = "") -> Obj:
        """`create`, `decide` and `bind` in one. It returns the pod."""
        return self.bind(self.decide(self.create(*asks, name=name), card))

    def place_flawed(self, flaw: Flaw, *, name: str = "") -> Obj:
        """A bound pod with no decision, or with one that names no card of the node."""
        pod = self.create(name=name)
        if flaw == "none":
            return self.bind(pod, lock=False)
        unknown = Card(len(self.node.cards) + 5, self.node.cards[0].mib, make_cards("nowhere", [0])[0].uuid)
        decision = self._decision(pod, ((unknown,),), self.node.obj)
        if flaw == "malformed":
            keys = filter(None, (self.dialect.decision.cards, self.dialect.acknowledgement.remaining))
            decision = merge_patch(decision, {"annotations": dict.fromkeys(keys, "first")})
        return self.bind(self.world.stage.patch(pod, {"metadata": decision}))

    def queue(self, *pods: Obj, relist: bool = False) -> None:
        """Binds decided pods so that they wait together, in this order. Where a lock forbids that, they take turns."""
        with contextlib.nullcontext() if self.takes_lock else self.node.paused(relist=relist):
            for pod in pods:
                self.bind(pod)
                if self.takes_lock:
                    self.world.given(self.answered(pod))

    def remove(self, *pods: Obj) -> None:
        """Deletes the pods, and returns when they are gone."""
        for pod in pods:
            self.world.stage.delete(pod)
        self.world.given(all_of(*map(is_gone, pods)))

    # The target's scheduler

    @property
    def has_scheduler(self) -> bool:
        return self.world.target.has_role("scheduler")

    def need_scheduler(self) -> None:
        if not self.has_scheduler:
            self.world.unsupported("It tests a device plugin together with a scheduler, and the target has none.")
        self.world.fixture(Shares).offer_probes()  # from now on, settling goes through the scheduler

    def meet_scheduler(self) -> None:
        """Returns when the target's scheduler has seen the node as it is now."""
        self.need_scheduler()
        self.world.stage.last_node_change = self.world.stage.journal.now()  # the plugin's writes lag like the kit's
        self.world.settle()

    def submit(self, *asks: Ask, name: str = "", spec: Obj | None = None) -> Obj:
        """Submits a pod to your scheduler, with a container for each `part`."""
        return self.world.submit(self._pod(asks, name, spec or {}))

    def deliver(self, *asks: Ask) -> Obj:
        """A bound pod, which the target's scheduler has placed if there is one. An earlier one fills a card."""
        if not self.has_scheduler:
            return self.place(*asks, card=self.last_card)
        self.meet_scheduler()
        if self.section.memory and self.last_card:
            self.world.given(self.answered(self.submit(self.part(15), name="first-comer")))
        pod = self.submit(*asks)
        self.world.given(is_bound(pod))
        if not self.world.holds(checks.flawed_decision([uid_of(pod)])):
            return pod
        self.world.given(self.answered(pod))  # that fails SHARE-03, and the plugin is not to blame for what it grants
        self.wait_for_lock()
        self.remove(pod)
        return self.place(*asks, card=self.last_card)

    def let_scheduler_bind(self, *pods: Obj) -> None:
        """Gives the scheduler its chance. It may rightly wait for the node, so nothing is required."""
        self.world.settle()
        self.world.happens(all_of(*map(is_bound, pods)), deadline=self.world.timing.quiet * 3)

    @contextlib.contextmanager
    def held_back(self, *asks: Ask, name: str) -> Iterator[Obj]:
        """Submits a pod that fits no node until the block ends."""
        label = {"gpuconform.io/open": self.world.stage.id}
        yield self.submit(*asks, name=name, spec={"nodeSelector": label})
        self.world.nodes.label(self.node.obj, label)

    # Judging

    def expect_served(self, *pods: Obj) -> None:
        """Each pod is granted just what was decided, and acknowledged. A refusal fails at once."""
        self.world.eventually(self.answered(*pods))
        self.world.expect(self.served(*pods))
        self.world.eventually(self.acknowledged(*pods))

    def control(self, *clear: Obj, card: int = 0) -> None:
        """Shows that the plugin does grant: with these pods out of the way, a plain one gets a card."""
        if clear:
            self.remove(*clear)
        self.world.control(self.granted(self.place(self.part(3), card=card, name="control")))
