"""What a run against an existing cluster has to be allowed to do."""

from collections.abc import Iterator

from gpuconform.target.model import Target
from gpuconform_clusters.api import Api, ignoring
from gpuconform_clusters.existing import Permission
from gpuconform_clusters.kinds import CRD, Obj

_READ = "get list watch"
_OWN = f"{_READ} create patch delete"
_EMPTY = f"{_OWN} deletecollection"
_ALWAYS = (
    Permission("namespaces", "get list create patch delete"),
    Permission("nodes", _OWN),
    Permission("nodes/status", "patch"),
    Permission("pods", _EMPTY),
    Permission("pods/status", "patch"),
    Permission("pods/binding", "create"),
    Permission("configmaps", _OWN),
    Permission("serviceaccounts", "create"),
    Permission("events", _READ),
    Permission("priorityclasses.scheduling.k8s.io", "list create delete"),
    Permission("leases.coordination.k8s.io", "create patch", "kube-node-lease"),
    Permission(CRD.key, "get list"),
)


def needed_permissions(target: Target, api: Api, crds: list[Obj]) -> Iterator[Permission]:
    """Admission policies are not among them: without those, a scenario that refuses a write is `not-run`."""
    yield from _ALWAYS
    for kind in target.areas.gang_dialect.kinds if target.areas.gang_dialect else ():
        if kind.built_in:
            yield Permission(kind.of.key, _EMPTY if kind.of.namespaced else _OWN)
    lacks_crd = False
    for crd in crds:
        name, spec = crd["metadata"]["name"], crd["spec"]
        yield Permission(name, _EMPTY if spec["scope"] == "Namespaced" else _OWN)
        if target.areas.claims_dialect and spec["group"] == target.areas.claims_dialect.claim_kind.group:
            yield Permission(f"{name}/status", "patch")
        with ignoring(403):
            lacks_crd |= api.get(CRD, name) is None
    if lacks_crd:
        yield Permission(CRD.key, "create delete")
        if api.is_on_loopback:
            yield Permission(f"{CRD.key}/status", "patch")
