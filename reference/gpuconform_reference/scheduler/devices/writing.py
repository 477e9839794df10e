"""The writes that bring each claim to what the round has decided: the finalizer, then the status, or else a release.

Each is conditional on the claim's version. So it may land for as long as the watch shows that version, whatever the
reply was, and never afterwards. Until then `Cluster.sent_claims` keeps it, and its devices stay taken.

An allocation and its pods' entries are written together and released together. Whenever the scheduler is killed, each
allocation of its own therefore names a pod: the next round goes on with that pod, or releases the claim, or the pod is
gone and the claim controller does. An allocation that names no pod is somebody else's, and is left alone.
"""

from gpuconform_reference.fields import Obj
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.devices.objects import FINALIZER, Allocation, ResourceClaim
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.snapshot import SentClaim
from gpuconform_reference.scheduler.writes import Patch


def write_claims(cluster: Cluster) -> None:
    idle = idle_pods(cluster) if cluster.snapshot.resource_claims else set()
    for key, claim in cluster.snapshot.resource_claims.items():
        if write := release(cluster, key, idle & claim.reserved_for.keys()) or reserve(cluster, key):
            cluster.writes.append(write)


def idle_pods(cluster: Cluster) -> set[str]:
    """Those of ours that are not bound, and not on their way there."""
    busy = {uid for uid, each in cluster.ledger.assignments.items() if not each.tentative}
    busy.update(*cluster.consumers.values())
    return {pod.uid for pod in cluster.snapshot.pods if pod.ours and not pod.node} - busy


def reserve(cluster: Cluster, key: str) -> Patch | None:
    claim = cluster.snapshot.resource_claims[key]
    if not (pods := [pod for uid, pod in cluster.consumers.get(key, {}).items() if uid not in claim.reserved_for]):
        return None
    if needs_finalizer(claim):
        return _patch_finalizers(claim, [*claim.finalizers, FINALIZER])._replace(awaited_by=tuple(pods))
    status: Obj = {"reservedFor": [*claim.reserved_for.values(), *map(entry, pods)]}
    if not claim.allocation:
        status["allocation"] = cluster.ledger.allocations[key].body
        cluster.sent_claims[key] = SentClaim(claim.version, cluster.ledger.allocations[key])
    return _patch_status(claim, status)._replace(awaited_by=tuple(pods))


def needs_finalizer(claim: ResourceClaim) -> bool:
    return not claim.allocation and FINALIZER not in claim.finalizers


def entry(pod: Pod) -> Obj:
    return {"resource": "pods", "name": pod.name, "uid": pod.uid}


def release(cluster: Cluster, key: str, idle: set[str]) -> Patch | None:
    """Once sent, it is sent until the claim has changed, since it might land at any time anyway."""
    claim, sent = cluster.snapshot.resource_claims[key], cluster.sent_claims.get(key)
    if sent and sent.release:
        return sent.release
    if idle:
        write = without_pods(claim, idle)
    elif sent and sent.allocation and not is_still_wanted(cluster, key, sent.allocation):
        # Any change of the claim shuts out the allocation that was sent.
        write = _patch_finalizers(claim, [each for each in claim.finalizers if each != FINALIZER])
    else:
        return None
    cluster.sent_claims[key] = SentClaim(claim.version, sent.allocation if sent else None, write)
    return write


def is_still_wanted(cluster: Cluster, key: str, allocation: Allocation) -> bool:
    return key in cluster.consumers and all(cluster.inventory.devices.get(d.id) == d for d in allocation.chosen)


def without_pods(claim: ResourceClaim, uids: set[str]) -> Patch:
    """The allocation goes with the last entry, if the finalizer shows that a scheduler made it."""
    status: Obj = {"reservedFor": [each for uid, each in claim.reserved_for.items() if uid not in uids]}
    if not status["reservedFor"] and FINALIZER in claim.finalizers:
        status |= {"allocation": None, "devices": None}
    return _patch_status(claim, status)


def _patch_finalizers(claim: ResourceClaim, finalizers: list[str]) -> Patch:
    return Patch(claim.path, {"metadata": {"resourceVersion": claim.version, "finalizers": finalizers}})


def _patch_status(claim: ResourceClaim, status: Obj) -> Patch:
    return Patch(f"{claim.path}/status", {"metadata": {"resourceVersion": claim.version}, "status": status})
