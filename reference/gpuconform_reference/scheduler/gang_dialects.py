"""How each gang dialect declares a gang, and the words in which it reports on one."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from gpuconform_reference.fields import Obj, dig, list_at

DEFAULT_QUEUE = "default"


class Policy(NamedTuple):
    """Divides some of a gang's members into subgroups."""

    name: str
    selector: tuple[tuple[str, str], ...]
    keys: tuple[str, ...]
    """Members with the same values of these labels are one subgroup."""
    size: int
    needed: int
    tier: int


class Spec(NamedTuple):
    """What a gang declares, on its group object or on each of its pods."""

    quorum: int = 1
    timeout: float | None = None
    queue: str = DEFAULT_QUEUE
    priority_class: str = ""
    roles: tuple[tuple[str, int], ...] = ()
    """Each with its minimum."""
    policies: tuple[Policy, ...] = ()
    tier: int = 0
    """The highest tier of the domain that all members have to be in. With 0, they may be anywhere."""

    @property
    def has_parts(self) -> bool:
        return bool(self.roles or self.policies)


class GangState(Enum):
    """How a gang's last attempt ended. The value is what its waiting pods are told."""

    NO_GROUP = "the pod's group object does not exist"
    NO_QUEUE = "the gang's queue does not exist or is not open"
    DISAGREES = "the gang's members disagree on its size or timeout"
    INCOMPLETE = "the gang has too few members"
    TERMINATING = "a member of the gang is terminating"
    FULL = "the gang already has all of its members"
    NO_ROOM = "there is not enough room"
    HOLDING = "waiting for terminating pods to free their room"
    PROVISIONING = "waiting for the gang's volumes to be bound"
    ALLOCATING = "waiting for the gang's resource claims to be reserved"
    TIMED_OUT = "the wait for room timed out, and will be tried again"
    REFUSED = "its Bindings or claims are being refused, and will be tried again"
    ADMITTED = "the gang is admitted"
    REFILLED = "the pod joins a running gang"

    @property
    def is_placed(self) -> bool:
        return self in (GangState.ADMITTED, GangState.REFILLED)


class GangDialect:
    groups = ""
    """The API path of the group objects, with `{}` where a namespace goes. Empty if the pods declare everything."""

    queues = ""
    domains = ""
    role_key = ""
    """The annotation or label that names a member's role."""

    exact = False
    """pfnet's rules: surplus members wait, a replacement binds alone, and deleting one member deletes them all."""

    removal_reason = "Evict"

    def membership(self, metadata: Obj) -> tuple[str, Spec | None]:
        """The name of the pod's gang, empty for a plain pod, and the spec if the pod carries it."""
        raise NotImplementedError

    def spec(self, group: Obj) -> Spec:
        raise NotImplementedError

    def status(self, state: GangState, *, admitted: bool) -> Obj:
        """What the group object's status should hold."""
        raise NotImplementedError

    def event(self, state: GangState) -> tuple[str, str] | None:
        """The type and reason of the event that a gang's pods get when it enters this state."""
        return None if state.is_placed else ("Warning", "FailedScheduling")


class Volcano(GangDialect):
    groups = "/apis/scheduling.volcano.sh/v1beta1/{}podgroups"
    queues = "/apis/scheduling.volcano.sh/v1beta1/queues"
    domains = "/apis/topology.volcano.sh/v1alpha1/hypernodes"
    role_key = "volcano.sh/task-spec"

    def membership(self, metadata: Obj) -> tuple[str, Spec | None]:
        return metadata.get("annotations", {}).get("scheduling.k8s.io/group-name", ""), None

    def spec(self, group: Obj) -> Spec:
        return Spec(
            quorum=max(number(group.get("minMember"), 1), 1),
            queue=str(group.get("queue") or DEFAULT_QUEUE),
            priority_class=str(group.get("priorityClassName") or ""),
            roles=tuple((role, number(count, 0)) for role, count in (group.get("minTaskMember") or {}).items()),
            policies=tuple(map(_policy, list_at(group, "subGroupPolicy"))),
            tier=_tier(group),
        )

    def status(self, state: GangState, *, admitted: bool) -> Obj:
        if admitted:
            return {"phase": "Running", "conditions": [{"type": "Scheduled", "status": "True"}]}
        reason = "NotEnoughTasks" if state is GangState.INCOMPLETE else "NotEnoughResources"
        return {
            "phase": "Pending" if state in (GangState.INCOMPLETE, GangState.NO_QUEUE) else "Inqueue",
            "conditions": [{"type": "Unschedulable", "status": "True", "reason": reason, "message": state.value}],
        }


