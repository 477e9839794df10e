"""Finds and removes what runs of the kit have put on a cluster that outlives them.

An object is the kit's if it has the run label, and its name holds that run's id. A label alone could have been copied.
The exceptions are CRDs, whose names are given, and whatever is inside a namespace of the kit's.
"""

import contextlib
import time
from collections.abc import Collection, Iterator

from gpuconform_clusters import foreign_pods
from gpuconform_clusters.api import MERGE, Api, ApiError, ignoring
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import (
    CONFIG_MAP,
    CRD,
    LEASE,
    NAMESPACE,
    NODE,
    POLICY,
    RUN_LABEL,
    RUN_NAME,
    Kind,
    Obj,
    api_path,
)

_OUTSIDE = (CONFIG_MAP, LEASE)  # the kinds that the kit puts into other namespaces than its own


def runs_on(api: Api) -> set[str]:
    """Each run that has objects on the cluster."""
    return {_run_of(obj) for _, obj in _labelled(api, _outside(_discover(api)[0]), RUN_LABEL)}


def sweep(api: Api, runs: Collection[str] | None, timeout: float, *, crds: bool = False) -> list[str]:
    """Removes the objects of these runs, or of all. Returns their names, or raises StartError.

    With `crds`, the CRDs that any run installed go too. Runs share them, so that is for when no other is going.
    """
    kinds, is_complete = _discover(api)
    deadline, removed = time.monotonic() + timeout, dict[str, None]()
    occupied: dict[str, str] = {}

    def removable() -> list[tuple[Kind, Obj]]:
        found = [
            each for each in _labelled(api, _outside(kinds), RUN_LABEL) if runs is None or _run_of(each[1]) in runs
        ]
        nodes = [obj["metadata"]["name"] for kind, obj in found if kind == NODE]
        occupied.clear()
        if runs is not None:  # otherwise the whole cluster is the kit's
            occupied.update(
                {n: foreign_pods.why_node_is_kept(pods, n) for n in nodes if (pods := foreign_pods.on_node(api, n))}
            )
        # The policy that keeps other people's pods off the nodes stays for as long as the nodes do.
        kept = occupied.keys() | {foreign_pods.guard_name(name) for name in nodes}
        return [(kind, obj) for kind, obj in found if obj["metadata"]["name"] not in kept]

    while left := removable():
        if time.monotonic() > deadline:
            raise StartError(f"These are still there after {timeout:g} s: {', '.join(_named(*each) for each in left)}")
        if removed:
            time.sleep(0.5)
        for kind, obj in left:
            removed[_named(kind, obj)] = None
            if kind == NAMESPACE:
                _remove_namespace(api, obj, kinds, may_finalize=is_complete)
            else:
                _remove(api, kind, obj)
    for _, crd in list(_labelled(api, [CRD], RUN_LABEL)) if crds else ():
        if _remove_crd(api, crd, deadline):
            removed[_named(CRD, crd)] = None
    if occupied:
        raise StartError("\n".join(occupied.values()))
    return list(removed)


def _outside(kinds: list[Kind]) -> list[Kind]:
    """Policies go first, since they may refuse deletions. Then pods, before the nodes and queues that they use."""
    outside = [kind for kind in kinds if (kind in _OUTSIDE or not kind.namespaced) and kind != CRD]
    return sorted(outside, key=lambda kind: (kind.group != POLICY.group, kind != NAMESPACE))


def _run_of(obj: Obj) -> str:
    return str(obj["metadata"]["labels"][RUN_LABEL])


def _named(kind: Kind, obj: Obj) -> str:
    return f"{kind.kind} {obj['metadata']['name']}"


def _labelled(api: Api, kinds: list[Kind], selector: str) -> Iterator[tuple[Kind, Obj]]:
    for kind in kinds:
        # What the user may not list, no run of theirs has created: it asked for that permission first.
        with ignoring(*(() if kind == NAMESPACE else (403, 404, 405, 503))):
            for obj in api.items(kind, labelSelector=selector):
                run = obj["metadata"].get("labels", {}).get(RUN_LABEL, "")
                if RUN_NAME.fullmatch(run) and (kind == CRD or run in obj["metadata"]["name"]):
                    yield kind, obj


def _discover(api: Api) -> tuple[list[Kind], bool]:
    """Every kind that can be listed and deleted, and whether every API group answered."""
    versions = [each["groupVersion"] for group in api.request("GET", "/apis")["groups"] for each in group["versions"]]
    kinds, is_complete = dict[str, Kind](), True
    for version in ("v1", *versions):
        try:
            resources = api.request("GET", api_path(version))["resources"]
        except ApiError:
            is_complete = False
            continue
        for each in resources:
            if "/" not in each["name"] and {"list", "delete"} <= set(each["verbs"]):
                kind = Kind(version, each["kind"], each["name"], each["namespaced"])
                kinds.setdefault(kind.key, kind)
    return list(kinds.values()), is_complete


def _remove(api: Api, kind: Kind, obj: Obj) -> None:
    metadata = obj["metadata"]
    path = kind.path(metadata["name"], metadata.get("namespace", ""))
    with ignoring(400, 403, 404, 409, 422):  # what is refused is tried again, and named in the end
        api.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
        if metadata.get("finalizers"):
            api.request("PATCH", path, {"metadata": {"uid": metadata["uid"], "finalizers": None}}, content_type=MERGE)


def _remove_namespace(api: Api, namespace: Obj, kinds: list[Kind], *, may_finalize: bool) -> None:
    """The namespace controller is slow, and gives up at a finalizer. It is left to finish what the kit cannot see."""
    name = namespace["metadata"]["name"]
    if "deletionTimestamp" not in namespace["metadata"] or namespace["metadata"].get("finalizers"):
        _remove(api, NAMESPACE, namespace)
    is_empty = may_finalize
    for kind in (each for each in kinds if each.namespaced):
        try:
            found = list(api.items(kind, name))
        except ApiError as error:
            is_empty &= error.status == 404
            continue
        is_empty &= not found
        for obj in found:
            _remove(api, kind, obj)
    if is_empty and (latest := api.get(NAMESPACE, name)) and "deletionTimestamp" in latest["metadata"]:
        with ignoring(403, 404, 409):
            api.request("PUT", NAMESPACE.path(name, subresource="finalize"), {**latest, "spec": {}})


def _remove_crd(api: Api, crd: Obj, deadline: float) -> bool:
    """One that somebody has since changed, or made an object of, is theirs now."""
    spec = crd["spec"]
    kind = Kind(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"], spec["names"]["plural"])
    with contextlib.suppress(ApiError):
        if crd["metadata"]["generation"] == 1 and not api.request("GET", kind.path(), limit="1")["items"]:
            api.delete(crd)
            while api.get(CRD, crd["metadata"]["name"]) and time.monotonic() < deadline:
                time.sleep(0.1)
            return True
    return False
