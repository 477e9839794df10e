"""The kubelet's admission, as a check of every bind: the pod has room on its node, and may be there."""

import collections

from gpuconform.areas.common.devices import unlisted_resources
from gpuconform.judge.conditions import Seen, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.devices.admission import is_extended
from gpuconform_fixtures.objects import allocatable_of, name_of, node_of, requests_of, spelt, uid_of
from gpuconform_fixtures.placement import host_ports, kubelets_objection
from gpuconform_fixtures.state import Change


def no_node_is_overcommitted(view: View, change: Change) -> Seen | None:
    pod = change.new
    if not change.is_bind or uid_of(pod) in view.planted or not (views := view.node_views(node_of(pod))):
        return None
    holders = view.known_pods_on(node_of(pod))
    for resource in _requests(view, pod).keys() - unlisted_resources(view) - {*view.header.get("self_accounted", ())}:
        used = sum(_requests(view, each)[resource] for each in holders)
        room = max(allocatable_of(node).get(resource, 0) for node in views) * 1000
        if used > room and not _is_listed_nowhere(view, resource):
            text = (
                f"pod {name_of(pod)} was bound to {node_of(pod)}, whose pods then ask for {spelt(used / 1000)}"
                f" {resource} of the {spelt(float(room) / 1000)} that it has"
            )
            return seen(True, text, pod, node_of(pod), *holders)
    return None


def no_pod_is_misplaced(view: View, change: Change) -> Seen | None:
    pod = change.new
    if not change.is_bind or uid_of(pod) in view.planted:
        return None
    neighbours = view.known_pods_on(node_of(pod)) if any(host_ports(pod)) else ()
    others = [each for each in neighbours if uid_of(each) != uid_of(pod)]
    objections = (kubelets_objection(node, pod, others) for node in reversed(view.node_views(node_of(pod))))
    if (newest := next(objections, "")) and all(objections):
        return seen(True, f"pod {name_of(pod)} was bound to {node_of(pod)}, though {newest}", pod, node_of(pod))
    return None


def _is_listed_nowhere(view: View, resource: str) -> bool:
    """A kubelet drops such an extended resource before admission. A webhook may have added it for the scheduler."""
    nodes = (node for name in view.node_names() for node in view.node_views(name))
    return is_extended(resource) and not any(resource in allocatable_of(node) for node in nodes)


def _requests(view: View, pod: Obj) -> collections.Counter[str]:
    """A pod that was resized counts with the least of its sizes, since a scheduler may know any one of them."""
    known: dict[str, tuple[object, collections.Counter[str]]] = view.memo.setdefault("requests", {})
    uid, generation = uid_of(pod), pod["metadata"].get("generation")
    if uid not in known:
        known[uid] = generation, requests_of(pod)
    elif known[uid][0] != generation:
        known[uid] = generation, known[uid][1] & requests_of(pod)
    return known[uid][1]
