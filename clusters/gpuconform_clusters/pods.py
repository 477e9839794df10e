"""An implementation that runs as pods on kind. It is restarted by deleting them, whatever controller owns them."""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Caller, Doorway, Implementation
from gpuconform_clusters.detour import Detour
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.kind import KindCluster
from gpuconform_clusters.kinds import NODE, POD, RUN_LABEL, Obj
from gpuconform_clusters.logs import LogLine, ending_of
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_clusters.unready import explaining
from gpuconform_clusters.workloads import container_statuses, pod_problem, read_log, wait_until

_REPLICA = "gpuconform.io/replica"
_OWNERS_LABELS = ("pod-template-hash", "controller-revision-hash")  # with them, the owner would adopt a copy
_POLL = 1.0
_HOPELESS_RESTARTS = 3


@dataclass(frozen=True)
class Selection:
    role: str
    namespace: str
    labels: Mapping[str, str]

    @property
    def selector(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.labels.items())


def copy_of(pod: Obj, name: str) -> Obj:
    """With the same role, and bound to no node."""
    metadata = pod["metadata"]
    labels = {key: value for key, value in metadata["labels"].items() if key not in _OWNERS_LABELS}
    spec = {key: value for key, value in copy.deepcopy(pod["spec"]).items() if key != "nodeName"}
    return POD.new(name, metadata["namespace"], labels=labels | {_REPLICA: ""}, spec=spec)


def _callers(role: str, pod: Obj) -> dict[str, Caller]:
    ending = "-replica" * (role not in NODE_ROLES and _REPLICA in pod["metadata"]["labels"])
    return {each["name"]: Caller(role, each["name"] + ending) for each in pod["spec"]["containers"]}


