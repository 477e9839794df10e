"""Applies a target's manifests, and installs minimal CRDs where a cluster lacks a dialect's own."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gpuconform_clusters.api import Api, ApiError, ignoring, retrying
from gpuconform_clusters.base import Cluster
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import API_SERVICE, CRD, NAMESPACE, WEBHOOK_KINDS, Kind, Obj

_FIRST, _LAST = ("Namespace", CRD.kind), (*(each.kind for each in WEBHOOK_KINDS), API_SERVICE.kind)
_ADD_ONS = ("monitoring.coreos.com", "cert-manager.io")
"""Vendors ship objects for these, which no scheduling needs."""


def apply_manifests(cluster: Cluster, found: Iterable[tuple[Path, Obj]]) -> None:
    """Namespaces and CRDs go first, whatever their place in the files, and what calls a program goes last."""
    api, timeout = cluster.api, cluster.settings.install_timeout
    crds: list[Obj] = []
    namespaces, unserved = {"default"}, list[str]()
    for file, obj in sorted(found, key=lambda pair: (pair[1]["kind"] not in _FIRST, pair[1]["kind"] in _LAST)):
        what = f"{obj['kind']} {obj['metadata']['name']}"
        try:
            if obj["kind"] != CRD.kind:
                _make_usable(api, crds, timeout)
                crds.clear()
            if _is_for_an_absent_add_on(api, obj):
                unserved.append(what)
                continue
            namespace = obj["metadata"].get("namespace") or "default"
            if api.kind_of(obj).namespaced and str(namespace) not in namespaces:  # `helm template` prints none
                namespaces.add(str(namespace))
                with ignoring(409):
                    api.create(NAMESPACE.new(namespace))
            applied = api.apply(obj)
        except ApiError as error:
            raise StartError(f"{file}: {what} cannot be applied: {error}") from None
        if obj["kind"] == CRD.kind:
            crds.append(applied)
    _make_usable(api, crds, timeout)
    if unserved:
        cluster.notes.append(f"The cluster has no add-on for these, so they were left out: {', '.join(unserved)}.")


def _is_for_an_absent_add_on(api: Api, obj: Obj) -> bool:
    if obj["apiVersion"].partition("/")[0] not in _ADD_ONS:
        return False
    with ignoring(404):
        return not api.kind_of(obj)
    return True


def minimal_crd(kind: Kind, *, status: bool = True) -> Obj:
    """A CRD that takes any content. With `status`, that is a subresource."""
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status else {},
    }
    spec = {
        "group": kind.group,
        "names": {"kind": kind.kind, "plural": kind.plural},
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "versions": [version],
    }
    # Groups under k8s.io are refused without this annotation.
    return CRD.new(kind.key, annotations={"api-approved.kubernetes.io": "unapproved, for tests only"}, spec=spec)


def install_missing_crds(api: Api, crds: Iterable[Obj], labels: Mapping[str, str], timeout: float) -> list[Obj]:
    """Creates the CRDs that the cluster lacks, and returns those. An existing one is never replaced."""
    wanted, created = list(crds), []
    for crd in wanted:
        if api.get(CRD, crd["metadata"]["name"]) is None:
            with ignoring(409):  # another worker on the same cluster was faster
                created.append(api.create({**crd, "metadata": {**crd["metadata"], "labels": dict(labels)}}))
    _make_usable(api, created, timeout)
    wait_until_served(api, wanted, timeout)
    return created


def _make_usable(api: Api, crds: list[Obj], timeout: float) -> None:
    """For CRDs that the kit has just written.

    The API server holds every create of a CRD that is under five seconds old for two seconds, to let its replicas catch
    up. One on loopback has none, so there the CRD is backdated.
    """
    wait_until_served(api, crds, timeout)
    for crd in crds if api.is_on_loopback else ():
        conditions = api.request("GET", api.path_of(crd))["status"]["conditions"]
        aged = [each | {"lastTransitionTime": "2000-01-01T00:00:00Z"} for each in conditions]
        api.patch(crd, {"status": {"conditions": aged}}, "status")


def wait_until_served(api: Api, crds: Iterable[Obj], timeout: float) -> None:
    for crd in crds:
        spec = crd["spec"]
        version = next((each["name"] for each in spec["versions"] if each["storage"] and each["served"]), None)
        if version:
            sample = {"apiVersion": f"{spec['group']}/{version}", "kind": spec["names"]["kind"]}
            try:
                retrying(lambda error: error.status in (404, 503), timeout)(api.kind_of, sample)
            except ApiError as error:
                raise StartError(f"The CRD {crd['metadata']['name']} is not usable: {error}") from None
