"""How many copies of a pod the nodes have room for, whichever node and card a scheduler prefers.

Copies of one pod pack the same way under every policy, so the count is exact. What is uncertain is what a scheduler
knows, and so there are two counts: the room that is plainly there, and the most that it could believe in.
"""

import collections
from collections.abc import Callable, Sequence

from gpuconform.areas.common.devices import accounting_for, unlisted_resources
from gpuconform.areas.gang.conditions import GANG_LABEL
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import allocatable_of, labels_of, name_of, requests_of, uid_of
from gpuconform_fixtures.placement import may_be_scheduled

Frees = Callable[[Obj], object]
"""Says of a bound pod that its room counts as free."""


def plain_room(view: View, pod: Obj, frees: Frees, *, locked: bool = True) -> int:
    """With `locked` off, a node whose lock is taken has none."""
    return sum(plain_room_by_node(view, pod, frees, locked=locked).values())


def plain_room_by_node(view: View, pod: Obj, frees: Frees, *, locked: bool = True) -> dict[str, int]:
    devices = accounting_for(view, pod)
    nodes = {name_of(n): n for n in view.all(NODE) if locked or not (devices and devices.is_locked(view, n))}
    return {
        name: _room_on(view, node, pod, [each for each in view.pods_on(name) if not frees(each)], plain=True)
        for name, node in nodes.items()
    }


def believable_room(view: View, pod: Obj, frees: Frees, *, but: str = "") -> int:
    """Under the kindest version of each node, and without pods that the implementation made, such as placeholders."""
    room = 0
    for name in set(view.node_names()) - {but}:
        ours = (each for each in view.known_pods_on(name) if GANG_LABEL in labels_of(each) or _is_planted(view, each))
        holders = [each for each in ours if not frees(each)]
        room += max(_room_on(view, node, pod, holders, plain=False) for node in view.node_views(name))
    return room


def asks_of(view: View, pod: Obj) -> collections.Counter[str]:
    """In thousandths."""
    known: dict[str, collections.Counter[str]] = view.memo.setdefault("work requests", {})
    if uid_of(pod) not in known:
        known[uid_of(pod)] = requests_of(pod)
    return known[uid_of(pod)]


def _is_planted(view: View, pod: Obj) -> bool:
    return uid_of(pod) in view.planted


def _room_on(view: View, node: Obj, pod: Obj, holders: Sequence[Obj], *, plain: bool) -> int:
    if not may_be_scheduled(node, pod):
        return 0
    has, counts = allocatable_of(node), []
    for resource, amount in asks_of(view, pod).items():
        if resource not in unlisted_resources(view):
            free = int(has.get(resource, 0) * 1000) - sum(asks_of(view, each)[resource] for each in holders)
            counts.append(max(free // amount, 0))
    if min(counts) and (devices := accounting_for(view, pod)):
        counts.append(devices.room_for(view, node, pod, holders, plain=plain))
    return min(counts)
