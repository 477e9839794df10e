"""Finding devices for a pod's claims on one node.

The allocations are assumed by a transaction, and `writing` sends them only when that commits with room for the whole
gang. The gang then holds its room until the watch shows every claim reserved, and only then is a member bound.
"""

from gpuconform_reference import affinity
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.devices import results
from gpuconform_reference.scheduler.devices.objects import Allocation, ResourceClaim
from gpuconform_reference.scheduler.devices.search import Search
from gpuconform_reference.scheduler.devices.selectors import Unallocatable
from gpuconform_reference.scheduler.objects import Node, Pod

MOST_CONSUMERS = 256
"""The API's limit for one claim."""


def choose(cluster: Cluster, pod: Pod, node: Node) -> dict[str, Allocation] | str:
    """One for each claim that has none, or the reason why the pod cannot be on this node."""
    unallocated: dict[str, ResourceClaim] = {}
    for key in pod.resource_claims:
        if reason := obstacle(cluster, pod, key):
            return reason
        if not (allocation := cluster.ledger.allocations.get(key)):
            unallocated[key] = cluster.snapshot.resource_claims[key]
        elif not reaches(allocation, node):
            return f"the devices of claim {key} are out of reach"
    return allocate(cluster, unallocated, node) if unallocated else {}


def obstacle(cluster: Cluster, pod: Pod, key: str) -> str:
    claim = cluster.snapshot.resource_claims.get(key)
    if not claim or claim.terminating:
        return f"the resource claim {key} does not exist" if key else "a claim has not been made from its template"
    if pod.resource_claims[key] and pod.uid not in claim.owners:
        return f"the resource claim {key} was made for another pod"
    if len({*claim.reserved_for, *cluster.consumers.get(key, ()), pod.uid}) > MOST_CONSUMERS:
        return f"the resource claim {key} has too many pods"
    return ""


def reaches(allocation: Allocation, node: Node) -> bool:
    return affinity.allows(allocation.reach, node.name, node.labels)


def allocate(cluster: Cluster, claims: dict[str, ResourceClaim], node: Node) -> dict[str, Allocation] | str:
    classes = cluster.snapshot.device_classes
    try:
        picks = Search(cluster.inventory, classes, cluster.ledger.uses, node).run(list(claims.values()))
    except Unallocatable as error:
        return str(error)
    if picks is None:
        return "too few suitable devices are free"
    return {key: results.allocation(c, [p for p in picks if p.claim is c], classes) for key, c in claims.items()}


def size(cluster: Cluster, pod: Pod) -> int:
    """About how many devices it asks for."""
    claims = filter(None, map(cluster.snapshot.resource_claims.get, pod.resource_claims))
    return sum(request.number or 1 for claim in claims for each in claim.requests for request in each[:1])


def are_reserved(cluster: Cluster, pod: Pod) -> bool:
    """The watch shows its entry in every claim, and no write is on its way that could take one out."""
    claims, sent = cluster.snapshot.resource_claims, cluster.sent_claims
    return all(pod.uid in claims[key].reserved_for and key not in sent for key in pod.resource_claims)
