"""Bound volumes for VMs. No storage is behind them. The kit binds them, since a cluster may run nothing that would."""

from gpuconform.engine.permissions import to_manage
from gpuconform.engine.world import World
from gpuconform_clusters.existing import Permission
from gpuconform_clusters.kinds import Kind, Obj
from gpuconform_fixtures.objects import name_of, uid_of

VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
PERMISSIONS = (
    *(to_manage(kind.key, namespaced=kind.namespaced) for kind in (VOLUME, VOLUME_CLAIM)),
    *(Permission(f"{kind.key}/status", "patch") for kind in (VOLUME, VOLUME_CLAIM)),
)


def add_bound_volume(world: World, name: str, terms: list[Obj]) -> Obj:
    """Returns a PersistentVolumeClaim whose volume is on the nodes that match one of these node selector terms."""
    stage, size, volume_name = world.stage, {"storage": "1Mi"}, world.stage.name(name)
    stage.record(VOLUME_CLAIM, VOLUME)
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    wanted = {**common, "resources": {"requests": size}, "volumeName": volume_name}
    claim = stage.create(VOLUME_CLAIM.new(name, world.namespace, spec=wanted))
    offered = {
        **common,
        "capacity": size,
        "local": {"path": "/gpuconform/never-mounted"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
        "claimRef": {"namespace": world.namespace, "name": name_of(claim), "uid": uid_of(claim)},
        "persistentVolumeReclaimPolicy": "Retain",
    }
    stage.patch(stage.create(VOLUME.new(volume_name, spec=offered)), {"status": {"phase": "Bound"}}, "status")
    stage.patch(claim, {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}})
    status = {"phase": "Bound", "accessModes": common["accessModes"], "capacity": size}
    return stage.patch(claim, {"status": status}, "status")
