"""API objects, reduced once on arrival to the immutable facts that scheduling needs."""

from collections.abc import Mapping
from typing import NamedTuple

from gpuconform_reference import affinity, resources
from gpuconform_reference.fields import FINISHED, Obj, annotations, condition, dig, list_at, parse_time
from gpuconform_reference.resources import Amounts, Role
from gpuconform_reference.scheduler.cards import locks
from gpuconform_reference.scheduler.cards import model as cards
from gpuconform_reference.scheduler.gang_dialects import GangDialect, Spec, number
from gpuconform_reference.scheduler.settings import Settings

ADMITTED = "reference.gpuconform.dev/admitted"
"""On the members of a gang that has had its quorum, where no group object can say so."""

DELETING = "reference.gpuconform.dev/deleting"
"""On the last member to go: the UIDs of all that are being deleted together, so that a restart finishes the job."""

SYSTEM_PRIORITY = 2_000_000_000


class Pod(NamedTuple):
    uid: str
    namespace: str
    name: str
    version: str
    created: str
    annotations: dict[str, str]
    ours: bool
    gang: str
    """`namespace/name` of its gang. A plain pod is a gang of one, named by its UID."""
    spec: Spec | None
    """None where the gang's spec is on a group object."""
    priority: int
    preempts: bool
    requests: Amounts
    ports: Amounts
    """Its host ports, each as one of a resource that no node lists."""
    containers: list[tuple[Role, Amounts]]
    ask: cards.Ask
    selector: dict[str, str]
    affinity: list[Obj]
    tolerations: list[Obj]
    node: str
    bound_at: float
    decision: cards.Decision
    phase: str
    gated: bool
    terminating: bool
    nominated: str
    message: str
    """Of its `PodScheduled` condition."""
    labels: dict[str, str]
    role: str
    claims: tuple[str, ...]
    """Each as `namespace/name`."""
    resource_claims: dict[str, bool]
    """By `namespace/name`, whether it is made from a template. The key is empty for one that is still to be made."""
    within: frozenset[str] | None = None
    """The nodes of the domain in which it is being tried."""

    @property
    def plain(self) -> bool:
        return self.gang == self.uid

    @property
    def finished(self) -> bool:
        return self.phase in FINISHED

    @property
    def active(self) -> bool:
        return not self.finished and not self.terminating

    @property
    def protected(self) -> bool:
        opted_out = self.annotations.get("volcano.sh/preemptable") == "false"
        return opted_out or self.priority >= SYSTEM_PRIORITY or self.namespace == "kube-system"

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"


class Node(NamedTuple):
    name: str
    version: str
    labels: dict[str, str]
    taints: list[Obj]
    allocatable: Amounts
    cards: tuple[cards.Card, ...]
    lock: locks.Lock | None


class Group(NamedTuple):
    uid: str
    path: str
    spec: Spec
    status: Obj


class Queue(NamedTuple):
    weight: int = 1
    open: bool = True
    reclaimable: bool = True
    parent: str = ""
    guarantee: Mapping[str, int] = {}
    limit: Mapping[str, int] = {}
    reserved: Mapping[str, int] = {}


class Domain(NamedTuple):
    """A rack, or any wider part of the network."""

    tier: int
    nodes: list[Obj]
    """Selectors."""
    children: list[Obj]


class PriorityClass(NamedTuple):
    value: int
    preempts: bool


