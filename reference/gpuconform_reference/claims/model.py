"""What the controller knows of the cluster, as immutable values. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from gpuconform_reference import affinity
from gpuconform_reference.fields import Obj

# These only mirror a cordon or the Ready condition, which have rules of their own.
MIRROR_TAINTS = frozenset(f"node.kubernetes.io/{name}" for name in ("unschedulable", "not-ready", "unreachable"))

Key = tuple[str, str]
"""A namespace and a name."""
Pool = tuple[str, str]
"""A node and a resource name: the units that claims compete for."""


class Phase(StrEnum):
    NEW = ""
    PENDING = "Pending"
    BOUND = "Bound"
    ATTACHED = "Attached"
    LOST = "Lost"


class Waiting(StrEnum):
    CAPACITY = "Capacity"
    CORDONED = "Cordoned"
    CLASS_NOT_FOUND = "ClassNotFound"
    CLASS_DELETED = "ClassDeleted"
    CLAIM_MISSING = "ClaimMissing"
    NAME_TAKEN = "NameTaken"
    NODE_REJECTED = "NodeRejected"
    NODE_AFFINITY = "NodeAffinity"


@dataclass(frozen=True, kw_only=True)
class Object:
    name: str
    namespace: str = ""
    uid: str = ""
    created: float = 0
    deleting: bool = False

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    @property
    def seniority(self) -> tuple[float, Key]:
        return self.created, self.key


@dataclass(frozen=True)
class Rejection:
    node: str
    reason: str
    until: float


@dataclass(frozen=True, kw_only=True)
class Claim(Object):
    class_name: str
    count: int = 1
    protected: bool = False
    template_of: str | None = None
    """The UID of the VMI that the controller made this claim for."""
    phase: Phase = Phase.NEW
    node: str = ""
    attached_to: str = ""
    bound_at: float = 0
    waiting: str = ""
    rejections: tuple[Rejection, ...] = ()

    @property
    def held(self) -> bool:
        return self.phase in (Phase.BOUND, Phase.ATTACHED)

    @property
    def lost(self) -> bool:
        return self.phase is Phase.LOST

    @property
    def placed(self) -> bool:
        return self.held or self.lost


@dataclass(frozen=True)
class ClassStatus:
    free: int
    max_free_per_node: int
    lost_capacity: bool
    conflict: bool


@dataclass(frozen=True, kw_only=True)
class GpuClass(Object):
    resource: str
    stays: bool = False
    selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Obj, ...] = ()
    protected: bool = False
    status: ClassStatus | None = None

    def selects(self, node: "Node") -> bool:
        return affinity.selects(self.selector, node.labels)

    def tolerates(self, node: "Node") -> bool:
        return MIRROR_TAINTS.issuperset(affinity.untolerated(node.taints, self.tolerations))


@dataclass(frozen=True, kw_only=True)
class Node(Object):
    allocatable: Mapping[str, int]
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Obj, ...] = ()
    cordoned: bool = False
    ready: bool = True
    ready_changed: float = 0


@dataclass(frozen=True)
class Template:
    class_name: str
    count: int


References = tuple[str | Template, ...]
"""What a VM or a VMI asks for: claims by name, and claims to be made."""


@dataclass(frozen=True, kw_only=True)
class Vm(Object):
    references: References
    restarts: bool = False
    """Whether KubeVirt replaces a deleted VMI of this VM."""


@dataclass(frozen=True, kw_only=True)
class Vmi(Object):
    references: References
    vm: str = ""
    final: bool = False
    unscheduled: bool = True
    active_pods: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Pod(Object):
    """A pod that has not finished."""

    node: str = ""
    requests: Mapping[str, int] = field(default_factory=dict)
    owners: frozenset[str] = frozenset()
    gated: bool = False
    pinned_to: str = ""
    refused: bool = False
    selector: Mapping[str, str] = field(default_factory=dict)
    terms: tuple[Obj, ...] = ()
    """The pod's own required node affinity, without the pin."""
    volumes: tuple[tuple[Obj, ...], ...] = ()
    """The node affinity of each bound volume of its VMI."""

    def can_run_on(self, node: Node) -> bool:
        allowed = all(affinity.allows(terms, node.name, node.labels) for terms in (self.terms, *self.volumes))
        return allowed and affinity.selects(self.selector, node.labels)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    claims: tuple[Claim, ...] = ()
    classes: tuple[GpuClass, ...] = ()
    nodes: tuple[Node, ...] = ()
    vms: tuple[Vm, ...] = ()
    vmis: tuple[Vmi, ...] = ()
    pods: tuple[Pod, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Graces:
    lost: float = 300
    attach: float = 120
    rejection: float = 600
