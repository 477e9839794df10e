"""Removing a gang's own members: rollback, cascade deletion, and finishing either after a restart."""

from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.ledger import Stage
from gpuconform_reference.scheduler.transaction import doom
from gpuconform_reference.scheduler.writes import Delete


def is_half_admitted(cluster: Cluster, gang: Gang) -> bool:
    """Some members are bound, but the gang has never had its quorum. Updates `gang.admitted`."""
    bound = sum(seat.stage is Stage.BOUND for seat in cluster.placed(gang))
    if gang.admitted is None:
        group = cluster.groups.get(gang.key)
        gang.admitted = bool(group and group.status.get("phase") == "Running")
    gang.admitted = bound > 0 and (gang.admitted or bound >= cluster.quorum(gang))
    return bound > 0 and not gang.admitted


def removals(cluster: Cluster, gang: Gang) -> list[Delete]:
    listed = {*gang.cascade, *(uid for pod in gang.members.values() if pod.active for uid in pod.disbanding)}
    message = "deleted with the rest of its gang"
    if is_half_admitted(cluster, gang) and _has_run_out_of_grace(cluster, gang):
        listed |= {seat.pod.uid for seat in cluster.placed(gang)}
        message = "rolled back: the rest of its gang could not be bound"
    pods = [pod for uid, pod in gang.members.items() if uid in listed and pod.active and uid not in cluster.doomed]
    return [doom(cluster, pods, cluster.settings.gangs.removal_reason, message)] if pods else []


def _has_run_out_of_grace(cluster: Cluster, gang: Gang) -> bool:
    """It takes a fresh failure, not only time, so that a scheduler that was merely slow rolls nothing back."""
    grace = cluster.settings.rollback_grace
    return grace >= 0 and gang.stalled_since is not None and gang.failed_at - gang.stalled_since > grace
