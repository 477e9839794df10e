"""Sending the binds that transactions have queued.

A pod without cards goes at once. Pods with cards go one at a time on each node, each after the one before was
acknowledged: the kubelet does not tell a device plugin which pod it is asking for, so two open handshakes could swap.
"""

from gpuconform_reference.scheduler import fitting
from gpuconform_reference.scheduler.cards import locks
from gpuconform_reference.scheduler.cards.model import Placed
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.ledger import Host, Seat, Stage
from gpuconform_reference.scheduler.writes import Bind, Unlock, Write


def dispatch(cluster: Cluster, host: Host) -> list[Write]:
    writes: list[Write] = []
    busy = _is_handshake_open(cluster, host)
    for seat in [seat for seat in host.seats.values() if seat.stage is Stage.QUEUED]:
        if seat.leaving or (seat.since < cluster.now and not _still_fits(cluster, host, seat)):
            cluster.unseat(seat.pod.uid)
        elif not (seat.decision and busy):
            writes.append(_send(cluster, host, seat))
            busy = busy or bool(seat.decision)
        else:
            cluster.watched.add(host.name)
    if host.lock and host.lock.owner and not busy:
        writes.append(Unlock(host.name, host.lock))
        host.lock = None
    if host.lock and (host.lock.owner or cluster.is_locked_by_another(host)):
        cluster.watched.add(host.name)
    return writes


def _is_handshake_open(cluster: Cluster, host: Host) -> bool:
    """A lock of ours counts only while its pod is on its way: otherwise nobody else would ever remove it."""
    holder = host.lock.holder if host.lock else ""
    return any(
        seat.stage is Stage.SENT or seat.pod.unacknowledged or (uid == holder and seat.pod.phase == "Pending")
        for uid, seat in host.seats.items()
        if seat.decision and seat.stage in (Stage.SENT, Stage.BOUND)
        if cluster.now - seat.since < cluster.settings.lock_expiry
    )


def _still_fits(cluster: Cluster, host: Host, seat: Seat) -> bool:
    """The node may have changed while the pod waited for its turn."""
    healthy = {card.id for card in host.node.cards if card.healthy} if host.node else set()
    return (
        not fitting.barrier(cluster, seat.pod, host)
        and all(piece.card in healthy for slices in seat.decision for piece in slices)
        and all(host.now.get(name, 0) <= host.capacity.get(name, 0) for name in seat.charge)
    )


def _send(cluster: Cluster, host: Host, seat: Seat) -> Bind:
    pod, settings = seat.pod, cluster.settings
    cluster.ledger.put(pod.uid, seat._replace(stage=Stage.SENT, since=cluster.now))
    if not (seat.decision and host.node):
        return Bind(pod, host.name, {})
    annotations = settings.shares.write(Placed(host.name, host.node.cards, pod.containers, seat.decision), cluster.now)
    if not settings.lock_key:
        return Bind(pod, host.name, annotations)
    lock = locks.new(settings.shares, uid=pod.uid, namespace=pod.namespace, name=pod.name, now=cluster.now)
    return Bind(pod, host.name, annotations, lock, breaks=host.lock)
