"""Which nodes a VMI's volumes leave to its launcher pod."""

import collections

import pytest

from gpuconform_reference.claims.model import Node
from gpuconform_reference.claims.names import NAMES
from gpuconform_reference.claims.reading import snapshot

ZONES = ["west", "middle", "east"]


def obj(name, namespace="ns", owners=(), **spec):
    metadata = {"name": name, "namespace": namespace, "uid": name, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": {**metadata, "ownerReferences": [{"uid": each} for each in owners]}, "spec": spec}


def volume(name, *zones):
    terms = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in zones]
    return obj(name, nodeAffinity={"required": {"nodeSelectorTerms": terms}})


def mounts(name):
    return {"persistentVolumeClaim": {"claimName": name}}


@pytest.mark.parametrize(
    ("volumes", "zones"),
    [
        ([mounts("western")], ["west", "middle"]),
        ([{"dataVolume": {"name": "eastern"}}], ["middle", "east"]),
        ([mounts("western"), mounts("eastern")], ["middle"]),
        ([mounts("unbound"), mounts("shared"), mounts("missing"), {"containerDisk": {}}], ZONES),
        ([mounts("foreign")], ZONES),
    ],
)
def test_pod_can_run_where_all_its_bound_volumes_are(volumes, zones):
    objects = collections.defaultdict(
        list,
        persistentvolumes=[volume("pv-w", "west", "middle"), volume("pv-e", "middle", "east"), obj("pv-anywhere")],
        persistentvolumeclaims=[
            obj("western", volumeName="pv-w"),
            obj("eastern", volumeName="pv-e"),
            obj("shared", volumeName="pv-anywhere"),
            obj("unbound"),
            obj("foreign", "other", volumeName="pv-w"),
        ],
        virtualmachineinstances=[obj("vmi", volumes=volumes)],
        pods=[obj("launcher", owners=["vmi"], containers=[])],
    )
    (pod,) = snapshot(NAMES["cozystack"], objects).pods
    assert [zone for zone in ZONES if pod.can_run_on(Node(name=zone, allocatable={}, labels={"zone": zone}))] == zones
