"""One round of decisions: from the cluster as it is known to the writes that follow. No I/O, and no clock.

A round looks only at the gangs that changed. Waiting gangs are tried again when room may have appeared. Held room is
given up and claimed afresh in such a round, in order of precedence, so a hold never keeps out a more urgent gang.
"""

from gpuconform_reference.scheduler import admission, binding, removal, reporting
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.styles import Standing
from gpuconform_reference.scheduler.writes import Write


def tick(cluster: Cluster) -> None:
    """Time has passed: look again at whatever can expire."""
    cluster.changed |= cluster.timed
    cluster.stirred |= cluster.watched
    for name in cluster.watched:
        host = cluster.ledger.hosts.get(name)
        if host and host.lock and not host.lock.owner and not cluster.is_locked_by_another(host):
            cluster.reopen(name)
    cluster.watched = set()


def decide(cluster: Cluster) -> list[Write]:
    writes: list[Write] = []
    changed, cluster.changed = cluster.changed, set()
    for gang in changed:
        writes += removal.removals(cluster, gang)
        reporting.note(cluster, gang)
    due = {gang for gang in changed if gang in cluster.waiting or cluster.pending(gang)}
    if cluster.room_changed or (due and cluster.holding):
        cluster.room_changed = False
        due |= cluster.waiting
        _drop_holds(cluster)
    for gang in sorted(due, key=lambda gang: _precedence(cluster, gang)):
        standing = admission.admit(cluster, gang, writes) if cluster.pending(gang) else None
        _record(cluster, gang, standing)
    stirred, cluster.stirred = cluster.stirred, set()
    for name in stirred:
        if host := cluster.ledger.hosts.get(name):
            writes += binding.dispatch(cluster, host)
    return writes


def _drop_holds(cluster: Cluster) -> None:
    for gang in cluster.holding:
        for uid in gang.nominations:
            if (seat := cluster.ledger.seats.get(uid)) and seat.tentative:
                cluster.ledger.put(uid, None)
    cluster.holding.clear()


def _precedence(cluster: Cluster, gang: Gang) -> tuple[bool, bool, int, bool, str, str]:
    """A half-admitted gang is finished first. Reclaimed room must not go back to its old queue, whatever priority."""
    members = gang.members.values()
    return (
        not removal.is_half_admitted(cluster, gang),
        not gang.reclaiming,
        -max((cluster.class_of(pod).value for pod in members), default=0),
        not gang.nominations,
        min((pod.created for pod in members), default=""),
        gang.key,
    )


def _record(cluster: Cluster, gang: Gang, standing: Standing | None) -> None:
    """Remember how the attempt ended, and what has to wake the gang."""
    pending, seats = cluster.pending(gang), cluster.ledger.seats
    nominations = {pod.uid: seats[pod.uid].node for pod in pending if pod.uid in seats}
    if (standing, nominations) != (gang.standing, gang.nominations):
        reporting.note(cluster, gang)
    gang.standing, gang.nominations = standing, nominations
    if not nominations:
        gang.holding_since, gang.reclaiming = None, False
    elif gang.holding_since is None:
        gang.holding_since = cluster.now
    stuck = bool(pending) and not nominations and removal.is_half_admitted(cluster, gang)
    if stuck:
        cluster.stall(gang)
    _include(cluster.waiting, gang, bool(pending))
    _include(cluster.holding, gang, bool(nominations))
    _include(cluster.timed, gang, stuck or bool(nominations) or standing is Standing.TIMED_OUT)
    if standing in (Standing.ADMITTED, Standing.REFILLED) and pending:
        cluster.changed.add(gang)  # its surplus members have yet to learn that it is full


def _include(gangs: set[Gang], gang: Gang, included: bool) -> None:
    (gangs.add if included else gangs.discard)(gang)
