"""Finding volumes for a pod's claims on one node, and the writes that take them.

A choice is assumed by a transaction, and written only when that commits with room for the whole gang. The gang then
holds its room until the volume controller has bound every claim, so no member is bound while another's volume can fail.
"""

from collections.abc import Mapping

from gpuconform_reference import affinity
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.objects import Node, Pod
from gpuconform_reference.scheduler.storage import SELECTED_NODE, Choice, Claim, Volume
from gpuconform_reference.scheduler.writes import Patch


def choose(cluster: Cluster, pod: Pod, node: Node) -> tuple[Choice, ...] | str:
    """One for each claim that is not bound, or the reason why the pod cannot be on this node."""
    chosen: dict[str, Choice] = {}
    for key in pod.claims:
        claim = cluster.snapshot.claims.get(key)
        if not claim or claim.terminating:
            return f"the claim {key} does not exist"
        if claim.is_bound:
            if not reaches(cluster.snapshot.volumes.get(claim.volume), node):
                return f"the volume of claim {key} is out of reach"
        elif choice := _choice(cluster, key, node, cluster.ledger.volumes | chosen):
            chosen[key] = choice
        else:
            return f"there is no volume for claim {key}"
    return tuple(chosen.values())


def reaches(volume: Volume | None, node: Node) -> bool:
    return volume is not None and affinity.allows(volume.affinity, node.name, node.labels)


def _choice(cluster: Cluster, key: str, node: Node, assumed: Mapping[str, Choice]) -> Choice | None:
    claim, volumes = cluster.snapshot.claims[key], cluster.snapshot.volumes
    if earlier := assumed.get(key) or _written(cluster, key):
        fits = reaches(volumes.get(earlier.volume), node) if earlier.volume else is_open_to(earlier, claim, node)
        return earlier if fits else None
    storage_class = cluster.snapshot.storage_classes.get(claim.storage_class)
    if not (storage_class and storage_class.waits):
        return None
    taken = {each.volume for each in assumed.values()}
    free = (each for each in volumes.values() if each.name not in taken and _suits(each, claim) and reaches(each, node))
    if volume := min(free, key=lambda each: (each.size, each.name), default=None):
        return Choice(key, node.name, volume.name, volume.version)
    return Choice(key, node.name, "", claim.version) if storage_class.provisions else None


def is_open_to(order: Choice, claim: Claim, node: Node) -> bool:
    """Which nodes a shared volume reaches shows only once it exists, and the pod is not bound before."""
    return claim.is_shared or order.node == node.name


def _written(cluster: Cluster, key: str) -> Choice | None:
    """What the objects show of a bind that is under way."""
    claim = cluster.snapshot.claims[key]
    own = (v.name for v in cluster.snapshot.volumes.values() if v.claim == key and v.claim_uid in ("", claim.uid))
    volume = claim.volume or next(own, "")
    return Choice(key, claim.selected_node, volume, "") if volume or claim.selected_node else None


def _suits(volume: Volume, claim: Claim) -> bool:
    is_free = volume.available and not volume.claim and volume.storage_class == claim.storage_class
    is_enough = volume.size >= claim.size and volume.modes >= claim.modes
    return is_free and is_enough and affinity.selects(claim.selector, volume.labels)


def write(cluster: Cluster, choice: Choice) -> Patch:
    """Conditional on the version that the choice was made on."""
    claim = cluster.snapshot.claims[choice.claim]
    if not choice.volume:
        metadata = {"resourceVersion": choice.version, "annotations": {SELECTED_NODE: choice.node}}
        return Patch(claim.path, {"metadata": metadata})
    namespace, _, name = choice.claim.partition("/")
    owner = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": namespace, "name": name}
    metadata = {"resourceVersion": choice.version, "annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}}
    body = {"metadata": metadata, "spec": {"claimRef": owner | {"uid": claim.uid}}}
    return Patch(f"/api/v1/persistentvolumes/{choice.volume}", body)
