"""Claims as a scheduler would leave them for a node's driver: allocated, and reserved for a pod that is bound."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuconform.areas.dra.kinds import CLAIM, FINALIZER
from gpuconform.areas.dra.reading import DeviceId
from gpuconform.areas.dra.shapes import allocation_on
from gpuconform.engine.world import NO_SCHEDULER, World
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.dra.calls import ClaimRef
from gpuconform_fixtures.objects import name_of, uid_of


@dataclass(frozen=True)
class NodeClaim:
    obj: Obj
    pod: Obj
    devices: Mapping[str, DeviceId]
    """What it gets, by request. An alternative of a list is `MAIN/ALTERNATIVE`."""

    @property
    def ref(self) -> ClaimRef:
        return ClaimRef.of(self.obj)

    @property
    def results(self) -> list[Obj]:
        return [{"request": request, **device._asdict()} for request, device in self.devices.items()]


def create(world: World, name: str, devices: Mapping[str, DeviceId]) -> NodeClaim:
    """With its pod, which no scheduler takes."""
    spec = {"devices": {"requests": [_request(request, device.driver) for request, device in devices.items()]}}
    obj = world.stage.create(CLAIM.new(name, world.namespace, spec=spec))
    if any(not {"exactly", "firstAvailable"} & each.keys() for each in obj["spec"]["devices"]["requests"]):
        world.not_run("It needs the feature gate DRAPrioritizedList.")
    container = world.container("main")
    container["resources"]["claims"] = [{"name": "own"}]
    uses = {"containers": [container], "resourceClaims": [{"name": "own", "resourceClaimName": name}]}
    return NodeClaim(obj, world.stage.create(world.pod(name, patch={"spec": NO_SCHEDULER | uses})), devices)


def allocate(world: World, claim: NodeClaim, node: str) -> None:
    status = {
        "allocation": allocation_on(node, claim.results),
        "reservedFor": [{"resource": "pods", "name": name_of(claim.pod), "uid": uid_of(claim.pod)}],
    }
    world.stage.patch(claim.obj, {"metadata": {"finalizers": [FINALIZER]}})
    world.stage.patch(claim.obj, {"status": status}, "status")
    world.stage.bind(claim.pod, node)


def remove(world: World, claim: NodeClaim) -> None:
    """By force, so whether it is still prepared does not matter."""
    world.stage.delete(claim.pod, grace=0)
    world.stage.patch(claim.obj, {"metadata": {"finalizers": None}})
    with ignoring(404):
        world.stage.delete(claim.obj)
    world.stage.wait_for(lambda: world.state.is_gone(claim.ref.uid), f"the deletion of {claim.ref.name}")


def _request(name: str, device_class: str) -> Obj:
    main, _, alternative = name.partition("/")
    asked = {"deviceClassName": device_class}
    return {
        "name": main,
        **({"firstAvailable": [{"name": alternative, **asked}]} if alternative else {"exactly": asked}),
    }
