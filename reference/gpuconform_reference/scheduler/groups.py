"""Cards that are known only by the groups of shares on them, each held by a reservation pod."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.kai import NAMESPACE
from gpuconform_reference.scheduler.cards.model import Decision
from gpuconform_reference.scheduler.objects import Node, Pod
from gpuconform_reference.scheduler.snapshot import Memory, Snapshot


def with_named_cards(snapshot: Snapshot, memory: Memory) -> Snapshot:
    """A card has the name that its users give it. One that is free gets a name that was never used."""
    used, reserved = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for pod in snapshot.pods:
        if pod.node and not pod.finished:
            (reserved if pod.namespace == NAMESPACE else used)[pod.node].update(_names(pod.decision))
        elif pod.uid in memory.assumed and not pod.node:
            used[memory.assumed[pod.uid].node].update(_names(memory.assumed[pod.uid].decision))
    nodes = {node.name: _named(node, used[node.name], reserved[node.name], snapshot.now) for node in snapshot.nodes}
    return snapshot._replace(
        nodes=list(nodes.values()), pods=[_sized(pod, nodes.get(pod.node)) for pod in snapshot.pods]
    )


def unused_reservations(snapshot: Snapshot, assigned: Iterable[Decision]) -> list[Pod]:
    """Another scheduler's pod may name a group before it is bound."""
    foreign = (pod.decision for pod in snapshot.pods if not (pod.ours or pod.node))
    used = {name for decision in (*assigned, *foreign) for name in _names(decision)}
    return [pod for pod in snapshot.pods if pod.namespace == NAMESPACE and not used & _names(pod.decision)]


def _names(decision: Decision) -> set[str]:
    return {piece.card for slices in decision for piece in slices}


def _named(node: Node, used: set[str], reserved: set[str], now: float) -> Node:
    """A card takes nothing more while its reservation is on its way in or out, or has been lost."""
    fresh = (hashlib.sha256(f"{node.name} {now} {n}".encode()).hexdigest()[:16] for n in range(len(node.cards)))
    names = [*sorted(used), *sorted(reserved - used), *fresh]
    pairs = zip(node.cards, names, strict=False)
    return node._replace(cards=tuple(c._replace(id=name, healthy=name not in reserved ^ used) for c, name in pairs))


def _sized(pod: Pod, node: Node | None) -> Pod:
    """A fraction is an amount only once its node is known."""
    if not (node and node.cards and pod.ask and pod.ask[0].percent):
        return pod
    slices = (model.slice_of(pod.ask[0], node.cards[0]._replace(id=name)) for name in sorted(_names(pod.decision)))
    return pod._replace(decision=(tuple(slices),))
