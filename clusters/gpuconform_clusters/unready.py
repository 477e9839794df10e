"""Says what keeps an installation on kind from getting ready."""

import contextlib
from collections.abc import Iterator

from gpuconform_clusters import environment
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Cluster
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import EVENT, POD, RUN_LABEL, Obj
from gpuconform_clusters.redaction import SECRETS
from gpuconform_clusters.workloads import WORKLOADS, container_statuses, pod_problem, read_log, rollout_problem

_MOST_NAMED = 10


@contextlib.contextmanager
def explaining(cluster: Cluster) -> Iterator[None]:
    """Adds to a StartError each workload that is not ready, and keeps the cluster's events among the logs."""
    try:
        yield
    except StartError as error:
        try:
            events = sorted(cluster.api.items(EVENT), key=_time_of)
            found = list(unready(cluster, events))
        except ApiError:
            raise error from None
        cluster.workspace.append_log("events", _blanked("".join(map(_line, events))))
        more = [f"and {len(found) - _MOST_NAMED} more"] * (len(found) > _MOST_NAMED)
        named = ["Not ready:", *(f"    {_blanked(each)}" for each in (*found[:_MOST_NAMED], *more))] if found else []
        where = f"The cluster's events are in {cluster.workspace.logs / 'events.log'}."
        raise StartError("\n".join([str(error), *named, where])) from None


def unready(cluster: Cluster, events: list[Obj]) -> Iterator[str]:
    """A workload's reason is that of one of its pods. With none to blame, it is its controller's last warning."""
    api = cluster.api
    pods = [pod for pod in api.items(POD, labelSelector=f"!{RUN_LABEL}") if _is_stuck(pod)]
    for kind in WORKLOADS.values():
        for obj in api.items(kind):
            if problem := rollout_problem(obj):
                metadata = obj["metadata"]
                own = [pod for pod in pods if _is_of(obj, pod["metadata"])]
                pods = [pod for pod in pods if pod not in own]
                cause = _cause(cluster, own[0], events) if own else _last_warning(obj, events)
                yield f"{kind.kind} {metadata['namespace']}/{metadata['name']}: {cause or problem}"
    yield from (f"in {pod['metadata']['namespace']}, {_cause(cluster, pod, events)}" for pod in pods)


def _is_stuck(pod: Obj) -> bool:
    return (
        pod["status"]["phase"] != "Succeeded" and "deletionTimestamp" not in pod["metadata"] and bool(pod_problem(pod))
    )


def _is_of(workload: Obj, metadata: Obj) -> bool:
    wanted = workload["spec"]["selector"].get("matchLabels", {}).items()
    is_selected = bool(wanted) and wanted <= metadata.get("labels", {}).items()
    return is_selected and metadata["namespace"] == workload["metadata"]["namespace"]


def _cause(cluster: Cluster, pod: Obj, events: list[Obj]) -> str:
    """A volume that cannot be mounted, or a failing probe, shows only in an event."""
    for status in container_statuses(pod):
        last = status["state"].get("terminated") or status.get("lastState", {}).get("terminated")
        if last and last["exitCode"] and not status.get("ready"):
            lines = [line.text for line in read_log(cluster, pod) if line.process == status["name"] and line.text]
            words = lines[-1] if lines else last.get("message", "")
            told = f"pod {pod['metadata']['name']}: {status['name']} exited with status {last['exitCode']}"
            return told + f" ({words[:500]})" * bool(words)
    warning = _last_warning(pod, events)
    return pod_problem(pod) + f". {warning}" * bool(warning)


def _last_warning(obj: Obj, events: list[Obj]) -> str:
    """A Deployment's are about its ReplicaSet, whose name is its own and a hash."""
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    for event in reversed(events):
        about = event["involvedObject"]
        subject = about.get("name", "")
        subject = subject.rpartition("-")[0] if about.get("kind") == "ReplicaSet" else subject
        if event.get("type") == "Warning" and (subject, about.get("namespace")) == (name, namespace):
            return f"{event.get('reason')}: {event.get('message', '')[:500]}"
    return ""


def _time_of(event: Obj) -> str:
    return str(event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])


def _line(event: Obj) -> str:
    about = event["involvedObject"]
    subject = f"{about.get('kind')} {about.get('namespace', '')}/{about.get('name')}"
    return f"{_time_of(event)} {event.get('type')} {subject} {event.get('reason')}: {event.get('message', '')}\n"


def _blanked(text: str) -> str:
    """An install step may have put any of the user's variables into an object."""
    return SECRETS.blank_environment(text, environment.inherited())
