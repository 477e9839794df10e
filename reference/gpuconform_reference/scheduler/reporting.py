"""Saying why: pod conditions, nominated nodes, events and the group's status.

A report is the difference between a gang's state and what its objects show. It waits until the state has lasted a
moment, so a gang whose members are just arriving causes no writes.
"""

from gpuconform_reference.scheduler import fitting, queues
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.gang_dialects import GangDialect, GangState
from gpuconform_reference.scheduler.objects import ADMITTED, Pod
from gpuconform_reference.scheduler.writes import Event, Patch

DELAY = 0.15


def report(cluster: Cluster, gang: Gang) -> None:
    if cluster.now - gang.memory.state_since < DELAY:
        return
    state, pending = gang.memory.state or GangState.ADMITTED, cluster.pending(gang)
    for pod in pending:
        message = state.value + (_why_no_room(cluster, pod) if state is GangState.NO_ROOM else "")
        _set_condition(cluster, pod, message, gang.memory.nominations.get(pod.uid, ""))
    if gang.memory.announced is not gang.memory.state:
        gang.remember(announced=state)
        for pod in gang.members[-1:] if state.is_placed else pending:
            if event := (GangDialect() if pod.plain else cluster.settings.gangs).event(state):
                cluster.writes.append(Event(pod, *event, state.value))
    if gang.memory.admitted or (pending and not state.is_placed):
        _set_gang_status(cluster, gang, state)


def _why_no_room(cluster: Cluster, pod: Pod) -> str:
    if obstacle := queues.obstacle(cluster, pod, later=False):
        return f": {obstacle}"
    results = [fitting.fit(cluster, pod, info.node, info.free_now) for info in cluster.ledger.nodes.values()]
    reasons = sorted({result for result in results if isinstance(result, str)})
    if not all(isinstance(result, str) for result in results):
        return " for the whole gang"
    return ": " + ("; ".join(reasons[:8]) or "there are no nodes")


def _set_condition(cluster: Cluster, pod: Pod, message: str, nominated: str) -> None:
    """Conditional on the pod's version, or it could land after the bind and call a bound pod unschedulable."""
    if (pod.message, pod.nominated) != (message, nominated):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        status = {"conditions": [condition], "nominatedNodeName": nominated or None}
        body = {"metadata": {"resourceVersion": pod.version}, "status": status}
        cluster.writes.append(Patch(f"{pod.path}/status", body, "strategic-merge"))


def _set_gang_status(cluster: Cluster, gang: Gang, state: GangState) -> None:
    """A restart reads from this whether the gang was admitted. With no group object, the members have to say it."""
    if group := cluster.snapshot.groups.get(gang.key):
        status = cluster.settings.gangs.status(state, admitted=bool(gang.memory.admitted))
        if any(group.status.get(key) != value for key, value in status.items()):
            cluster.writes.append(Patch(f"{group.path}/status", {"metadata": {"uid": group.uid}, "status": status}))
    elif gang.memory.admitted:
        for pod in gang.members:
            if pod.node and pod.active and not pod.plain and ADMITTED not in pod.annotations:
                cluster.writes.append(
                    Patch(pod.path, {"metadata": {"uid": pod.uid, "annotations": {ADMITTED: "true"}}})
                )
