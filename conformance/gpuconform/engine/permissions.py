"""What a run against an existing cluster has to be allowed to do."""

from collections.abc import Iterable, Iterator

from gpuconform.engine.needs import ClusterNeeds
from gpuconform_clusters.api import Api, ignoring
from gpuconform_clusters.existing import Permission
from gpuconform_clusters.kinds import CRD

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


def to_manage(resource: str, *, namespaced: bool) -> Permission:
    """What a scenario needs to create, record and remove the objects of a kind."""
    return Permission(resource, _EMPTY if namespaced else _OWN)


def needed_permissions(api: Api, needs: ClusterNeeds, records: Iterable[str]) -> Iterator[Permission]:
    """Admission policies are not among them: without those, a scenario that refuses a write is `not-run`."""
    yield from _ALWAYS
    yield from needs.permissions
    for version, _, name in (each.rpartition("/") for each in records):
        with ignoring(404):  # the install steps may bring it
            kind = api.kind_of({"apiVersion": version, "kind": name})
            yield to_manage(kind.key, namespaced=kind.namespaced)
    lacks_crd = False
    for crd in needs.crds:
        name = crd["metadata"]["name"]
        yield to_manage(name, namespaced=crd["spec"]["scope"] == "Namespaced")
        with ignoring(403):
            lacks_crd |= api.get(CRD, name) is None
    if lacks_crd:
        yield Permission(CRD.key, "create delete")
        if api.is_on_loopback:
            yield Permission(f"{CRD.key}/status", "patch")
