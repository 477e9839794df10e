"""Waits for real pods and workloads, and reads their logs."""

import contextlib
import time
from collections.abc import Callable
from datetime import datetime

from gpuconform_clusters import environment
from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.base import Cluster
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import Kind, Obj
from gpuconform_clusters.logs import LogLine
from gpuconform_clusters.redaction import SECRETS

WORKLOADS = {
    name.lower(): Kind("batch/v1" if name == "Job" else "apps/v1", name, f"{name.lower()}s")
    for name in ("Deployment", "StatefulSet", "DaemonSet", "Job")
}


def wait_until(problem: Callable[[], str], timeout: float, what: str) -> None:
    """Returns when there is no problem any more, or raises StartError with the last one."""
    deadline = time.monotonic() + timeout
    while found := problem():
        if time.monotonic() > deadline:
            raise StartError(f"{what} after {timeout:g} s: {found}")
        time.sleep(0.2)


def workload_problem(api: Api, reference: str) -> str:
    """Why `NAMESPACE/KIND/NAME` is not rolled out, or for a job not complete. Empty if it is."""
    namespace, kind, name = reference.split("/")
    obj = api.get(WORKLOADS[kind], name, namespace)
    if obj is None:
        return "it does not exist"
    if kind == "job" and (failed := _true_conditions(obj).get("Failed")):
        raise StartError(f"{reference} failed: {failed.get('message', '')}")
    return rollout_problem(obj)


def _true_conditions(obj: Obj) -> dict[str, Obj]:
    return {each["type"]: each for each in obj.get("status", {}).get("conditions", ()) if each["status"] == "True"}


def rollout_problem(obj: Obj) -> str:
    kind, status = obj["kind"].lower(), obj.get("status", {})
    if kind == "job":
        return "" if "Complete" in _true_conditions(obj) else "it has not completed"
    if status.get("observedGeneration", 0) < obj["metadata"]["generation"]:
        return "its controller has not seen it"
    if kind == "daemonset":
        wanted, keys = status["desiredNumberScheduled"], ("numberReady", "updatedNumberScheduled")
    else:
        wanted, keys = obj["spec"]["replicas"], ("readyReplicas", "updatedReplicas")
    is_never_rolled = obj["spec"].get("updateStrategy", {}).get("type") == "OnDelete"
    ready = min(status.get(key, 0) for key in (keys[:1] if is_never_rolled else keys))
    return f"{ready} of {wanted} pods are up to date and ready" if ready < wanted else ""


def containers_of(pod: Obj) -> list[Obj]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def container_statuses(pod: Obj) -> list[Obj]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def pod_problem(pod: Obj) -> str:
    """Why a pod is not ready. Empty if it is."""
    name, conditions = pod["metadata"]["name"], {each["type"]: each for each in pod["status"].get("conditions", ())}
    if conditions.get("Ready", {}).get("status") == "True":
        return ""
    states = [state for each in container_statuses(pod) for state in each["state"].values() if "message" in state]
    told = [
        f"{each.get('reason')}: {each['message']}" for each in (*states, *conditions.values()) if each.get("message")
    ]
    return f"pod {name} is not ready" + (f" ({told[0][:500]})" if told else "")


def read_log(cluster: Cluster, pod: Obj, **query: str) -> list[LogLine]:
    """The lines of all of a pod's containers, before and after their last restart, with no credential in them."""
    api, metadata, lines = cluster.api, pod["metadata"], []
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/log"
    for status in container_statuses(pod):
        for previous in (
            ("true", "false") if status["restartCount"] and "waiting" not in status["state"] else ("false",)
        ):
            with contextlib.suppress(ApiError):
                text = api.text(path, container=status["name"], previous=previous, timestamps="true", **query)
                # An install step may have handed any of the user's variables to the pod.
                for line in SECRETS.blank_environment(text, environment.inherited()).split("\n"):
                    stamp, _, rest = line.partition(" ")
                    with contextlib.suppress(ValueError):
                        at = datetime.fromisoformat(stamp).timestamp()
                        lines.append(LogLine(at, status["name"], rest[:2000]))
    return sorted(lines, key=lambda line: line.at)
