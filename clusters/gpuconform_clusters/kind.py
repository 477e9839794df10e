"""The `kind` cluster: a control plane and one worker, made by the `kind` program, with a kubeconfig of their own."""

import contextlib
import hashlib
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import orjson
import yaml

from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.base import Cluster, Settings
from gpuconform_clusters.cache import cache_folder
from gpuconform_clusters.children import EXIT_SECONDS, Workspace
from gpuconform_clusters.container_engine import PROVIDER, SHARED, Engine, Machine
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kept import Attachment
from gpuconform_clusters.kinds import DAEMON_SET, NODE, POD, RUN_LABEL, Obj
from gpuconform_clusters.leftovers import sweep
from gpuconform_clusters.pki import write_private
from gpuconform_clusters.redaction import SECRETS
from gpuconform_clusters.tools import run_tool
from gpuconform_clusters.workloads import read_log, wait_until

KEPT = "gpuconform-kept"
_STATE = "/var/lib/gpuconform"
_LOG_LINES = 5000
# Waits for its input to end, as it does when the run is killed, unless it is told first that all is well.
_GUARD = 'read -r _ || { sleep 2; "$@"; rm -rf "$0"; }'


def need_kind() -> str:
    if not (program := shutil.which("kind")):
        raise StartError(
            "--cluster kind needs the program kind on PATH. Install it with `go install sigs.k8s.io/kind@latest`, "
            "`brew install kind`, or from conda-forge as kubernetes-kind."
        )
    return program


class KindCluster(Cluster):
    name = "kind"
    has_controllers = True
    engine: Engine
    control_plane: Machine
    worker: Machine

    def __init__(
        self, workspace: Workspace, settings: Settings, *, keep: bool, purpose: str, attachment: Attachment | None
    ) -> None:
        """A kept cluster is used again only for the same `purpose`, and is otherwise replaced."""
        super().__init__(workspace, settings)
        self.is_reused = False
        self.kubeconfig = workspace.folder / "kind.kubeconfig"
        self.pod_changes: list[Callable[[Obj], None]] = []
        """Each may change, in place, the `spec` of any pod that is created by another than the kit."""
        self.outlasts_run = keep or attachment is not None
        self._keep, self._attachment = keep, attachment
        self._purpose = purpose
        self._name = ""
        self._is_up = False
        self._lock: filelock.BaseFileLock | None = None
        self._guard: subprocess.Popen[bytes] | None = None

    @property
    def machines(self) -> tuple[Machine, Machine]:
        return self.control_plane, self.worker

    @property
    def shared(self) -> Path:
        """A private folder that the nodes have too. Its path is short, since it holds Unix sockets."""
        return cache_folder() / self._name.removeprefix("gpuconform-")

    def start(self) -> None:
        need_kind()
        self.engine = Engine(self.workspace, self.settings.install_timeout)
        fingerprint = hashlib.sha256(orjson.dumps([_config(self.settings, Path()), self._purpose])).hexdigest()
        if self._attachment:
            self._name, self.is_reused = self._attachment.take(self)["name"], True
        else:
            self._choose_name(fingerprint)
        self.control_plane = Machine(self.engine, f"{self._name}-control-plane")
        self.worker = Machine(self.engine, f"{self._name}-worker")
        self.shared.mkdir(mode=0o700, exist_ok=True)
        if not self.outlasts_run:
            self._post_guard()
        if not self.is_reused:
            config = orjson.dumps(_config(self.settings, self.shared))
            self._kind("create", "cluster", "--config=-", what="Creating the kind cluster", data=config)
        self._connect()
        try:
            self._make_ready()
        except ApiError as error:
            raise StartError(f"The kind cluster does not work: {error}") from None
        self.worker.write(f"{_STATE}/purpose", fingerprint.encode())
        (self.shared / "purpose").write_text(fingerprint)
        self._is_up = True

    def stop(self) -> None:
        try:
            if self._is_up:
                with contextlib.suppress(ApiError, StartError):
                    self._collect_logs()
        finally:
            self._leave()

    def hand_over(self) -> dict[str, str]:
        return {"name": self._name}

    def trouble(self) -> str:
        self.api.lost = self.api.lost or (self._attachment.trouble() if self._attachment else "")
        return super().trouble()

    def load_images(self, images: Sequence[str]) -> None:
        for image in images:
            note = f"{_STATE}/images/{hashlib.sha256(image.encode()).hexdigest()}"
            if self.worker.read(note) != (image_id := self.engine.image_id(image)):
                archive = cache_folder() / f"{self._name}.tar"  # not in /tmp, which may be memory
                try:
                    self.engine.save(image, archive)
                    self._kind("load", "image-archive", str(archive), what=f"Loading the image {image}")
                finally:
                    archive.unlink(missing_ok=True)
                self.worker.write(note, image_id.encode())

    def _choose_name(self, fingerprint: str) -> None:
        self._lock = filelock.FileLock(cache_folder() / f"{KEPT}.lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            if self._keep:
                raise StartError(f"Another run is using the kind cluster {KEPT}. Wait, or drop --keep.") from None
        else:
            with contextlib.suppress(StartError):
                kept = Machine(self.engine, f"{KEPT}-worker")  # its shared folder may have gone with the cache
                self.is_reused = kept.read(f"{_STATE}/purpose") == kept.read(f"{SHARED}/purpose") == fingerprint
            if self.is_reused or self._keep:
                self._name = KEPT
                if not self.is_reused:
                    self._kind("delete", "cluster", what="Deleting the cluster that was kept for something else")
                return
        self._lock.release()
        self._name = f"gpuconform-{secrets.token_hex(3)}"

    def _kind(self, *arguments: str, what: str, data: bytes = b"", log: str = "kind") -> bytes:
        return run_tool(
            self.workspace,
            ["kind", *arguments, f"--name={self._name}"],
            what=what,
            timeout=2 * self.settings.install_timeout,  # it may have to pull the node image
            data=data,
            env={**os.environ, "KUBECONFIG": str(self.kubeconfig), PROVIDER: self.engine.name},
            log=log,
        )

    def _post_guard(self) -> None:
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, str(self.shared), "kind", "delete", "cluster", f"--name={self._name}"],
            env={**os.environ, "KUBECONFIG": str(cache_folder() / "no.kubeconfig"), PROVIDER: self.engine.name},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _connect(self) -> None:
        write_private(self.kubeconfig, self._kind("get", "kubeconfig", what="Reading the kubeconfig", log=""))
        for credential in yaml.safe_load(self.kubeconfig.read_text())["users"][0]["user"].values():
            SECRETS.add_credential(credential)
        ca = self.control_plane.read("/etc/kubernetes/pki/ca.crt")
        self.ca = write_private(self.workspace.folder / "kind-ca.crt", ca.encode())
        self.api = Api(self.kubeconfig, private=self.workspace.folder)

    def _make_ready(self) -> None:
        wanted, have = self.settings.version, self.version()
        if wanted and not f"{have}.".startswith(f"v{wanted}."):
            raise StartError(f"The target asks for Kubernetes {wanted}, and GPUCONFORM_KIND_IMAGE has {have}.")
        if self.is_reused:  # the last run may have been killed at any point
            self.worker.shell("systemctl start kubelet; systemctl kill --signal=CONT kubelet")
            for machine in self.machines:
                self.api.patch(NODE.new(machine.name), {"spec": {"unschedulable": None}})
            sweep(self.api, None, self.settings.start_timeout)
        else:
            for daemon_set in self.api.items(DAEMON_SET, "kube-system"):
                self.api.patch(daemon_set, _OFF_SIMULATED_NODES)

        def worker_problem() -> str:
            taints = self.api.request("GET", NODE.path(self.worker.name))["spec"].get("taints", ())
            return ", ".join(f"it has the taint {each['key']}" for each in taints)

        wait_until(worker_problem, self.settings.start_timeout, f"Node {self.worker.name} is not ready")

    def _collect_logs(self) -> None:
        journal = self.worker.shell('journalctl --unit=kubelet --no-pager --lines="$1"', str(_LOG_LINES))
        self.workspace.append_log("kubelet", journal)
        for pod in self.api.items(POD, labelSelector=f"!{RUN_LABEL}"):
            if pod["spec"].get("nodeName") in [machine.name for machine in self.machines]:
                text = "".join(f"{line.text}\n" for line in read_log(self, pod))
                name = f"{pod['metadata']['namespace']}.{pod['metadata']['name']}"[:240]
                self.workspace.append_log(f"pods/{name}", text)

    def _leave(self) -> None:
        if self._attachment:
            self._attachment.release()
        elif self._keep and self._is_up:
            print(f"The cluster stays. To delete it: kind delete cluster --name {KEPT}", file=sys.stderr)
        elif self._name:
            try:
                self._kind("delete", "cluster", what=f"Deleting the kind cluster {self._name}")
            except StartError as error:
                print(f"gpuconform: {error}", file=sys.stderr)
            shutil.rmtree(self.shared, ignore_errors=True)
        if self._guard:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._guard.communicate(b"\n", EXIT_SECONDS)
        if self._lock:
            self._lock.release()


