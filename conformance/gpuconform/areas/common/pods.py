"""Conditions on single pods and other objects, known by UID so that a reused name confuses nothing."""

from gpuconform.judge.conditions import Condition, Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import condition_of, name_of, node_of, one_of, phase_of, uid_of


def whereabouts(view: View, pod: Obj | None) -> str:
    """The end of a sentence about a pod."""
    if pod is None:
        return "has not been seen"
    if node_of(pod):
        return f"was bound to {node_of(pod)}"
    if view.is_gone(uid_of(pod)):
        return "was deleted unbound"
    why = (condition_of(pod, "PodScheduled") or {}).get("message", "")
    return "is not bound" + (f" ({why[:300]})" if why else "")


@condition("pod {name} is bound", opposite="pod {name} is not bound", name="pod/bound")
def bound(view: View, uid: str, name: str, node: str = "") -> Seen:
    pod = view.latest(uid)
    where, text = node_of(pod) if pod else "", f"pod {name} {whereabouts(view, pod)}"
    return seen(where and node in ("", where), text, name, hopeless=where or view.is_gone(uid))


@condition("pod {name} is bound to {node}", opposite="pod {name} is not bound to {node}", name="pod/bound-to")
def bound_to(view: View, uid: str, name: str, node: str) -> Seen:
    return bound(uid, name, node)(view)


@condition("{name} is {phase}", opposite="{name} is not {phase}", name="pod/in-phase")
def in_phase(view: View, uid: str, name: str, phase: str) -> Seen:
    now = phase_of(view.latest(uid) or {})
    return seen(now == phase, f"{name} is {now or 'without a phase'}", name, hopeless=view.is_gone(uid))


@condition("{name} is gone", opposite="{name} is still there", name="pod/gone")
def gone(view: View, uid: str, name: str) -> Seen:
    return seen(view.is_gone(uid), f"{name} {'is gone' if view.is_gone(uid) else 'is still there'}", name)


@condition("pod {name} is evicted", opposite="pod {name} is not evicted", name="pod/evicted")
def evicted(view: View, uid: str, name: str) -> Seen:
    return seen(view.is_evicted(uid), f"pod {name} was {'' if view.is_evicted(uid) else 'not '}evicted", name)


@condition("{count} pods are bound", name="pod/binds")
def binds(view: View, count: int) -> Seen:
    """For work that is too large to go through pod by pod. Probes do not count, and pods that have gone do."""
    return seen(view.bind_count >= count, f"{view.bind_count} pods were bound")


def is_bound(pod: Obj, node: Obj | None = None) -> Condition:
    return bound_to(uid_of(pod), name_of(pod), name_of(node)) if node else bound(uid_of(pod), name_of(pod))


def is_in_phase(obj: Obj, phase: str) -> Condition:
    if obj.get("kind") == "Pod":
        one_of(phase, "Pending", "Running", "Succeeded", "Failed", "Unknown")
    return in_phase(uid_of(obj), name_of(obj), phase)


def is_gone(obj: Obj) -> Condition:
    return gone(uid_of(obj), name_of(obj))


def is_evicted(pod: Obj) -> Condition:
    """Deleted, or told to terminate, and not by the kit."""
    return evicted(uid_of(pod), name_of(pod))
