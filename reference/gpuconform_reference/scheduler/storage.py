"""Claims, volumes and storage classes, reduced on arrival to what scheduling needs."""

from typing import NamedTuple

from gpuconform_reference import resources
from gpuconform_reference.fields import Obj, annotations, dig, list_at

SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Claim(NamedTuple):
    uid: str
    version: str
    path: str
    storage_class: str
    size: int
    modes: frozenset[str]
    """Its access modes, and its volume mode."""
    selector: dict[str, str]
    volume: str
    is_bound: bool
    selected_node: str
    terminating: bool

    @property
    def is_shared(self) -> bool:
        return not self.modes.isdisjoint(("ReadWriteMany", "ReadOnlyMany"))


class Volume(NamedTuple):
    name: str
    version: str
    labels: dict[str, str]
    storage_class: str
    size: int
    modes: frozenset[str]
    affinity: list[Obj]
    available: bool
    claim: str
    """The `namespace/name` of the claim that it is taken for."""
    claim_uid: str


class StorageClass(NamedTuple):
    waits: bool
    """Its claims wait for their first consumer."""
    provisions: bool


class Choice(NamedTuple):
    """How a claim that is not bound is going to be met: by this volume or, with none, by a new one for the node."""

    claim: str
    node: str
    volume: str
    version: str
    """That of the object that has to be written: the volume, or else the claim. Empty if it shows the choice."""


def claim(obj: Obj) -> Claim:
    meta, spec = obj["metadata"], obj["spec"]
    return Claim(
        uid=meta["uid"],
        version=meta["resourceVersion"],
        path=f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{meta['name']}",
        storage_class=spec.get("storageClassName", ""),
        size=resources.parse(dig(spec, "resources", "requests")).get("storage", 0),
        modes=_modes(spec),
        selector=dig(spec, "selector", "matchLabels") or {},
        volume=spec.get("volumeName", ""),
        is_bound="pv.kubernetes.io/bind-completed" in annotations(obj),
        selected_node=annotations(obj).get(SELECTED_NODE, ""),
        terminating="deletionTimestamp" in meta,
    )


def volume(obj: Obj) -> Volume:
    meta, spec = obj["metadata"], obj["spec"]
    taken = spec.get("claimRef") or {}
    return Volume(
        name=meta["name"],
        version=meta["resourceVersion"],
        labels=meta.get("labels", {}),
        storage_class=spec.get("storageClassName", ""),
        size=resources.parse(spec.get("capacity")).get("storage", 0),
        modes=_modes(spec),
        affinity=list_at(spec, "nodeAffinity", "required", "nodeSelectorTerms"),
        available=dig(obj, "status", "phase") == "Available" and "deletionTimestamp" not in meta,
        claim=f"{taken.get('namespace')}/{taken.get('name')}" if taken else "",
        claim_uid=taken.get("uid", ""),
    )


def storage_class(obj: Obj) -> StorageClass:
    waits = obj.get("volumeBindingMode") == "WaitForFirstConsumer"
    return StorageClass(waits, obj["provisioner"] != "kubernetes.io/no-provisioner")


def _modes(spec: Obj) -> frozenset[str]:
    return frozenset((*spec.get("accessModes", ()), spec.get("volumeMode", "Filesystem")))
