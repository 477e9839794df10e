"""The `shares` fixture: cards and GPU pods for a scheduler, with the kit in the device plugin's part.

The kit publishes each node's inventory, and at a pod's admission acknowledges its decision and releases the node's
lock. A plain number is an amount in units of about a GiB, and stands for a whole card where the target has no others.
"""

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from gpuconform.areas.common.callers import has_called
from gpuconform.areas.common.pods import is_bound, is_gone
from gpuconform.areas.common.probes import ROOM, GpuPath, SchedulerProbes
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import GIB, NO_GPU, Ask, Card, Lock, Malformed, Request, make_cards, place, wants_gpu
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.reservations import Reservations
from gpuconform.areas.share.side_objects import SideObjects
from gpuconform.areas.share.table import ShareSection
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import NO_SCHEDULER, World
from gpuconform.judge.conditions import Condition, all_of, any_of
from gpuconform_clusters.api import ignoring, retrying
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import merge_patch, name_of, namespace_of, node_of, uid_of

Amount = int | Ask
"""What one container asks for."""

ARRIVALS = {"burst": False, "one-by-one": True}
"""The cases of a scenario that passes its `case` as `one_by_one`."""


@dataclass(frozen=True)
class CardNode:
    """What `shares.add_node` returns."""

    obj: Obj
    """The Node, for `world.nodes` and `is_bound`."""
    cards: tuple[Card, ...]
    """As they were first published."""

    @property
    def name(self) -> str:
        """Its full name."""
        return name_of(self.obj)

    @property
    def is_overcommitted(self) -> Condition:
        """The condition that the pods on one of its cards ask for more than the card has."""
        return checks.overcommitted(self.name)

    def gives(self, card: int, pods: Sequence[Obj]) -> Condition:
        """The condition that one of the pods is bound here, with a decision that names this card."""
        return checks.card_is_given(uids(pods), self.name, card, self.cards[card].uuid)


def uids(pods: Sequence[Obj]) -> list[str]:
    return [uid_of(pod) for pod in pods]


def are_bound(pods: Sequence[Obj], count: int | None = None) -> Condition:
    """All of the pods, or at least `count`."""
    return checks.bound_pods(uids(pods), len(pods) if count is None else count)


def are_decided(pods: Sequence[Obj], count: int | None = None) -> Condition:
    """As `are_bound`, with a decision. A check of cards sees nothing without one."""
    return checks.decided_pods(uids(pods), len(pods) if count is None else count)


