"""Removing a gang's own members: rollback, cascade deletion, and finishing either after a restart."""

from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.ledger import Stage
from gpuconform_reference.scheduler.objects import ADMITTED, DELETING
from gpuconform_reference.scheduler.snapshot import Memory


def note_deletions(cluster: Cluster, memory: Memory) -> None:
    """Under an exact size, a bound member that somebody deletes takes along the members of the last round."""
    for pod in cluster.snapshot.deleted if cluster.settings.gangs.exact else ():
        if pod.uid not in memory.deleting and (gang := cluster.gangs.get(pod.gang)):
            gang.remember(to_delete=gang.memory.members)


def note_progress(cluster: Cluster, gang: Gang) -> None:
    bound = sum(each.stage is Stage.BOUND for each in cluster.placed(gang))
    admitted = _was_admitted(cluster, gang) if gang.memory.admitted is None else gang.memory.admitted
    gang.remember(
        members=frozenset(pod.uid for pod in gang.members),
        bound=bound,
        admitted=bound > 0 and (admitted or bound >= cluster.quorum(gang)),
        failures=None if bound > gang.memory.bound else gang.memory.failures,
    )
    if not cluster.refused.isdisjoint(gang.memory.members):
        note_failure(cluster, gang)


def _was_admitted(cluster: Cluster, gang: Gang) -> bool:
    """After a restart, only the objects can tell a gang that has lost a member from one that never had them all."""
    group = cluster.snapshot.groups.get(gang.key)
    marked = any(ADMITTED in pod.annotations for pod in gang.members if pod.active)
    ever_bound = sum(bool(pod.node) for pod in gang.members if pod.active or pod.phase == "Failed")
    return bool(group and group.status.get("phase") == "Running") or marked or ever_bound >= cluster.quorum(gang)


def note_failure(cluster: Cluster, gang: Gang) -> None:
    first, _ = gang.memory.failures or (cluster.now, cluster.now)
    gang.remember(failures=(first, cluster.now))


def is_half_admitted(cluster: Cluster, gang: Gang) -> bool:
    """Some members are placed, but the gang has never had its quorum."""
    return not gang.memory.admitted and 0 < len(cluster.placed(gang)) < cluster.quorum(gang)


def remove_members(cluster: Cluster, gang: Gang) -> None:
    staying = [pod for pod in gang.members if not pod.finished and not cluster.is_leaving(pod)]
    listed = {*gang.memory.to_delete, *(uid for pod in staying for uid in pod.annotations.get(DELETING, "").split())}
    message = "deleted with the rest of its gang"
    if _should_roll_back(cluster, gang):
        listed |= {each.pod.uid for each in cluster.placed(gang)}
        message = "rolled back: the rest of its gang could not be bound"
    if pods := [pod for pod in staying if pod.uid in listed]:
        cluster.delete(pods, cluster.settings.gangs.removal_reason, message)


def _should_roll_back(cluster: Cluster, gang: Gang) -> bool:
    """It takes a fresh failure, not only time, so that a scheduler that was merely slow rolls nothing back."""
    first, last = gang.memory.failures or (0, 0)
    return (
        0 <= cluster.settings.rollback_grace < last - first
        and gang.memory.bound > 0
        and is_half_admitted(cluster, gang)
    )
