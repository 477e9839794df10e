"""Conditions on the start of a VMI: its launcher pod's gate and pin, and the claims that are made for it."""

from gpuconform.areas.claims.conditions import dialect_of
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import labels_of, name_of, node_of


def _is_gated(view: View, pod: Obj) -> bool:
    return any(gate["name"] == dialect_of(view).keys.gate for gate in pod["spec"].get("schedulingGates") or ())


def _pins(pod: Obj) -> set[str]:
    """The node that each non-empty required term ends by naming, or an empty name where it does not."""
    affinity = (pod["spec"].get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms") or ()
    pins = set()
    for term in filter(None, terms):
        last = (term.get("matchFields") or [{}])[-1]
        pins.add(last["values"][0] if last.get("operator") == "In" and len(last["values"]) == 1 else "")
    return pins or {""}


def _describe(view: View, pod: Obj) -> str:
    pins = _pins(pod)
    pin = f"pinned to {' or '.join(sorted(each or 'any node' for each in pins))}" if any(pins) else "not pinned"
    bound = f", and bound to {node_of(pod)}" if node_of(pod) else ""
    return f"pod {name_of(pod)} is {'gated' if _is_gated(view, pod) else 'past the gate'} and {pin}{bound}"


def _pod(view: View, uid: str) -> Obj:
    pod = view.latest(uid)
    assert pod, "the kit waits until it has seen a pod that it created"
    return pod


@condition("pod {name} is past the gate", opposite="pod {name} stays behind the gate", name="vm-start/released")
def released(view: View, uid: str, name: str) -> Seen:
    pod = _pod(view, uid)
    return seen(not _is_gated(view, pod), _describe(view, pod), name)


@condition(
    "pod {name} is past the gate and pinned to {node}",
    opposite="pod {name} is not released on {node}",
    name="vm-start/released-on",
)
def released_on(view: View, uid: str, name: str, node: str) -> Seen:
    pod = _pod(view, uid)
    return seen(not _is_gated(view, pod) and _pins(pod) == {node}, _describe(view, pod), name)


@condition(
    "pod {name} has only one of its pin and its release",
    opposite="pod {name} gets its pin and its release together",
    name="vm-start/half-released",
)
def half_released(view: View, uid: str, name: str) -> Seen:
    pod = _pod(view, uid)
    pins = _pins(pod)
    return seen(any(pins) if _is_gated(view, pod) else len(pins) > 1 or "" in pins, _describe(view, pod), name)


@condition(
    "pod {name} has the scheduling gate {gate}",
    opposite="pod {name} does not have the scheduling gate {gate}",
    name="vm-start/has-gate",
)
def has_gate(view: View, uid: str, name: str, gate: str) -> Seen:
    has = {"name": gate} in (_pod(view, uid)["spec"].get("schedulingGates") or ())
    return seen(has, f"pod {name} {'has' if has else 'lacks'} the scheduling gate {gate}", name)


@condition("VMI {name} is deleted", opposite="VMI {name} is not deleted", name="vm-start/vmi-deleted")
def vmi_deleted(view: View, uid: str, name: str) -> Seen:
    return seen(view.is_evicted(uid), f"VMI {name} was {'' if view.is_evicted(uid) else 'not '}deleted", name)


@condition(
    "the target's admission denies VMI {name}",
    opposite="the target's admission lets VMI {name} in",
    name="vm-start/vmi-denied",
)
def vmi_denied(view: View, name: str) -> Seen:
    is_denied = any(entry.get("vmi") == name for entry in view.notes("denied"))
    return seen(is_denied, f"VMI {name} was {'denied' if is_denied else 'admitted'}", name)


def _owned_by(claim: Obj, uid: str) -> list[Obj]:
    return [owner for owner in claim["metadata"].get("ownerReferences") or () if owner["uid"] == uid]


@condition("claim {name} is marked as a template claim of its VMI", name="vm-start/made-for")
def made_for(view: View, namespace: str, name: str, vmi_uid: str) -> Seen:
    dialect = dialect_of(view)
    claim = view.get(dialect.claim_kind, name, namespace)
    if claim is None:
        return seen(False, f"claim {name} does not exist", name)
    labelled, owned = labels_of(claim).get(dialect.keys.template_label) == "true", bool(_owned_by(claim, vmi_uid))
    text = f"claim {name} {'has' if labelled else 'lacks'} the label {dialect.keys.template_label}"
    return seen(labelled and owned, f"{text} and is {'' if owned else 'not '}owned by the VMI", name)


@condition(
    "more than {count} claims were made for VMI {vmi}",
    opposite="at most {count} claims are made for VMI {vmi}",
    name="vm-start/made-more-than",
)
def made_more_than(view: View, vmi_uid: str, vmi: str, count: int) -> Seen:
    kind = dialect_of(view).claim_kind
    made = [claim for claim in (*view.gone(kind), *view.all(kind)) if _owned_by(claim, vmi_uid)]
    return seen(len(made) > count, f"{len(made)} claims were made for VMI {vmi}, which asks for {count}", *made)