class Pods(Implementation):
    def __init__(self, cluster: KindCluster, selections: Sequence[Selection], timeout: float) -> None:
        self.watched: set[str] = set()
        """The roles of a node whose exit on the real worker is a crash. It is one only in a scenario about them."""
        self._cluster = cluster
        self._api = cluster.api
        self._selections = selections
        self._gpu_node = cluster.worker.name
        self._timeout = timeout
        self._excused = {""}  # by container id
        self._crash: str | None = None
        self._polled = 0.0
        self._has_started = False
        self._ended: list[LogLine] = []
        self._replicas: list[Obj] = []
        self._cordoned: list[Obj] = []
        self._stopped: set[str] = set()
        self._detour, self._is_proxied = Detour(cluster), False
        self.stop_copy: dict[str, Callable[[], None]] = {}
        """By role: what kills the copy of a node's program that serves a simulated node."""
        cluster.pod_changes.append(self._lead_to_proxy)

    def of(self, role: str = "") -> list[Obj]:
        """The pods of a role, or of all, that are not being deleted."""
        found = (pod for each in self._selections if role in ("", each.role) for pod in self._selected(each))
        return list({pod["metadata"]["uid"]: pod for pod in found}.values())

    def has(self, role: str) -> bool:
        return any(each.role == role for each in self._selections)

    def start(self) -> None:
        """A node's program is left to the scenarios that use it, so that a broken one costs no others."""
        selections = [each for each in self._selections if each.role not in NODE_ROLES]
        if self._problem(selections) or not self._has_started:
            self._has_started = True
            with explaining(self._cluster):
                wait_until(lambda: self._problem(selections), self._timeout, "The implementation is not ready")
            # A pod may exit while it waits for what is installed after it.
            self._excused |= {last.get("containerID", "") for each in selections for _, _, last in self._exits(each)}

    def close(self) -> None:
        """On a cluster that stays, no pod is left talking to a proxy that has gone."""
        if self._is_proxied and self._cluster.outlasts_run:
            self._is_proxied = False
            with contextlib.suppress(ApiError, StartError):
                self.restart()

    def restart(self) -> None:
        self.remove([pod for each in self._selections if each.role not in NODE_ROLES for pod in self._selected(each)])
        self._uncordon()
        self._crash = None
        self.start()

    def stop_role(self, role: str) -> None:
        """The real nodes are cordoned, so that the pods that replace the role's have to wait."""
        if not self.has(role):
            super().stop_role(role)
        if role in NODE_ROLES:
            self.stop_copy.get(role, lambda: None)()
            return
        for node in self._api.items(NODE, labelSelector=f"!{RUN_LABEL}"):
            if not node["spec"].get("unschedulable"):
                self._cordoned.append(self._api.patch(node, {"spec": {"unschedulable": True}}))
        self._stopped.add(role)
        self._kill(self._originals(role))

    def start_role(self, role: str) -> None:
        escaped = [pod for pod in self._originals(role) if pod["spec"].get("nodeName")]
        self._let_start(role)
        if escaped:
            raise CannotStage(f"The {role} cannot be kept down, because its pods start on a cordoned node.")
        self.start()

    def restart_role(self, role: str) -> None:
        if not self.has(role):
            super().restart_role(role)
        if role not in self._stopped:  # or a fault has stopped it, and its new pods wait
            self._kill(self._originals(role))
        self._let_start(role)
        self.start()

    def doorway(self) -> Doorway:
        return self._detour.open()

    def use_proxy(self, endpoint: tuple[str, Path] | None) -> None:
        self._is_proxied = endpoint is not None

    def caller_of(self, headers: Mapping[str, str]) -> Caller | None:
        return self._detour.caller_at(headers.get("host", ""))

    def process_names(self, role: str) -> list[str]:
        return self._names(role, self._originals(role)) or super().process_names(role)

    def add_replica(self, role: str) -> list[str]:
        copies = [self._api.create(copy_of(pod, f"{pod['metadata']['name']}-2")) for pod in self._originals(role)]
        self._replicas += copies
        self.start()
        return self._names(role, copies)

    def template(self, role: str) -> Obj | None:
        """The DaemonSet's pod on the real worker."""
        return next(iter(self._originals(role)), None)

    def note_crash(self, pod: Obj, container: str, last: Obj) -> None:
        self._crash = f"{container} exited with status {last['exitCode']}. {self._tail(pod, last)}"

    def _names(self, role: str, pods: Sequence[Obj]) -> list[str]:
        return list(dict.fromkeys(each.name for pod in pods for each in _callers(role, pod).values()))

    def _lead_to_proxy(self, pod: Obj) -> None:
        """Not the real worker's own program: a scenario with the proxy has a simulated node, and a copy of it."""
        labels = pod["metadata"].get("labels", {})
        for each in self._selections:
            if each.namespace == pod["metadata"]["namespace"] and each.labels.items() <= labels.items():
                is_led = self._is_proxied and (each.role not in NODE_ROLES or _REPLICA in labels)
                self._detour.lead(pod, _callers(each.role, pod) if is_led else {})
                return

    def end_scenario(self) -> None:
        self.watched.clear()
        self._uncordon()
        replicas, self._replicas = self._replicas, []
        self.remove(replicas)
        self._ended.clear()

    def crashed(self) -> str | None:
        if not self._crash and time.monotonic() - self._polled >= _POLL:
            self._polled = time.monotonic()
            with contextlib.suppress(ApiError):
                watched = [each for each in self._selections if each.role not in NODE_ROLES.keys() - self.watched]
                for pod, container, last in (found for each in watched for found in self._exits(each)):
                    self.note_crash(pod, container, last)
        return self._crash

    def log(self, since: float) -> list[LogLine]:
        start = datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        lines = list(self._ended)
        with contextlib.suppress(ApiError):
            lines += [line for pod in self.of() for line in read_log(self._cluster, pod, sinceTime=start)]
        return sorted((line for line in lines if line.at >= since), key=lambda line: line.at)

    def keep_log(self, pod: Obj) -> None:
        """Call it before a pod is deleted."""
        lines = read_log(self._cluster, pod)
        self._ended += lines
        for process in dict.fromkeys(line.process for line in lines):
            text = "".join(f"{line.text}\n" for line in lines if line.process == process)
            self._cluster.workspace.append_log(process, text)

    def _problem(self, selections: Sequence[Selection]) -> str:
        for each in selections:
            pods = self._selected(each)
            if not pods:
                return f"no pod in namespace {each.namespace} has the labels {each.selector}"
            for pod in filter(pod_problem, pods):
                if any(status["restartCount"] >= _HOPELESS_RESTARTS for status in container_statuses(pod)):
                    raise StartError(f"Pod {pod['metadata']['name']} keeps exiting. {self._tail(pod)}")
                return pod_problem(pod)
        return ""

    def _selected(self, selection: Selection) -> list[Obj]:
        query = {"fieldSelector": f"spec.nodeName={self._gpu_node}"} if selection.role in NODE_ROLES else {}
        pods = self._api.items(POD, selection.namespace, labelSelector=selection.selector, **query)
        return [
            pod
            for pod in pods
            if "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] not in ("Succeeded", "Failed")
        ]

    def _originals(self, role: str) -> list[Obj]:
        return [pod for pod in self.of(role) if _REPLICA not in pod["metadata"]["labels"]]

    def _exits(self, selection: Selection) -> Iterator[tuple[Obj, str, Obj]]:
        """Each pod, container and last exit that is not excused."""
        for pod in self._selected(selection):
            for status in container_statuses(pod):
                last = status["state"].get("terminated") or status.get("lastState", {}).get("terminated")
                is_init = status in pod["status"].get("initContainerStatuses", ())
                if last and last.get("containerID", "") not in self._excused and (last["exitCode"] or not is_init):
                    yield pod, status["name"], last

    def _tail(self, pod: Obj, last: Mapping[str, str] = {}) -> str:
        """Up to an exit, with none of what the container wrote when it was started again."""
        ended = datetime.fromisoformat(last["finishedAt"]).timestamp() if last.get("finishedAt") else time.time()
        lines, name = read_log(self._cluster, pod), pod["metadata"]["name"]
        return ending_of(f"the log of pod {name}", [line for line in lines if line.at <= ended + 1])

    def _kill(self, pods: Sequence[Obj]) -> None:
        """With no warning, as in a crash. They are frozen first, so that no kubelet starts a container again."""
        self._signal("STOP", pods)
        self._delete(pods)
        self._signal("KILL", pods)
        self._await_gone(pods)

    def _signal(self, signal: str, pods: Sequence[Obj]) -> None:
        for machine in self._cluster.machines:
            if uids := [pod["metadata"]["uid"] for pod in pods if pod["spec"].get("nodeName") == machine.name]:
                machine.signal_containers(signal, uids)

    def remove(self, pods: Sequence[Obj]) -> None:
        """They get the time to give up a lease."""
        self._delete(pods)
        self._await_gone(pods)

    def _delete(self, pods: Sequence[Obj]) -> None:
        """With no grace at all, the object would go while its containers still run."""
        for pod in pods:
            self.keep_log(pod)
            self._api.delete(pod, grace=1)

    def _await_gone(self, pods: Sequence[Obj]) -> None:
        def problem() -> str:
            for metadata in (pod["metadata"] for pod in pods):
                now = self._api.get(POD, metadata["name"], metadata["namespace"])
                if now and now["metadata"]["uid"] == metadata["uid"]:
                    return f"pod {metadata['name']} is still there"
            return ""

        wait_until(problem, self._timeout, "The implementation has not stopped")

    def _let_start(self, role: str) -> None:
        if others := sorted(self._stopped - {role}):
            raise CannotStage(f"As pods, the {role} cannot start while the {others[0]} is kept down.")
        self._uncordon()

    def _uncordon(self) -> None:
        self._stopped.clear()
        while self._cordoned:
            self._api.patch(self._cordoned.pop(), {"spec": {"unschedulable": None}})
