"""The scheduler's picture of the cluster, kept current one event at a time.

It is the watched objects plus what the scheduler has decided and the watch has not shown yet. A pod whose Binding was
sent keeps its seat, and a pod whose deletion was sent counts as leaving, so a lagging watch gives no room out twice.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from gpuconform_reference.scheduler import amounts
from gpuconform_reference.scheduler.amounts import Amounts
from gpuconform_reference.scheduler.cards.locks import Lock
from gpuconform_reference.scheduler.cards.model import Decision
from gpuconform_reference.scheduler.ledger import Host, Ledger, Seat, Stage, takes_same_room
from gpuconform_reference.scheduler.objects import Group, Node, Pod, PriorityClass, Queue
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.styles import DEFAULT_QUEUE, Spec, Standing

NO_QUEUE = ""
"""The queue of pods that belong to other schedulers."""


@dataclass(slots=True, eq=False)
class Gang:
    key: str
    members: dict[str, Pod] = field(default_factory=dict)
    """In the order of arrival. An update must not move a member, or held room would pass from one to another."""
    standing: Standing | None = None
    announced: Standing | None = None
    admitted: bool | None = None
    """Whether its present members have had their quorum. None until it is first looked at."""
    stalled_since: float | None = None
    """When it first failed to go on, after the last member was bound."""
    failed_at: float = 0
    holding_since: float | None = None
    resting_until: float = 0
    reclaiming: bool = False
    nominations: dict[str, str] = field(default_factory=dict)
    cascade: tuple[str, ...] = ()


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.now = 0.0
        self.ledger = Ledger()
        self.pods: dict[str, Pod] = {}
        self.gangs: dict[str, Gang] = {}
        self.groups: dict[str, Group] = {}
        self.queues: dict[str, Queue] = {}
        self.classes: dict[str, PriorityClass] = {}
        self.demand: defaultdict[str, Amounts] = defaultdict(dict)
        self.doomed: set[str] = set()
        """Pods whose deletion was sent."""

        # What the next round has to look at. Everything else is left alone.
        self.changed: set[Gang] = set()
        self.waiting: set[Gang] = set()
        self.holding: set[Gang] = set()
        self.timed: set[Gang] = set()
        self.unreported: dict[Gang, float] = {}
        self.room_changed = False
        self.stirred: set[str] = set()
        """Nodes where a handshake may have ended."""
        self.watched: set[str] = set()
        """Nodes with a lock or queued binds, where something may expire."""

    def set_pod(self, uid: str, pod: Pod | None) -> None:
        if pod and not pod.ours and not pod.node:
            pod = None
        old = self.pods.pop(uid, None)
        if old:
            self._count_demand(old, -1)
        if old and not (pod and pod.gang == old.gang):
            del self.gangs[old.gang].members[uid]
        if pod:
            self.pods[uid] = pod
            gang = self.gangs.get(pod.gang) or self.gangs.setdefault(pod.gang, Gang(pod.gang))
            gang.members[uid] = pod
            self._count_demand(pod, +1)
            if pod.node and not (old and old.node):
                gang.stalled_since = None
            self.changed.add(gang)
        self._reseat(uid)
        if old:
            self._note_cascade(old, pod)
        if old and not (pod and pod.gang == old.gang):
            self._lost_member(self.gangs[old.gang])
        if not pod:
            self.doomed.discard(uid)
        if len(self.demand) > 1 and bool(old and old.active) != bool(pod and pod.active):
            self.room_changed = True  # the queues' shares follow their demand

    def set_node(self, name: str, node: Node | None, lock: Lock | None) -> None:
        before = self.ledger.hosts.get(name)
        was_locked = bool(before and before.lock and not before.lock.owner)
        if self.ledger.set_node(name, node, lock) or was_locked:
            self.reopen(name)
        self.stirred.add(name)

    def set_group(self, key: str, group: Group | None) -> None:
        old, gang = self.groups.get(key), self.gangs.get(key)
        respecified = (old and old.spec) != (group and group.spec)
        members = list(gang.members.values()) if gang and respecified else []
        for pod in members:
            self._count_demand(pod, -1)
        if group:
            self.groups[key] = group
        else:
            self.groups.pop(key, None)
        for pod in members:
            self._count_demand(pod, +1)
            self._reseat(pod.uid)
        if gang:
            self.changed.add(gang)

    def set_queue(self, name: str, queue: Queue | None) -> None:
        if queue:
            self.queues[name] = queue
        else:
            self.queues.pop(name, None)
        self.room_changed = True

    def set_class(self, name: str, priority_class: PriorityClass | None) -> None:
        if priority_class:
            self.classes[name] = priority_class
        else:
            self.classes.pop(name, None)
        for key, group in self.groups.items():
            if group.spec.priority_class == name and key in self.gangs:
                for uid in self.gangs[key].members:
                    self._reseat(uid)
        self.room_changed = True

    def unseat(self, uid: str) -> None:
        """A pod that was to be bound will not be, so it waits again."""
        seat = self.ledger.seats.get(uid)
        if seat and seat.stage in (Stage.QUEUED, Stage.SENT):
            self.ledger.put(uid, None)
            self.stall(self.gangs[seat.pod.gang])
            self.changed.add(self.gangs[seat.pod.gang])
            self.stirred.add(seat.node)
            self.room_changed = True

    def set_doomed(self, uid: str, doomed: bool) -> None:
        if uid in self.pods:
            (self.doomed.add if doomed else self.doomed.discard)(uid)
            self._reseat(uid)
            self.changed.add(self.gangs[self.pods[uid].gang])

    def stall(self, gang: Gang) -> None:
        gang.failed_at = self.now
        if gang.stalled_since is None:
            gang.stalled_since = self.now

    def reopen(self, name: str) -> None:
        self.ledger.reopen(name)
        self.room_changed = True

    def spec_of(self, pod: Pod) -> Spec | None:
        group = self.groups.get(pod.gang)
        return pod.spec or (group.spec if group else None)

    def queue_of(self, pod: Pod) -> str:
        spec = self.spec_of(pod)
        return NO_QUEUE if not pod.ours else spec.queue if spec else DEFAULT_QUEUE

    def class_of(self, pod: Pod) -> PriorityClass:
        """The group's priority class where it names one, and otherwise the pod's own."""
        spec = self.spec_of(pod)
        named = self.classes.get(spec.priority_class) if spec else None
        return PriorityClass(named.value if named else pod.priority, pod.preempts and (not named or named.preempts))

    def seat_for(self, pod: Pod, node: str, decision: Decision, stage: Stage) -> Seat:
        leaving = pod.terminating or pod.uid in self.doomed
        return Seat(pod, node, decision, stage, self.queue_of(pod), self.class_of(pod).value, self.now, leaving)

    def placed(self, gang: Gang) -> list[Seat]:
        """The members that are bound or about to be, and that are staying."""
        seats = (self.ledger.seats.get(uid) for uid in gang.members)
        return [seat for seat in seats if seat and not seat.tentative and not seat.leaving]

    def pending(self, gang: Gang) -> list[Pod]:
        """The members that could be placed."""
        return [
            pod
            for uid, pod in gang.members.items()
            if pod.active and not pod.gated and uid not in self.doomed
            if uid not in self.ledger.seats or self.ledger.seats[uid].tentative
        ]

    def quorum(self, gang: Gang) -> int:
        """How many members have to be placed. Under a minimum, those that have succeeded still count."""
        members = gang.members.values()
        specs = [self.spec_of(pod) for pod in members if not pod.finished]
        declared = max((spec.quorum for spec in specs if spec), default=1)
        return declared - (0 if self.settings.gangs.exact else sum(pod.phase == "Succeeded" for pod in members))

    def is_locked_by_another(self, host: Host) -> bool:
        return bool(host.lock and not host.lock.owner and self.now < host.lock.taken + self.settings.lock_expiry)

    def _reseat(self, uid: str) -> None:
        """Bring a pod's seat into line with what is known of the pod."""
        pod, old, seat = self.pods.get(uid), self.ledger.seats.get(uid), None
        if pod and not pod.finished:
            if pod.node:
                seat = self.seat_for(pod, pod.node, pod.decision, Stage.BOUND)
            elif old:
                seat = self.seat_for(pod, old.node, old.decision, old.stage)
        self.ledger.put(uid, seat._replace(since=old.since) if seat and old else seat)
        if old and not (seat and takes_same_room(old, seat)):
            self.room_changed = True
        if old and old.decision:
            self.stirred.add(old.node)

    def _count_demand(self, pod: Pod, sign: int) -> None:
        if pod.active and pod.ours:
            queue = self.queue_of(pod)
            amounts.add(self.demand[queue], pod.requests, sign)
            if not self.demand[queue]:
                del self.demand[queue]

    def _note_cascade(self, old: Pod, new: Pod | None) -> None:
        """Under an exact size, a bound member that starts to go takes along the members that exist at that moment."""
        starts_to_go = old.active and (new is None or new.terminating)
        if self.settings.gangs.exact and starts_to_go and (new or old).node and old.uid not in self.doomed:
            gang = self.gangs[old.gang]
            gang.cascade = tuple(gang.members)

    def _lost_member(self, gang: Gang) -> None:
        self.changed.add(gang)
        if not gang.members:
            del self.gangs[gang.key]
