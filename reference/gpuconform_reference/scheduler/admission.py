"""Admitting one gang: all of its quorum in one transaction, or nobody.

- A gang that is incomplete or invalid waits, and holds nothing.
- If the quorum fits now, the transaction is committed and the members are bound.
- If it fits once terminating pods, and perhaps victims, have gone, the victims are evicted and the room is held.
- Otherwise the transaction is discarded, and nobody is bound or evicted.

Members beyond a minimum follow one by one, each in a transaction of its own.
"""

from gpuconform_reference.scheduler import fitting, queues, victims
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.styles import Standing
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writes import Write

REST_AFTER_TIMEOUT = 1.0


def admit(cluster: Cluster, gang: Gang, writes: list[Write]) -> Standing:
    """Place what can be placed of a gang that has pending members."""
    pending, placed, quorum = cluster.pending(gang), len(cluster.placed(gang)), cluster.quorum(gang)
    exact = cluster.settings.gangs.exact and not pending[0].plain
    if obstacle := _obstacle(cluster, gang, pending, exact=exact):
        return obstacle
    if placed + len(pending) < quorum and not (exact and placed):
        return Standing.INCOMPLETE
    if exact and placed >= quorum:
        return Standing.FULL
    if _has_timed_out(cluster, gang, pending[0]):
        return Standing.TIMED_OUT
    missing = 0 if exact and placed else max(quorum - placed, 0)
    # Large pods are the hardest to fit, so they go first, unless there is a choice of leaving them out.
    pending.sort(key=_size, reverse=len(pending) == missing)
    standing = _attempt(cluster, gang, pending, missing, writes) if missing else Standing.REFILLED
    if standing in (Standing.ADMITTED, Standing.REFILLED):
        for pod in cluster.pending(gang)[: quorum - placed - missing if exact else None]:
            outcome = _attempt(cluster, gang, [pod], 1, writes)
            standing = standing if outcome is Standing.ADMITTED else outcome
    return standing


def _obstacle(cluster: Cluster, gang: Gang, pending: list[Pod], *, exact: bool) -> Standing | None:
    members = [pod for pod in gang.members.values() if not pod.finished]
    specs = {cluster.spec_of(pod) for pod in members}
    if None in specs:
        return Standing.NO_GROUP
    if len(specs) > 1:
        return Standing.DISAGREES
    if not queues.is_open(cluster, cluster.queue_of(pending[0])):
        return Standing.NO_QUEUE
    if exact and any(pod.terminating or pod.uid in cluster.doomed for pod in members):
        return Standing.TERMINATING
    return None


def _has_timed_out(cluster: Cluster, gang: Gang, member: Pod) -> bool:
    """An attempt that has held room for the gang's timeout ends, which gives others a turn before the next one."""
    spec, since = cluster.spec_of(member), gang.holding_since
    if spec and spec.timeout is not None and since is not None and cluster.now - since > spec.timeout:
        gang.resting_until = cluster.now + REST_AFTER_TIMEOUT
    return cluster.now < gang.resting_until


def _size(pod: Pod) -> tuple[list[int], int, int]:
    devices = [amount for name, amount in sorted(pod.requests.items()) if "/" in name]
    return devices, sum(want.memory for want in pod.ask), pod.requests.get("cpu", 0)


def _attempt(cluster: Cluster, gang: Gang, pods: list[Pod], needed: int, writes: list[Write]) -> Standing:
    """One transaction, which places `needed` of these pods or changes nothing."""
    transaction = Transaction(cluster)
    unplaced = _allocate(cluster, transaction, pods, needed)
    reclaimed = _make_room(cluster, transaction, unplaced, needed)
    if len(transaction.seats) < needed:
        transaction.discard()
        return Standing.NO_ROOM
    if queues.is_over_capability(cluster, pods[0]):
        transaction.discard()
        return Standing.OVER_CAPABILITY
    writes += transaction.commit()
    gang.reclaiming |= reclaimed
    return Standing.HOLDING if transaction.must_wait else Standing.ADMITTED


def _allocate(cluster: Cluster, transaction: Transaction, pods: list[Pod], needed: int) -> list[Pod]:
    """Use the room that is free. Returns the pods that found none."""
    unplaced = []
    for pod in pods:
        if len(transaction.seats) == needed:
            break
        if spot := fitting.find(cluster, pod, later=False):
            transaction.allocate(pod, spot)
        else:
            unplaced.append(pod)
    return unplaced


def _make_room(cluster: Cluster, transaction: Transaction, pods: list[Pod], needed: int) -> bool:
    """Use the room that is being freed, and then evict. Returns whether a victim is in another queue."""
    reclaimed = False
    for index, pod in enumerate(pods):
        short = needed - len(transaction.seats)
        if not 0 < short <= len(pods) - index:
            break
        if spot := fitting.find(cluster, pod, later=True):
            transaction.pipeline(pod, spot)
        elif eviction := victims.choose(cluster, pod, rest=pods[index : index + short]):
            for victim in eviction.victims:
                transaction.evict(victim)
                reclaimed |= victim.queue != cluster.queue_of(pod)
            transaction.pipeline(pod, eviction.spot)
    return reclaimed
