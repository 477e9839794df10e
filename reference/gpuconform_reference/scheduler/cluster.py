"""One round's picture of the cluster. It is built afresh from a snapshot, and changes as the round decides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuconform_reference import resources
from gpuconform_reference.scheduler.devices.pools import Inventory
from gpuconform_reference.scheduler.gang_dialects import DEFAULT_QUEUE, Spec
from gpuconform_reference.scheduler.ledger import Assignment, Ledger, Placement, Stage
from gpuconform_reference.scheduler.objects import DELETING, Node, Pod, PriorityClass
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.snapshot import GangMemory, Memory, SentClaim, Snapshot
from gpuconform_reference.scheduler.storage import Choice
from gpuconform_reference.scheduler.writes import Bind, Delete, Patch, Write

NO_QUEUE = ""
"""The queue of pods that belong to other schedulers."""


@dataclass
class Gang:
    key: str
    members: list[Pod]
    memory: GangMemory

    def remember(self, **changes: Any) -> None:
        self.memory = self.memory._replace(**changes)


class Cluster:
    def __init__(self, snapshot: Snapshot, memory: Memory, settings: Settings) -> None:
        self.snapshot, self.settings, self.now = snapshot, settings, snapshot.now
        self.writes: list[Write] = []
        self.ledger = Ledger(map(self._with_health, snapshot.nodes))
        self.gangs: dict[str, Gang] = {}
        self.has_quotas = any(each.limit or each.reserved for each in snapshot.queues.values())
        self.demand: defaultdict[str, resources.Amounts] = defaultdict(dict)
        """By queue: what its pods request, bound or not."""

        # What was assumed of a write that failed is taken back, and this round decides afresh.
        self.refused = {write.pod.uid for write in snapshot.failed if isinstance(write, Bind)}
        awaiting = {pod.uid for write in snapshot.failed if isinstance(write, Patch) for pod in write.awaited_by}
        self.refused |= awaiting - memory.assumed.keys()
        survivors = {pod.uid for write in snapshot.failed if isinstance(write, Delete) for pod in write.pods}
        self.deleting = set(memory.deleting - survivors)
        failed = {write.path for write in snapshot.failed if isinstance(write, Patch)}
        self.sent_volumes = {
            at: each for at, each in memory.volumes.items() if at not in failed and self._is_open(each)
        }
        for choice in self.sent_volumes.values():
            self.ledger.assume(choice.claim, choice)
        self.sent_claims = {key: each for key, each in memory.resource_claims.items() if self._may_land(key, each)}
        self.consumers: dict[str, dict[str, Pod]] = {}
        """By ResourceClaim and UID, the pods for which it is to be reserved."""
        for key in snapshot.resource_claims:
            self._add_allocation(key)
        for pod in snapshot.pods:
            if pod.ours or pod.node:
                self._add_pod(pod, memory)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.snapshot.slices.values())

    def _add_allocation(self, key: str) -> None:
        sent = self.sent_claims.get(key)
        self.ledger.allocate(key, self.snapshot.resource_claims[key].allocation or (sent.allocation if sent else None))

    def _may_land(self, key: str, sent: SentClaim) -> bool:
        claim = self.snapshot.resource_claims.get(key)
        return claim is not None and claim.version == sent.version

    def _add_pod(self, pod: Pod, memory: Memory) -> None:
        if pod.gang not in self.gangs:
            self.gangs[pod.gang] = Gang(pod.gang, [], memory.gangs.get(pod.gang) or GangMemory())
        self.gangs[pod.gang].members.append(pod)
        if pod.ours and pod.active:
            resources.add(self.demand[self.queue_of(pod)], pod.requests)
        if pod.finished:
            return
        if pod.node:
            self.ledger.put(pod.uid, self.assignment(pod, Placement(pod.node, pod.decision), Stage.BOUND))
        elif pod.uid in memory.assumed and pod.uid not in self.refused:
            self.ledger.put(pod.uid, self.assignment(pod, memory.assumed[pod.uid], Stage.ASSUMED))

    def _is_open(self, choice: Choice) -> bool:
        """Its write may yet land."""
        claim = self.snapshot.claims.get(choice.claim)
        written = self.snapshot.volumes.get(choice.volume) if choice.volume else claim
        return bool(claim and written and written.version == choice.version)

    def _with_health(self, node: Node) -> Node:
        listed = self.snapshot.unhealthy.get(f"kube-system/{self.settings.shares.health_prefix}{node.name}", ())
        return node._replace(cards=tuple(c._replace(healthy=False) if c.id in listed else c for c in node.cards))

    def memory(self) -> Memory:
        assumed = (each for each in self.ledger.assignments.values() if each.stage is Stage.ASSUMED)
        return Memory(
            assumed={each.pod.uid: Placement(each.node, each.decision) for each in assumed},
            deleting=frozenset(pod.uid for pod in self.snapshot.pods if pod.uid in self.deleting),
            gangs={key: gang.memory for key, gang in self.gangs.items()},
            volumes=self.sent_volumes,
            resource_claims=self.sent_claims,
        )

    def delete(self, pods: Sequence[Pod], reason: str, message: str) -> None:
        """A pod that lists the others goes last, so that the list outlives them."""
        for pod in pods:
            self.deleting.add(pod.uid)
            if assignment := self.ledger.assignments.get(pod.uid):
                self.ledger.put(pod.uid, assignment._replace(leaving=True))
        in_order = sorted(pods, key=lambda pod: (DELETING in pod.annotations, pod.name))
        self.writes.append(Delete(tuple(in_order), reason, message))

    def assignment(self, pod: Pod, placement: Placement, stage: Stage) -> Assignment:
        queue, priority = self.queue_of(pod), self.class_of(pod).value
        return Assignment(pod, placement.node, placement.decision, stage, queue, priority, self.is_leaving(pod))

    def is_leaving(self, pod: Pod) -> bool:
        return pod.terminating or pod.uid in self.deleting

    def spec_of(self, pod: Pod) -> Spec | None:
        group = self.snapshot.groups.get(pod.gang)
        return pod.spec or (group.spec if group else None)

    def queue_of(self, pod: Pod) -> str:
        spec = self.spec_of(pod)
        return NO_QUEUE if not pod.ours else spec.queue if spec else DEFAULT_QUEUE

    def class_of(self, pod: Pod) -> PriorityClass:
        """The group's priority class where it names one, and otherwise the pod's own."""
        spec = self.spec_of(pod)
        named = self.snapshot.classes.get(spec.priority_class) if spec else None
        return PriorityClass(named.value if named else pod.priority, pod.preempts and (not named or named.preempts))

    def placed(self, gang: Gang) -> list[Assignment]:
        """The members that are bound or about to be, and that are staying."""
        assignments = (self.ledger.assignments.get(pod.uid) for pod in gang.members)
        return [each for each in assignments if each and not each.tentative and not each.leaving]

    def pending(self, gang: Gang) -> list[Pod]:
        """The members that could be placed."""
        assignments = self.ledger.assignments
        unplaced = (pod for pod in gang.members if pod.uid not in assignments or assignments[pod.uid].tentative)
        return [pod for pod in unplaced if not (pod.finished or pod.gated or self.is_leaving(pod))]

    def quorum(self, gang: Gang) -> int:
        """How many members have to be placed. Under a minimum, those that have succeeded still count."""
        specs = [self.spec_of(pod) for pod in gang.members if not pod.finished]
        declared = max((spec.quorum for spec in specs if spec), default=1)
        return declared - (0 if self.settings.gangs.exact else sum(pod.phase == "Succeeded" for pod in gang.members))

    def is_locked_by_another(self, node: Node) -> bool:
        return bool(node.lock and not node.lock.owner and self.now < node.lock.taken + self.settings.lock_expiry)
