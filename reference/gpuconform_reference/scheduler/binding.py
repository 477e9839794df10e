"""Sending the binds that transactions have queued.

A pod without cards goes at once. Pods with cards go one at a time on each node, each after the one before was
acknowledged: the kubelet does not tell a device plugin which pod it is asking for, so two open handshakes could swap.
"""

from gpuconform_reference.fields import format_time
from gpuconform_reference.scheduler.cards import locks
from gpuconform_reference.scheduler.cards.model import Placed
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Assignment, NodeInfo, Stage
from gpuconform_reference.scheduler.objects import Node
from gpuconform_reference.scheduler.writes import Bind, Patch


def dispatch(cluster: Cluster, info: NodeInfo) -> None:
    node = info.node
    for queued in [each for each in info.assignments.values() if each.stage is Stage.QUEUED]:
        if not (queued.decision and _is_handshake_open(cluster, info)):
            cluster.ledger.put(queued.pod.uid, queued._replace(stage=Stage.ASSUMED))
            cluster.writes.append(_bind(cluster, node, queued))
    # A lock of ours counts only while its pod is on its way: otherwise nobody else would ever remove it.
    if node.lock and node.lock.owner and not _is_handshake_open(cluster, info):
        unlocked = {"resourceVersion": node.version, "annotations": {node.lock.key: None, locks.OWNER: None}}
        cluster.writes.append(Patch(f"/api/v1/nodes/{node.name}", {"metadata": unlocked}))


def _is_handshake_open(cluster: Cluster, info: NodeInfo) -> bool:
    holder, settings = info.node.lock.holder if info.node.lock else "", cluster.settings
    with_cards = [each for each in info.assignments.values() if each.decision]
    starting = [each.pod for each in with_cards if each.stage is Stage.BOUND and each.pod.phase == "Pending"]
    return any(each.stage is Stage.ASSUMED for each in with_cards) or any(
        pod.uid == holder or not settings.shares.is_acknowledged(pod.annotations)
        for pod in starting
        if cluster.now - pod.bound_at < settings.lock_expiry
    )


def _bind(cluster: Cluster, node: Node, queued: Assignment) -> Bind:
    pod, settings = queued.pod, cluster.settings
    if not queued.decision:
        return Bind(pod, node.name, {})
    if settings.shares.reserves:
        return Bind(pod, node.name, {}, groups=tuple(piece.card for piece in queued.decision[0] if piece.slots == 1))
    annotations = settings.shares.write(Placed(node.name, node.cards, pod.containers, queued.decision), cluster.now)
    if not settings.lock_key:
        return Bind(pod, node.name, annotations)
    value = settings.shares.lock_value(format_time(cluster.now), pod.namespace, pod.name)
    lock = locks.new(settings.lock_key, value, uid=pod.uid, now=cluster.now)
    return Bind(pod, node.name, annotations, lock, breaks=node.lock)
