"""Keeps other people's pods off the kit's nodes, on a cluster that is not the kit's.

A taint does not stop a pod that tolerates everything. Bound to a simulated node, such a pod would never run, and the
cluster would delete it along with the node. So an admission policy refuses the bind, and a node that has such a pod all
the same is never deleted.
"""

import time
from collections.abc import Iterable, Mapping

from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import POD, POLICY, POLICY_BINDING, RUN_LABEL, RUN_NAME, Obj

_MESSAGE = "this node is simulated by gpuconform, and runs no containers"
_STOPPING = (None, "NoSchedule")


def guard_name(run_or_node: str) -> str:
    run = RUN_NAME.match(run_or_node)
    return f"{run[0]}-guard" if run else ""


def install_guard(api: Api, run: str, timeout: float) -> bool:
    """Returns when the policy is in force, or False if it cannot be had. The namespace named `run` has to exist."""
    name, labels = guard_name(run), {RUN_LABEL: run}
    node = "(object.kind == 'Binding' ? object.target.name : object.spec.?nodeName.orValue(''))"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    spec = {
        "failurePolicy": "Ignore",  # a fault in it must not stop the cluster's own scheduling
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods", "pods/binding", "bindings"]}]},
        "validations": [
            {
                "expression": f"!{node}.startsWith('{run}-') || request.namespace.startsWith('{run}-')",
                "message": _MESSAGE,
            }
        ],
    }
    try:
        api.create(POLICY.new(name, labels=labels, spec=spec))
        api.create(POLICY_BINDING.new(name, labels=labels, spec={"policyName": name, "validationActions": ["Deny"]}))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return False
    dry_run = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": "dry-run"},
        "target": {"name": f"{run}-dry-run"},
    }
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            api.request("POST", POD.path("dry-run", run, "binding"), dry_run, dryRun="All")
        except ApiError as error:
            if _MESSAGE in str(error):
                return True
            if error.status != 404:
                break
        time.sleep(0.05)
    return False


def waiting(api: Api, taint: str, labels: Mapping[str, str]) -> list[Obj]:
    """Other people's unbound pods that a scheduler could put on a node with this taint's key and these labels."""
    return [
        pod
        for pod in _theirs(api.items(POD, fieldSelector="spec.nodeName=,status.phase=Pending"))
        if any(
            each.get("key", taint) == taint and each.get("operator") == "Exists" and each.get("effect") in _STOPPING
            for each in pod["spec"].get("tolerations", ())
        )
        if pod["spec"].get("nodeSelector", {}).items() <= labels.items()
    ]


def on_node(api: Api, node: str) -> list[Obj]:
    return _theirs(api.items(POD, fieldSelector=f"spec.nodeName={node}"))


def named(pods: list[Obj]) -> str:
    names = [f"{pod['metadata']['namespace']}/{pod['metadata']['name']}" for pod in pods]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def why_node_is_kept(pods: list[Obj], node: str) -> str:
    return (
        f"The simulated node {node} was left, because deleting it would delete somebody's pod: {named(pods)}. "
        "The pod cannot run there. Its owner has to create it anew."
    )


def refuse_unguarded(pods: list[Obj]) -> None:
    if pods:
        raise StartError(
            f"Somebody's waiting pod tolerates the kit's taint, and would be lost on a simulated node: {named(pods)}. "
            f"Wait until it is bound, or let this user create and delete {POLICY.key} and their bindings, with which "
            "the kit keeps such pods off."
        )


def _theirs(pods: Iterable[Obj]) -> list[Obj]:
    """A DaemonSet's pod is made for one node, and is meant to go with it."""
    return [
        pod
        for pod in pods
        if not RUN_NAME.match(pod["metadata"]["namespace"]) and "deletionTimestamp" not in pod["metadata"]
        if all(owner["kind"] != "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))
    ]
