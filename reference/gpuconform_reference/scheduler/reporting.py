"""Saying why: pod conditions, nominated nodes, events and the group's status.

A report is the difference between how a gang stands and what its objects show. It is made a moment after the change,
so a gang whose members are just arriving causes no writes, and again whenever a write fails.
"""

from gpuconform_reference.kube import Obj
from gpuconform_reference.scheduler import fitting
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.styles import GangStyle, Standing
from gpuconform_reference.scheduler.writes import Announce, Explain, Report, SetStatus

DELAY = 0.15


def note(cluster: Cluster, gang: Gang) -> None:
    cluster.unreported.setdefault(gang, cluster.now + DELAY)


def reports(cluster: Cluster, limit: int) -> list[Report]:
    """The reports that are due, up to about `limit`. The others keep, and may be moot by their turn."""
    result: list[Report] = []
    causes: dict[str, str] = {}
    done = []
    for gang, due in cluster.unreported.items():
        if due > cluster.now or len(result) >= limit:
            break
        done.append(gang)
        result += _report(cluster, gang, causes)
    for gang in done:
        del cluster.unreported[gang]
    return result


def _report(cluster: Cluster, gang: Gang, causes: dict[str, str]) -> list[Report]:
    standing, style = gang.standing or Standing.ADMITTED, cluster.settings.gangs
    pending = cluster.pending(gang)
    result: list[Report] = []
    for pod in pending:
        message = standing.value + (_causes(cluster, pod, causes) if standing is Standing.NO_ROOM else "")
        nominated = gang.nominations.get(pod.uid, "")
        if (pod.told, pod.nominated) != (message, nominated):
            result.append(Explain(pod, message, nominated))
    if gang.standing and gang.announced is not standing:
        gang.announced = standing
        admitted = standing in (Standing.ADMITTED, Standing.REFILLED)
        for pod in list(gang.members.values())[-1:] if admitted else pending:
            if event := (GangStyle() if pod.plain else style).event(standing):
                result.append(Announce(pod, *event, standing.value))
    group = cluster.groups.get(gang.key)
    if group and (gang.admitted or (pending and standing not in (Standing.ADMITTED, Standing.REFILLED))):
        status = style.status(standing, admitted=bool(gang.admitted))
        if not _shows(group.status, status):
            result.append(SetStatus(gang.key, group, status))
    return result


def _causes(cluster: Cluster, pod: Pod, known: dict[str, str]) -> str:
    if pod.shape not in known:
        fits = {fitting.fit(cluster, pod, host, host.free_now) for host in cluster.ledger.hosts.values() if host.node}
        reasons = sorted(reason for reason in fits if isinstance(reason, str))
        if len(reasons) < len(fits):
            known[pod.shape] = " for the whole gang"
        else:
            known[pod.shape] = ": " + ("; ".join(reasons[:8]) or "there are no nodes")
    return known[pod.shape]


def _shows(actual: Obj, wanted: Obj) -> bool:
    return all(actual.get(key) == value for key, value in wanted.items())