def pod(obj: Obj, settings: Settings) -> Pod:
    meta, spec, scheduled = obj["metadata"], obj["spec"], condition(obj, "PodScheduled")
    ours = spec.get("schedulerName") == settings.scheduler_name
    gang, declared = settings.gangs.membership(meta) if ours else ("", None)
    containers, labels = resources.containers(spec), meta.get("labels", {})
    ask, decision = settings.shares.of_pod(obj, containers)
    requests = resources.peak(containers) | resources.parse(dig(spec, "resources", "requests"))
    resources.add(requests, resources.parse(spec.get("overhead")) | {"pods": resources.UNIT})
    return Pod(
        uid=meta["uid"],
        namespace=meta["namespace"],
        name=meta["name"],
        version=meta["resourceVersion"],
        created=meta["creationTimestamp"],
        annotations=annotations(obj),
        ours=ours,
        gang=f"{meta['namespace']}/{gang}" if gang else meta["uid"],
        spec=declared if gang else Spec(),
        priority=spec.get("priority", 0),
        preempts=spec.get("preemptionPolicy") != "Never",
        requests={name: amount for name, amount in requests.items() if amount and name not in settings.shares.unlisted},
        ports=_host_ports(spec),
        containers=containers,
        ask=ask,
        selector=spec.get("nodeSelector", {}),
        affinity=affinity.required_terms(obj),
        tolerations=spec.get("tolerations", []),
        node=spec.get("nodeName", ""),
        bound_at=parse_time(scheduled.get("lastTransitionTime") or meta["creationTimestamp"]),
        decision=decision,
        phase=dig(obj, "status", "phase") or "Pending",
        gated=bool(spec.get("schedulingGates")),
        terminating="deletionTimestamp" in meta,
        nominated=dig(obj, "status", "nominatedNodeName") or "",
        message=scheduled.get("message", ""),
        labels=labels,
        role=(labels | annotations(obj)).get(settings.gangs.role_key, ""),
        claims=tuple(f"{meta['namespace']}/{name}" for name in _claims(meta["name"], spec)),
        resource_claims=_resource_claims(obj),
    )


def _claims(name: str, spec: Obj) -> list[str]:
    volumes = spec.get("volumes", ())
    named = [each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each]
    return list(dict.fromkeys(named + [f"{name}-{each['name']}" for each in volumes if "ephemeral" in each]))


def _resource_claims(obj: Obj) -> dict[str, bool]:
    """A status with no claim's name says that the pod needs none there."""
    made = {each["name"]: each.get("resourceClaimName") for each in list_at(obj, "status", "resourceClaimStatuses")}
    claims = {}
    for each in obj["spec"].get("resourceClaims", ()):
        if name := each.get("resourceClaimName") or made.get(each["name"]):
            claims[f"{obj['metadata']['namespace']}/{name}"] = "resourceClaimName" not in each
        elif each["name"] not in made:
            claims[""] = True
    return claims


def _host_ports(spec: Obj) -> Amounts:
    """Whatever the address: two pods that could share a port on different ones are kept apart."""
    lasting = spec["containers"] + [each for each in spec.get("initContainers", ()) if each.get("restartPolicy")]
    ports = (port for container in lasting for port in container.get("ports", ()) if port.get("hostPort"))
    return {f"{port.get('protocol', 'TCP')} port {port['hostPort']}": 1 for port in ports}


def node(obj: Obj, settings: Settings) -> Node:
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    return Node(
        name=obj["metadata"]["name"],
        version=obj["metadata"]["resourceVersion"],
        labels=obj["metadata"].get("labels", {}),
        taints=obj["spec"].get("taints", []) + ([cordon] if obj["spec"].get("unschedulable") else []),
        allocatable=resources.parse(dig(obj, "status", "allocatable")),
        cards=settings.shares.cards(obj),
        lock=locks.read(obj, settings.lock_key),
    )


def group(obj: Obj, dialect: GangDialect) -> Group:
    meta = obj["metadata"]
    path = dialect.groups.format(f"namespaces/{meta['namespace']}/") + f"/{meta['name']}"
    return Group(meta["uid"], path, dialect.spec(obj.get("spec") or {}), obj.get("status") or {})


def queue(obj: Obj) -> Queue:
    parent = dig(obj, "spec", "parent")
    return Queue(
        weight=max(number(dig(obj, "spec", "weight"), 1), 1),
        open=dig(obj, "status", "state") not in ("Closed", "Closing"),
        reclaimable=dig(obj, "spec", "reclaimable") is not False,
        parent="" if parent in (None, "root") else str(parent),
        guarantee=resources.parse(dig(obj, "spec", "deserved")),
        limit=resources.parse(dig(obj, "spec", "capability")),
        reserved=resources.parse(dig(obj, "spec", "guarantee", "resource")),
    )


def domain(obj: Obj) -> Domain:
    members = list_at(obj, "spec", "members")
    nodes, children = ([m.get("selector") or {} for m in members if m.get("type") == t] for t in ("Node", "HyperNode"))
    return Domain(number(dig(obj, "spec", "tier"), 1), nodes, children)


def priority_class(obj: Obj) -> PriorityClass:
    return PriorityClass(obj.get("value", 0), obj.get("preemptionPolicy") != "Never")


def unhealthy_cards(config_map: Obj) -> list[str]:
    return cards.indexes(dig(config_map, "data", "gpus") or "")