def _policy(policy: Obj) -> Policy:
    return Policy(
        name=str(policy.get("name")),
        selector=tuple((dig(policy, "labelSelector", "matchLabels") or {}).items()),
        keys=tuple(policy.get("matchLabelKeys") or ()),
        size=max(number(policy.get("subGroupSize"), 1), 1),
        needed=number(policy.get("minSubGroups"), 0),
        tier=_tier(policy),
    )


def _tier(spec: Obj) -> int:
    topology = spec.get("networkTopology")
    return number(topology.get("highestTierAllowed"), 1) if topology and topology.get("mode") != "soft" else 0


class Coscheduling(GangDialect):
    groups = "/apis/scheduling.x-k8s.io/v1alpha1/{}podgroups"

    def membership(self, metadata: Obj) -> tuple[str, Spec | None]:
        return metadata.get("labels", {}).get("scheduling.x-k8s.io/pod-group", ""), None

    def spec(self, group: Obj) -> Spec:
        return Spec(max(number(group.get("minMember"), 1), 1), number(group.get("scheduleTimeoutSeconds"), 60))

    def status(self, state: GangState, *, admitted: bool) -> Obj:
        return {"phase": "Running" if admitted else "Pending" if state is GangState.INCOMPLETE else "Scheduling"}


class Pfnet(GangDialect):
    exact = True
    removal_reason = "DeletedAsPartOfGang"
    prefix = "gang-scheduling.preferred.jp/gang"
    events: Mapping[GangState, tuple[str, str]] = {
        GangState.DISAGREES: ("Normal", "GangSpecInvalid"),
        GangState.INCOMPLETE: ("Normal", "GangNotReady"),
        GangState.TERMINATING: ("Normal", "GangWaitForTerminating"),
        GangState.FULL: ("Normal", "GangFullyScheduled"),
        GangState.NO_ROOM: ("Warning", "GangOtherPodGetsRejected"),
        GangState.HOLDING: ("Normal", "GangWaitForReady"),
        GangState.PROVISIONING: ("Normal", "GangWaitForReady"),
        GangState.ALLOCATING: ("Normal", "GangWaitForReady"),
        GangState.TIMED_OUT: ("Warning", "GangSchedulingTimedOut"),
        GangState.ADMITTED: ("Normal", "GangReady"),
        GangState.REFILLED: ("Normal", "FillingRunningGang"),
    }

    def membership(self, metadata: Obj) -> tuple[str, Spec | None]:
        annotations = metadata.get("annotations", {})
        name, size = annotations.get(f"{self.prefix}-name"), number(annotations.get(f"{self.prefix}-size"), 1)
        if not name or size <= 1:
            return "", None
        return name, Spec(size, min(number(annotations.get(f"{self.prefix}-schedule-timeout-seconds"), 30), 100))

    def event(self, state: GangState) -> tuple[str, str] | None:
        return self.events.get(state)


GANG_DIALECTS: dict[str, type[GangDialect]] = {"volcano": Volcano, "coscheduling": Coscheduling, "pfnet": Pfnet}


def number(value: object, default: int) -> int:
    try:
        return int(str(value))
    except ValueError:
        return default
