"""Which pod is assigned where, and what that adds up to on each node, card and queue.

A node has two sums. `now` is what is on it, terminating pods included. `later` is what will be on it once those have
gone and the pods that wait for their room have come. A pod may be bound only where it fits both.

`Ledger.put` is the only way to change either, and it returns what it replaced. That is what makes undoing exact.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from gpuconform_reference import resources
from gpuconform_reference.resources import Amounts
from gpuconform_reference.scheduler.cards import model as cards
from gpuconform_reference.scheduler.devices.objects import Allocation, DeviceId, Use
from gpuconform_reference.scheduler.objects import Node, Pod
from gpuconform_reference.scheduler.storage import Choice


class Stage(Enum):
    PIPELINED = auto()
    """It waits for room that is being freed."""
    RESERVED = auto()
    """It fits, but the rest of its gang does not yet, or a volume is not bound."""
    QUEUED = auto()
    """It is to be bound when no other handshake is open on its node."""
    ASSUMED = auto()
    """Its Binding is sent, and the watch has not shown the result."""
    BOUND = auto()


class Placement(NamedTuple):
    node: str
    decision: cards.Decision
    volumes: tuple[Choice, ...] = ()
    allocations: Mapping[str, Allocation] = {}


class Assignment(NamedTuple):
    pod: Pod
    node: str
    decision: cards.Decision
    stage: Stage
    queue: str
    priority: int
    leaving: bool

    @property
    def tentative(self) -> bool:
        return self.stage in (Stage.PIPELINED, Stage.RESERVED)

    @property
    def charge(self) -> Amounts:
        on_cards = cards.charge(self.pod.ask, self.decision) if self.decision else {}
        return self.pod.requests | self.pod.ports | on_cards


class NodeInfo:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.capacity = node.allocatable | cards.capacity(node.cards)
        self.now: Amounts = {}
        self.later: Amounts = {}
        self.assignments: dict[str, Assignment] = {}

    def free_now(self, name: str) -> int:
        return self.capacity.get(name, 0) - max(self.now.get(name, 0), self.later.get(name, 0))

    def free_later(self, name: str) -> int:
        return self.capacity.get(name, 0) - self.later.get(name, 0)


class Ledger:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.name: NodeInfo(node) for node in nodes}
        self.assignments: dict[str, Assignment] = {}
        self.used: defaultdict[str, Amounts] = defaultdict(dict)
        """By queue, without the pods that are leaving."""
        self.volumes: dict[str, Choice] = {}
        """By claim: what is assumed, and no object shows yet."""
        self.allocations: dict[str, Allocation] = {}
        """By ResourceClaim: what it shows, or else what is assumed."""
        self.uses: dict[DeviceId, list[Use]] = {}
        self._ring = deque(self.nodes.values())

    def put(self, uid: str, new: Assignment | None) -> Assignment | None:
        """Assign, move, change or (with None) unassign a pod. Returns its assignment as it was."""
        if old := self.assignments.pop(uid, None):
            self._count(old, -1)
        if new:
            self.assignments[uid] = new
            self._count(new, +1)
        return old

    def assume(self, claim: str, new: Choice | None) -> Choice | None:
        """As `put`, for a claim's volume."""
        old = self.volumes.pop(claim, None)
        if new:
            self.volumes[claim] = new
        return old

    def allocate(self, claim: str, new: Allocation | None) -> Allocation | None:
        """As `put`, for a ResourceClaim's devices."""
        old = self.allocations.pop(claim, None)
        for use in old.uses if old else ():
            self.uses[use.device].remove(use)
        if new:
            self.allocations[claim] = new
            for use in new.uses:
                self.uses.setdefault(use.device, []).append(use)
        return old

    def search_order(self) -> Iterator[NodeInfo]:
        """Every node, from where the last search stopped. So a backlog passes each full node once, not once a pod."""
        for _ in self.nodes:
            yield self._ring[0]
            self._ring.rotate(-1)

    def _count(self, assignment: Assignment, sign: int) -> None:
        if not assignment.leaving:
            resources.add(self.used[assignment.queue], assignment.pod.requests, sign)
        if not (info := self.nodes.get(assignment.node)):  # pods and nodes arrive on different watches
            return
        charge = assignment.charge
        if assignment.stage is not Stage.PIPELINED:
            resources.add(info.now, charge, sign)
        if not assignment.leaving:
            resources.add(info.later, charge, sign)
        if sign > 0:
            info.assignments[assignment.pod.uid] = assignment
        else:
            del info.assignments[assignment.pod.uid]
