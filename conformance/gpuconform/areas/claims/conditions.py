"""Conditions on claims and their classes, and the invariant that no placement overfills a node.

Claims are known by name, because the kit cannot know the UID of one that the controller is yet to make.
"""

from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.judge.conditions import Seen, condition, invariant, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import allocatable_of, condition_of, is_terminating, name_of, phase_of
from gpuconform_fixtures.state import Change


def dialect_of(view: View) -> ClaimsDialect:
    return view.tables[ClaimsDialect]


def status_of(obj: Obj | None) -> Obj:
    return (obj or {}).get("status") or {}


def held_on(claim: Obj | None) -> str:
    """The node whose units a claim occupies, or nothing."""
    return str(status_of(claim).get("nodeName", "")) if phase_of(claim or {}) in ("Bound", "Attached") else ""


def vmi_of(claim: Obj | None) -> str:
    return str((status_of(claim).get("attachedTo") or {}).get("vmi", ""))


def _waits_for(claim: Obj | None) -> str:
    found = condition_of(claim or {}, "Waiting")
    return str(found.get("reason") or "no reason") if found and found.get("status") == "True" else ""


def _find(view: View, namespace: str, name: str) -> tuple[Obj | None, str]:
    """A claim, and how it stands in words. Those name its namespace only if its name is in another one too."""
    kind = dialect_of(view).claim_kind
    claim = view.get(kind, name, namespace)
    if any(name_of(each) == name and each is not claim for each in view.all(kind)):
        name = f"{namespace}/{name}"
    if claim is None:
        return None, f"claim {name} does not exist"
    node = status_of(claim).get("nodeName")
    where = f" {'on' if held_on(claim) else 'from'} {node}" if node else ""
    user = f", for VMI {vmi_of(claim)}" if vmi_of(claim) else ""
    waits = f", waiting ({_waits_for(claim)})" if _waits_for(claim) else ""
    return claim, f"claim {name} is {phase_of(claim) or 'without a phase'}{where}{user}{waits}"


