"""Who sits where, and what that adds up to on each node, card and queue.

A node has two sums. `now` is what is on it, terminating pods included. `later` is what will be on it once those have
gone and the pods that wait for their room have come. A pod may be bound only where it fits both.

`Ledger.put` is the only way to change either, and it returns what it replaced. That is what makes undoing exact.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple, TypeVar

from gpuconform_reference.scheduler import amounts
from gpuconform_reference.scheduler.amounts import Amounts
from gpuconform_reference.scheduler.cards import model as cards
from gpuconform_reference.scheduler.cards.locks import Lock
from gpuconform_reference.scheduler.objects import Node, Pod

T = TypeVar("T")
REMEMBERED_SEARCHES = 64


class Stage(Enum):
    PIPELINED = auto()
    """It waits for room that is being freed."""
    HELD = auto()
    """It fits, but the rest of its gang does not yet."""
    QUEUED = auto()
    """It is to be bound when its node's handshake is free."""
    SENT = auto()
    """Its Binding is sent, and the watch has not shown the result."""
    BOUND = auto()


class Seat(NamedTuple):
    pod: Pod
    node: str
    decision: cards.Decision
    stage: Stage
    queue: str
    priority: int
    since: float
    leaving: bool = False

    @property
    def tentative(self) -> bool:
        return self.stage in (Stage.PIPELINED, Stage.HELD)

    @property
    def charge(self) -> Amounts:
        return self.pod.requests | cards.charge(self.pod.ask, self.decision) if self.decision else self.pod.requests


@dataclass(slots=True)
class Host:
    """A node's accounts. They can exist without the node, because pods and nodes arrive on different watches."""

    name: str
    node: Node | None = None
    lock: Lock | None = None
    capacity: Amounts = field(default_factory=dict)
    now: Amounts = field(default_factory=dict)
    later: Amounts = field(default_factory=dict)
    seats: dict[str, Seat] = field(default_factory=dict)

    def free_now(self, name: str) -> int:
        return self.capacity.get(name, 0) - max(self.now.get(name, 0), self.later.get(name, 0))

    def free_later(self, name: str) -> int:
        return self.capacity.get(name, 0) - self.later.get(name, 0)


class Ledger:
    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.seats: dict[str, Seat] = {}
        self.total: Amounts = {}
        self.used: defaultdict[str, Amounts] = defaultdict(dict)
        """By queue, without the pods that are leaving."""
        self.priorities: Counter[int] = Counter()
        self._untried: dict[Hashable, dict[str, None]] = {}

    def put(self, uid: str, seat: Seat | None) -> Seat | None:
        """Seat, move, change or (with None) unseat a pod. Returns its seat as it was."""
        old = self.seats.pop(uid, None)
        if old:
            self._count(old, -1)
            del self.hosts[old.node].seats[uid]
        if seat:
            self.seats[uid] = self._host(seat.node).seats[uid] = seat
            self._count(seat, +1)
        if old and not (seat and takes_same_room(old, seat)):
            self.reopen(old.node)
        return old

    def set_node(self, name: str, node: Node | None, lock: Lock | None) -> bool:
        """Returns whether anything but the lock changed."""
        host = self._host(name)
        host.lock, old = lock, host.node
        if node == old:
            return False
        amounts.add(self.total, old.allocatable if old else {}, -1)
        amounts.add(self.total, node.allocatable if node else {})
        host.node, host.capacity = node, node.allocatable | cards.capacity(node.cards) if node else {}
        self.reopen(name)
        return True

    def search(self, question: Hashable, answer: Callable[[Host], T | None], limit: int = 1) -> list[T]:
        """The answers of up to `limit` nodes.

        A node that has no answer is not asked the same question again until it is reopened. So placing many pods of
        one shape visits each full node once, not once per pod.
        """
        untried = self._untried.pop(question, None)
        if untried is None:
            untried = dict.fromkeys(self.hosts)
        self._untried[question] = untried
        for stale in list(islice(self._untried, max(len(self._untried) - REMEMBERED_SEARCHES, 0))):
            del self._untried[stale]
        found: dict[str, T] = {}
        while untried and len(found) < limit:
            name, _ = untried.popitem()
            if name in self.hosts and (result := answer(self.hosts[name])) is not None:
                found[name] = result
        untried.update(dict.fromkeys(reversed(found)))
        return list(found.values())

    def reopen(self, name: str) -> None:
        """The node may have gained room."""
        host = self.hosts.get(name)
        gone = host is None or (host.node is None and not host.seats)
        if gone:
            self.hosts.pop(name, None)
        for untried in self._untried.values():
            if gone:
                untried.pop(name, None)
            else:
                untried[name] = None

    def _host(self, name: str) -> Host:
        return self.hosts.get(name) or self.hosts.setdefault(name, Host(name))

    def _count(self, seat: Seat, sign: int) -> None:
        host, charge = self.hosts[seat.node], seat.charge
        if seat.stage is not Stage.PIPELINED:
            amounts.add(host.now, charge, sign)
        if not seat.leaving:
            amounts.add(host.later, charge, sign)
            amounts.add(self.used[seat.queue], seat.pod.requests, sign)
            self.priorities[seat.priority] += sign
            if not self.priorities[seat.priority]:
                del self.priorities[seat.priority]
            if not self.used[seat.queue]:
                del self.used[seat.queue]


def takes_same_room(old: Seat, new: Seat) -> bool:
    """Whether no other pod's chances differ between the two."""

    def room(seat: Seat) -> tuple[object, ...]:
        pod = seat.pod
        return seat.node, seat.decision, seat.leaving, seat.queue, seat.priority, pod.requests, pod.protected

    return room(old) == room(new) and old.tentative == new.tentative