# kube-proxy and the network plugin tolerate every taint, and would cost a pod for each simulated node.
_OFF_SIMULATED_NODES = {
    "spec": {
        "updateStrategy": {"type": "OnDelete", "rollingUpdate": None},
        "template": {
            "spec": {
                "affinity": {
                    "nodeAffinity": {
                        "requiredDuringSchedulingIgnoredDuringExecution": {
                            "nodeSelectorTerms": [
                                {"matchExpressions": [{"key": RUN_LABEL, "operator": "DoesNotExist"}]}
                            ]
                        }
                    }
                }
            }
        },
    }
}


def _cluster_patch(api: str) -> Obj:
    """One control plane needs no election, and on a busy machine it would lose it. Its data need not last."""

    def flag(name: str, value: str) -> Obj:
        return {"extraArgs": {name: value} if api == "v1beta3" else [{"name": name, "value": value}]}

    return {
        "apiVersion": f"kubeadm.k8s.io/{api}",
        "kind": "ClusterConfiguration",
        "controllerManager": flag("leader-elect", "false"),
        "scheduler": flag("leader-elect", "false"),
        "etcd": {"local": flag("unsafe-no-fsync", "true")},
    }


def _config(settings: Settings, shared: Path) -> Obj:
    image, version = os.environ.get("GPUCONFORM_KIND_IMAGE"), settings.version
    if version and not image:
        image = f"kindest/node:v{version}{'' if version.count('.') == 2 else '.0'}"
    patches = [_cluster_patch(api) for api in ("v1beta3", "v1beta4")]
    # The kit learns of a plugin's devices from the node's status, which by default is up to 10 s late.
    patches.append(
        {"kind": "KubeletConfiguration", "nodeStatusUpdateFrequency": "1s", "nodeStatusReportFrequency": "5m"}
    )
    node: Obj = {"extraMounts": [{"hostPath": str(shared), "containerPath": SHARED}]} | (
        {"image": image} if image else {}
    )
    return {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "featureGates": dict(settings.feature_gates),
        "runtimeConfig": {name: str(value).lower() for name, value in settings.runtime_config.items()},
        "kubeadmConfigPatches": [yaml.safe_dump(patch) for patch in patches],
        "nodes": [{"role": role, **node} for role in ("control-plane", "worker")],
    }