@condition("claim {name} exists", opposite="claim {name} does not exist", name="claim/exists")
def exists(view: View, namespace: str, name: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(claim, text, name)


@condition("claim {name} is {phase}", opposite="claim {name} is not {phase}", name="claim/in-phase")
def in_phase(view: View, namespace: str, name: str, phase: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(phase_of(claim or {}) == phase, text, name)


@condition("claim {name} is held", opposite="claim {name} is not held", name="claim/held")
def held(view: View, namespace: str, name: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(held_on(claim), text, name)


@condition("claim {name} is held on {node}", opposite="claim {name} is not held on {node}", name="claim/on-node")
def on_node(view: View, namespace: str, name: str, node: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(held_on(claim) == node, text, name)


@condition(
    "claim {name} records node {node}", opposite="claim {name} does not record node {node}", name="claim/records-node"
)
def records_node(view: View, namespace: str, name: str, node: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(status_of(claim).get("nodeName") == node, text, name)


@condition("the whole set is held on one node", opposite="the set is not held whole on one node", name="claim/together")
def together(view: View, namespace: str, names: list[str]) -> Seen:
    found = [_find(view, namespace, name) for name in names]
    nodes = {held_on(claim) for claim, _ in found}
    return seen(len(nodes) == 1 and "" not in nodes, "; ".join(text for _, text in found), *names)


@condition("claim {name} is waiting", opposite="claim {name} is not waiting", name="claim/waiting")
def waiting(view: View, namespace: str, name: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(_waits_for(claim), text, name)


@condition(
    "claim {name} is waiting with reason {reason}",
    opposite="claim {name} is not waiting with reason {reason}",
    name="claim/waiting-for",
)
def waiting_for(view: View, namespace: str, name: str, reason: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(_waits_for(claim) == reason, text, name)


@condition("claim {name} is attached to a VMI", opposite="claim {name} is attached to no VMI", name="claim/attached")
def attached(view: View, namespace: str, name: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(vmi_of(claim), text + ("" if vmi_of(claim) else ", for no VMI"), name)


@condition(
    "claim {name} is attached to VMI {vmi}",
    opposite="claim {name} is not attached to VMI {vmi}",
    name="claim/attached-to",
)
def attached_to(view: View, namespace: str, name: str, vmi: str) -> Seen:
    claim, text = _find(view, namespace, name)
    return seen(vmi_of(claim) == vmi, text + ("" if vmi_of(claim) else ", for no VMI"), name)


@condition(
    "claim {name} lists {node} as rejected",
    opposite="claim {name} does not list {node} as rejected",
    name="claim/rejects",
)
def rejects(view: View, namespace: str, name: str, node: str) -> Seen:
    claim, _ = _find(view, namespace, name)
    nodes = [str(each.get("nodeName")) for each in status_of(claim).get("rejectedNodes") or ()]
    return seen(node in nodes, f"claim {name} lists {', '.join(nodes) or 'no node'} as rejected", name)


@condition("class {name} has free = {free} and maxFreePerNode = {most}", name="claim/class-offers")
def class_offers(view: View, name: str, free: int, most: int) -> Seen:
    status = status_of(view.get(dialect_of(view).class_kind, name))
    now = status.get("free", 0), status.get("maxFreePerNode", 0)
    return seen(now == (free, most), f"class {name} has free = {now[0]} and maxFreePerNode = {now[1]}", name)


@condition(
    "some node has {units} free units of {resource}",
    opposite="no node has {units} free units of {resource}",
    name="claim/has-room",
)
def has_room(view: View, resource: str, units: int) -> Seen:
    """Only for scenarios in which every node is usable and no pod takes a unit."""
    free = {
        name_of(node): allocatable_of(node).get(resource, 0) - _units(_holders(view, name_of(node), resource))
        for node in view.all(NODE)
    }
    roomy = [name for name in free if free[name] >= units]
    return seen(roomy, f"{roomy[0] if roomy else 'no node'} has {units} free units")


@condition("the controller has written to {name}", opposite="the controller leaves {name} alone", name="claim/touched")
def touched(view: View, uid: str, name: str, version: str) -> Seen:
    now = (view.latest(uid) or {}).get("metadata", {}).get("resourceVersion", version)
    return seen(now != version, f"{name} was {'' if now != version else 'not '}written to", name)


@invariant("CAP-01")
def no_placement_overfills_a_node(view: View, change: Change) -> Seen | None:
    dialect, claim = view.tables.get(ClaimsDialect), change.new
    if not dialect or change.kind != dialect.claim_kind.key or change.deleted:
        return None
    node, old = held_on(claim), change.old
    # A Lost claim that is attached again where it was is not placed. CAP-05 is about that.
    returns = phase_of(claim) == "Attached" and status_of(old).get("nodeName") == node
    if not node or node == held_on(old) or returns or not (views := view.node_views(node)):
        return None
    resource = _resource_of(view, claim)
    holders = _holders(view, node, resource)
    room = max(allocatable_of(each).get(resource, 0) for each in views)
    if not resource or _units(holders) <= room:
        return None
    text = f"claim {name_of(claim)} was placed on {node}, whose claims then hold {_units(holders)} {resource}"
    return seen(True, f"{text} of the {room} that it has", claim, node, *holders)


def _resource_of(view: View, claim: Obj) -> str:
    kind = dialect_of(view).class_kind
    classes = (each for each in (*view.all(kind), *view.gone(kind)) if name_of(each) == claim["spec"]["className"])
    return next((str(each["spec"]["source"]["devicePlugin"]["resourceName"]) for each in classes), "")


def _holders(view: View, node: str, resource: str) -> list[Obj]:
    """A deleted claim that no VMI uses is left out: its units may be reused before it is gone."""
    here = (claim for claim in view.all(dialect_of(view).claim_kind) if held_on(claim) == node)
    return [
        each for each in here if _resource_of(view, each) == resource and (vmi_of(each) or not is_terminating(each))
    ]


def _units(claims: list[Obj]) -> int:
    return sum(claim["spec"]["count"] for claim in claims)