class Shares(Fixture):
    """Cards, and pods that ask for shares. An amount is a number of GiB, or as near as the dialect's unit allows."""

    fixture_name = "shares"
    area = "share"
    sample_requirement = "SHARE-01"
    probe_may_stay = True

    def __init__(self, world: World) -> None:
        super().__init__(world)
        section, dialect = world.target.tables[ShareSection], world.target.tables[ShareDialect]
        self.section = section
        self.dialect = dialect
        self.unit = self.nearest(GIB)
        """In MiB: as near to a GiB as the dialect can spell."""
        self._probes = world.fixture(SchedulerProbes)
        self._pod_serial, self._node_serial = itertools.count(1), itertools.count(1)
        self._side = SideObjects(world, dialect)
        self._holders: list[Obj] = []
        self._has_priorities = False
        world.premises.append(self._lost_holder)
        world.spellings.append(dialect.respelt)
        if not (section.memory or dialect.resources.cards):
            world.unsupported("The target gives out whole cards only, and its dialect has no resource for them.")

    def first_probe(self) -> Condition:
        """Asks for no GPU: a scheduler that serves only such pods does respond, and it fails SHARE-01."""
        self.world.nodes.add(name="shares")
        return is_bound(self.submit(NO_GPU, name=self.world.stage.name("share-probe")))

    def sample_work(self, count: int) -> Callable[[], Condition]:
        for _ in range(count):
            self.add_node(16)
        return lambda: is_bound(self.submit(10))

    # What a scenario needs of the target

    def can_share(self, containers: int = 2) -> bool:
        limit = self.section.max_pods_per_card or self.dialect.inventory.slots or containers
        return self.section.memory and containers <= limit

    def need_sharing(self, containers: int = 2) -> None:
        """With 1, the scenario needs only that pods can ask for an amount of memory."""
        if not self.section.memory:
            self.world.unsupported("The target gives out whole cards only.")
        if not self.can_share(containers):
            self.world.unsupported(f"The target puts fewer than {containers} pods on a card.")

    def need(self, feature: str) -> None:
        if feature not in self.section.features:
            self.world.unsupported(f"The target does not claim the feature {feature}.")

    def nearest(self, mib: int) -> int:
        """The next size at or below this one that a card and a request can both have."""
        step = math.lcm(self.dialect.resources.unit_mib, self.dialect.inventory.size_step_mib)
        return max(mib // step, 1) * step

    def start_standby(self) -> list[str]:
        """The processes of a second replica, once the fault proxy has heard from it."""
        processes = self.world.add_replica("scheduler")
        self.world.given(any_of(*map(has_called, processes)), extra=self.world.timing.startup)
        return processes

    # Nodes

    def add_node(self, *sizes: int, name: str = "", unit: int = 0) -> CardNode:
        """A node with one card of each size. With `unit`, the sizes are in so many MiB."""
        if len(set(sizes)) > 1 and not self.dialect.lists_cards:
            self.world.unsupported("The dialect cannot publish cards of different sizes.")
        self.offer_probes()
        return self._add_node([size * (unit or self.unit) for size in sizes], name or f"gpu{next(self._node_serial)}")

    def offer_probes(self) -> None:
        """From now on a probe asks for a share, on a card of its own."""
        limits = self.dialect.limits(self.ask(10))
        self._probes.offer(Shares, GpuPath(limits, lambda **node: self._add_node([16 * self.unit] * ROOM, **node).obj))

    def _add_node(self, mibs: Sequence[int], name: str, labels: Mapping[str, str] = {}) -> CardNode:
        cards = make_cards(self.world.stage.name(name), mibs)
        if self.dialect.reservation:
            self.world.fixture(Reservations)
        node = self._side.add_node(name, labels, cards)
        self.world.kubelet.hooks[name_of(node)] = self._acknowledge
        return CardNode(node, cards)

    def add_node_without_inventory(self, *sizes: int) -> Obj:
        """A node whose device plugin has registered its devices, and has not yet said what cards there are."""
        published = self.dialect.publish(make_cards("", (size * self.unit for size in sizes)))["status"]["capacity"]
        names = (self.dialect.device_resource(), *self.dialect.inventory.totals)
        return self.world.nodes.add({name: published[name] for name in names if name != self.dialect.inventory.count})

    def republish(self, node: CardNode, cards: Sequence[Card]) -> None:
        published = self.dialect.publish(cards)
        self.world.nodes.set_resources(node.obj, published["status"]["capacity"])
        self.world.stage.patch(node.obj, {"metadata": published["metadata"]})
        self._side.write_inventory(node.name, cards)

    def signal_health(self, node: CardNode, unhealthy: Collection[int] | None) -> None:
        """Marks these cards, and settles. None clears the signal, and an empty collection leaves it there, empty."""
        if self.dialect.health is None:
            self.world.unsupported("The dialect has no health signal.")
        stage, signal = self.world.stage, self.dialect.signal_health(node.name, node.cards, unhealthy)
        if signal["kind"] == NODE.kind:
            stage.patch(node.obj, {"metadata": signal["metadata"]})
            marked = [replace(card, healthy=card.index not in (unhealthy or ())) for card in node.cards]
            self._side.write_inventory(node.name, marked)
        else:
            self._side.write_health_map(node.name, None if unhealthy is None else signal)
        self.world.settle()

    @property
    def lock_expiry(self) -> float:
        lock = self.dialect.lock
        if lock is None or not (self.section.memory or lock.whole_cards):
            self.world.unsupported("The dialect has no node lock for the requests that the target takes.")
        return lock.expiry

    def lock(self, node: CardNode, *, age: float = 0) -> None:
        """Takes the lock as another scheduler would, for a pod of its own that it has not bound yet."""
        holder = self.world.stage.create(self.pod(1, patch={"spec": NO_SCHEDULER}))
        lock = Lock(datetime.now(UTC) - timedelta(seconds=age), (namespace_of(holder), name_of(holder)))
        self.world.stage.patch(node.obj, {"metadata": self.dialect.write_lock(lock)})
        text = f"the kit has locked {name_of(node.obj)} for pod {name_of(holder)}, dated {age:g} s ago"
        self.world.stage.journal.note("lock", text=text)

    def unlock(self, node: CardNode) -> None:
        """Releases the node's lock."""
        self.world.stage.patch(node.obj, {"metadata": self.dialect.write_lock(None)})

    # Pods

    def ask(self, amount: int, kind: Literal["app", "init", "sidecar"] = "app") -> Ask:
        """A container for `submit`, of the kind `app`, `init` or `sidecar`. With an amount of 0, it asks for no GPU."""
        if amount < 0 or kind not in ("app", "init", "sidecar"):
            raise ValueError("ask takes an amount of 0 or more, and one of the kinds app, init and sidecar")
        if not amount:
            return Ask(cards=0, kind=kind)
        return Ask(amount * self.unit if self.section.memory else None, kind=kind)

    def request(self, *containers: Amount) -> Request:
        return tuple(each if isinstance(each, Ask) else self.ask(each) for each in containers)

    def pod(self, *containers: Amount, name: str = "", priority: int = 0, patch: Obj | None = None) -> Obj:
        """A pod that is not created yet. Init containers come first."""
        spec: Obj = self.dialect.containers(self.request(*containers), self.world.container(""))
        if priority:
            self._has_priorities = True
            spec["priorityClassName"] = self.world.priority_class(priority)
        return self.world.pod(name or f"p{next(self._pod_serial)}", patch=merge_patch({"spec": spec}, patch or {}))

    def submit(self, *containers: Amount, name: str = "", priority: int = 0, patch: Obj | None = None) -> Obj:
        """Submits one pod, with a container for each amount or `ask`. Init containers and sidecars go first."""
        return self.world.submit(self.pod(*containers, name=name, priority=priority, patch=patch))

    def submit_each(self, *amounts: Amount, one_by_one: bool = False) -> list[Obj]:
        """One pod for each amount: in a burst, or with a turn for the scheduler after each."""
        pods = []
        for amount in amounts:
            pods.append(self.world.submit(self.pod(amount), wait=False))
            if one_by_one:
                self.world.settle()
        return pods

    def hold(self, *amounts: Amount) -> list[Obj]:
        """Preparation: one pod for each amount, placed by the scheduler and running."""
        return self.started(*self.submit_each(*amounts))

    def started(self, *pods: Obj) -> list[Obj]:
        """Preparation: waits until the pods are placed and their handshakes are over."""
        self.world.given(are_decided(pods) & checks.admitted_pods(uids(pods)))
        self._holders += pods
        return list(pods)

    def _lost_holder(self) -> str:
        """A scheduler may delete a pod to move it. Its room is then free, and no fault of accounting."""
        lost = [pod for pod in self._holders if self.world.state.is_evicted(uid_of(pod))]
        if not lost or self._has_priorities or self.world.is_own:
            return ""
        return f"The implementation deleted pod {name_of(lost[0])}, whose share the scenario counted on."

    def remove(self, *pods: Obj, force: bool = False) -> None:
        """Deletes the pods, and returns when they are gone."""
        for pod in pods:
            self.world.stage.delete(pod, grace=0 if force else None)
        self.world.given(all_of(*map(is_gone, pods)))

    def plant(self, node: CardNode, card: int, *containers: Amount, decision: str | None = None, name: str = "") -> Obj:
        """A pod that the kit binds to a card, already acknowledged. `decision` replaces the text that names it."""
        request, given = self.request(*containers), self._named(node, card)
        metadata = self._served(node, given, request)
        if decision is not None:
            metadata = merge_patch(metadata, self.dialect.with_cards_text(decision))
        patch = {"metadata": {"labels": metadata["labels"]}, "spec": NO_SCHEDULER}
        pod = self.world.stage.create(self.pod(*containers, name=name, patch=patch))
        if decision is None:
            self._reserve(node, given, request)
        self.world.stage.bind(pod, node.name, metadata["annotations"])
        return pod

    def create_on(self, node: CardNode, card: int, amount: Amount) -> Obj:
        """As `plant`, but the pod is bound when it is first seen, as in a list."""
        spec, request, given = {**NO_SCHEDULER, "nodeName": node.name}, self.request(amount), self._named(node, card)
        pod = self.world.stage.create(
            self.pod(amount, patch={"metadata": self._served(node, given, request), "spec": spec})
        )
        self._reserve(node, given, request)
        return pod

    def decision_for(self, node: CardNode, card: int, amount: Amount) -> Obj:
        """A pod's `metadata` with a scheduler's decision for this card."""
        return self._decided(node, self._named(node, card), self.request(amount))

    def _named(self, node: CardNode, first: int) -> Sequence[Card]:
        """The cards from this one on, as a decision names them."""
        if not self.dialect.reservation:
            return node.cards[first:]
        return [self.world.fixture(Reservations).as_group(node.name, card) for card in node.cards[first:]]

    def _reserve(self, node: CardNode, given: Sequence[Card], request: Request) -> None:
        for card in given[: max(ask.cards for ask in request)] if self.dialect.reservation else ():
            self.world.fixture(Reservations).hold(node.name, card)

    def _decided(self, node: CardNode, given: Sequence[Card], request: Request) -> Obj:
        return self.dialect.decide(request, place(request, given), node=node.name, at=datetime.now(UTC))

    def _served(self, node: CardNode, given: Sequence[Card], request: Request) -> Obj:
        return merge_patch(self._decided(node, given, request), self.dialect.acknowledge(request))

    def control(self, pod: Obj) -> None:
        """The pod that had to wait has room now, so it is bound. Failing that, one just like it is."""
        self._control([pod])

    def control_with_a_new_node(self, *pods: Obj) -> None:
        """Takes the obstacle away for one of the pods that still wait. If none does, a new one is bound."""
        waiting = [pod for pod in pods if not self.world.holds(is_bound(pod))]
        self.add_node(16, 16)
        if not waiting:
            self.world.settle()
        self._control(waiting or [self.submit(10)])

    def _control(self, waiting: Sequence[Obj]) -> None:
        def afresh() -> Condition:
            self.world.settle()
            return are_bound([*waiting, self.submit(*self.dialect.request(waiting[0]))], 1)

        self.world.control(are_bound(waiting, 1), fallback=afresh)

    # The device plugin's part

    def _acknowledge(self, pod: Obj) -> None:
        request = self.dialect.request(pod)
        if not wants_gpu(request) or self.dialect.is_acknowledged(pod):
            return
        with ignoring(404, 409, 422):  # the pod is gone, and another may have its name
            self.world.stage.api.patch(pod, {"metadata": {"uid": uid_of(pod), **self.dialect.acknowledge(request)}})
        if self.dialect.lock:
            with ignoring(404):
                retrying(lambda error: getattr(error, "status", 0) == 409, self.world.timing.kit)(self._release, pod)

    def _release(self, pod: Obj) -> None:
        """Reads the node afresh, because the recorder may have the bind before it has the lock."""
        api = self.world.stage.api
        node = api.get(NODE, node_of(pod))
        if node is None or self.dialect.lock_text(node) is None:
            return
        try:
            lock = self.dialect.read_lock(node)
        except Malformed:
            lock = None
        if lock is None or lock.holder in (None, (namespace_of(pod), name_of(pod))):
            version = node["metadata"]["resourceVersion"]
            api.patch(node, {"metadata": {"resourceVersion": version, **self.dialect.write_lock(None)}})
