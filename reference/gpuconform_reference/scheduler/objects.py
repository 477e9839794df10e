"""API objects, reduced once on arrival to the immutable facts that scheduling needs."""

from typing import NamedTuple

from gpuconform_reference.kube import Obj, key_of
from gpuconform_reference.scheduler import amounts, styles
from gpuconform_reference.scheduler.amounts import Amounts, Role
from gpuconform_reference.scheduler.cards import locks
from gpuconform_reference.scheduler.cards import model as cards
from gpuconform_reference.scheduler.settings import Settings

DISBANDING = "reference.gpuconform.dev/disbanding"
"""On the last member to go: the UIDs of all that are being deleted together, so that a restart finishes the job."""

SYSTEM_PRIORITY = 2_000_000_000


class Pod(NamedTuple):
    uid: str
    namespace: str
    name: str
    version: str
    created: str
    ours: bool
    gang: str
    """`namespace/name` of its gang. A plain pod is a gang of one, named by its UID."""
    spec: styles.Spec | None
    """None where the gang's spec is on a group object."""
    priority: int
    preempts: bool
    protected: bool
    requests: Amounts
    containers: list[tuple[Role, Amounts]]
    ask: cards.Ask
    constraints: Obj
    shape: str
    """Equal for pods that fit the same nodes."""
    node: str
    decision: cards.Decision
    unacknowledged: bool
    phase: str
    gated: bool
    terminating: bool
    disbanding: tuple[str, ...]
    nominated: str
    told: str
    """The message of its `PodScheduled` condition."""

    @property
    def plain(self) -> bool:
        return self.gang == self.uid

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        return not self.finished and not self.terminating

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"


class Node(NamedTuple):
    labels: dict[str, str]
    taints: list[Obj]
    allocatable: Amounts
    cards: tuple[cards.Card, ...]


class Group(NamedTuple):
    uid: str
    path: str
    spec: styles.Spec
    status: Obj


class Queue(NamedTuple):
    weight: int
    open: bool
    reclaimable: bool
    capability: Amounts


class PriorityClass(NamedTuple):
    value: int
    preempts: bool


def pod(obj: Obj, settings: Settings) -> Pod:
    meta, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
    annotations, node, phase = meta.get("annotations", {}), spec.get("nodeName", ""), status.get("phase", "Pending")
    ours = spec.get("schedulerName") == settings.scheduler_name
    gang, declared = settings.gangs.membership(meta) if ours else ("", None)
    containers = amounts.containers(spec)
    requests = _requests(spec, containers, settings.shares.unlisted)
    ask = settings.shares.ask(containers)
    decision = settings.shares.read(annotations, ask) if ask and node else ()
    constraints = {key: spec[key] for key in ("nodeSelector", "affinity", "tolerations") if key in spec and not node}
    priority = spec.get("priority", 0)
    return Pod(
        uid=meta["uid"],
        namespace=meta["namespace"],
        name=meta["name"],
        version=meta["resourceVersion"],
        created=meta["creationTimestamp"],
        ours=ours,
        gang=f"{meta['namespace']}/{gang}" if gang else meta["uid"],
        spec=declared if gang else styles.Spec(),
        priority=priority,
        preempts=spec.get("preemptionPolicy") != "Never",
        protected=priority >= SYSTEM_PRIORITY
        or meta["namespace"] == "kube-system"
        or annotations.get("volcano.sh/preemptable") == "false",
        requests=requests,
        containers=containers if ask else [],
        ask=ask,
        constraints=constraints,
        shape="" if node else repr((requests, ask, constraints)),
        node=node,
        decision=decision,
        unacknowledged=bool(decision) and phase == "Pending" and not settings.shares.is_acknowledged(annotations),
        phase=phase,
        gated=bool(spec.get("schedulingGates")),
        terminating="deletionTimestamp" in meta,
        disbanding=tuple(annotations.get(DISBANDING, "").split()),
        nominated=status.get("nominatedNodeName", ""),
        told=next((c.get("message", "") for c in status.get("conditions", ()) if c["type"] == "PodScheduled"), ""),
    )


def _requests(spec: Obj, containers: list[tuple[Role, Amounts]], unlisted: frozenset[str]) -> Amounts:
    total = amounts.peak(containers) | amounts.parse(spec.get("resources", {}).get("requests"))
    amounts.add(total, amounts.parse(spec.get("overhead")) | {"pods": amounts.UNIT})
    return {name: amount for name, amount in total.items() if amount and name not in unlisted}


def node(obj: Obj, health: Obj, settings: Settings) -> tuple[Node, locks.Lock | None]:
    spec = obj.get("spec", {})
    taints = [taint for taint in spec.get("taints", ()) if taint["effect"] != "PreferNoSchedule"]
    if spec.get("unschedulable"):
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    allocatable = amounts.parse(obj.get("status", {}).get("allocatable"))
    facts = Node(obj["metadata"].get("labels", {}), taints, allocatable, settings.shares.cards(obj, health))
    return facts, locks.read(obj, settings.lock_key)


def group(obj: Obj, style: styles.GangStyle) -> Group:
    namespace, name = key_of(obj).split("/")
    path = f"{style.groups.format(f'namespaces/{namespace}/')}/{name}"
    return Group(obj["metadata"]["uid"], path, style.spec(obj.get("spec") or {}), obj.get("status") or {})


def queue(obj: Obj) -> Queue:
    spec = obj.get("spec") or {}
    return Queue(
        weight=max(styles.number(spec.get("weight"), 1), 1),
        open=(obj.get("status") or {}).get("state") not in ("Closed", "Closing"),
        reclaimable=spec.get("reclaimable") is not False,
        capability=amounts.parse(spec.get("capability")),
    )


def priority_class(obj: Obj) -> PriorityClass:
    return PriorityClass(obj.get("value", 0), obj.get("preemptionPolicy") != "Never")
