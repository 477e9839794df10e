"""What a round starts from: the watched objects, and the little that the round before has to tell it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpuconform_reference.scheduler.devices.objects import Allocation, DeviceClass, ResourceClaim, Slice
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.ledger import Placement
from gpuconform_reference.scheduler.objects import Domain, Group, Node, Pod, PriorityClass, Queue
from gpuconform_reference.scheduler.storage import Choice, Claim, StorageClass, Volume
from gpuconform_reference.scheduler.writes import Patch, Write


class Snapshot(NamedTuple):
    now: float
    pods: Sequence[Pod]
    nodes: Sequence[Node]
    groups: Mapping[str, Group] = {}
    queues: Mapping[str, Queue] = {}
    classes: Mapping[str, PriorityClass] = {}
    domains: Mapping[str, Domain] = {}
    claims: Mapping[str, Claim] = {}
    volumes: Mapping[str, Volume] = {}
    storage_classes: Mapping[str, StorageClass] = {}
    resource_claims: Mapping[str, ResourceClaim] = {}
    slices: Mapping[str, Slice] = {}
    device_classes: Mapping[str, DeviceClass] = {}
    unhealthy: Mapping[str, Sequence[str]] = {}
    """The cards that each ConfigMap lists, by its `namespace/name`."""
    deleted: Sequence[Pod] = ()
    """The bound, unfinished pods whose deletion has begun since the last round."""
    failed: Sequence[Write] = ()
    """The writes of earlier rounds that are now known not to have landed."""


class GangMemory(NamedTuple):
    state: GangState | None = None
    state_since: float = 0
    announced: GangState | None = None
    admitted: bool | None = None
    """Whether its present members have had their quorum. None until it is first looked at."""
    members: frozenset[str] = frozenset()
    bound: int = 0
    to_delete: frozenset[str] = frozenset()
    failures: tuple[float, float] | None = None
    """When it first and last failed to go on, since a member was last bound."""
    nominations: Mapping[str, str] = {}
    """The node of each member that has room, and whose Binding is not sent yet."""
    holding_since: float | None = None
    backoff_until: float = 0
    reclaiming: bool = False


class SentClaim(NamedTuple):
    """What may yet land on one version of a ResourceClaim."""

    version: str
    allocation: Allocation | None
    release: Patch | None = None


class Memory(NamedTuple):
    """A restart loses this, and breaks no promise by it."""

    assumed: Mapping[str, Placement] = {}
    """Pods whose Binding is sent. They keep their room, so that a lagging watch gives none out twice."""
    deleting: frozenset[str] = frozenset()
    """Pods whose deletion is sent. They count as terminating, so that no further victim is taken in their place."""
    gangs: Mapping[str, GangMemory] = {}
    volumes: Mapping[str, Choice] = {}
    """By the path of its write, each choice that is sent. It stands, so a lagging watch gives a claim no second."""
    resource_claims: Mapping[str, SentClaim] = {}
    """An allocation that is sent keeps its devices until the watch shows what became of it."""
