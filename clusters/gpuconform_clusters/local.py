"""The `local` cluster: real etcd, kube-apiserver and, where asked for, kube-controller-manager as child processes.

Nobody else on the machine gets in. etcd listens only on Unix sockets in a private folder, and the API server, on
loopback, accepts only tokens that are kept in that folder. Nor does the API server get out: its proxy for every
address but loopback is a port on which nothing listens.
"""

import secrets
import threading
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from gpuconform_clusters import controllers, environment, interrupts
from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.base import Cluster, Settings, switches, write_kubeconfig
from gpuconform_clusters.binaries import find_binary, streams_lists, version_of
from gpuconform_clusters.children import Child, Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.pki import make_tls, write_key, write_private

_ETCD_FLAGS = (
    "--data-dir=etcd",
    "--listen-client-urls=unix://client:0",
    "--advertise-client-urls=unix://client:0",
    "--listen-peer-urls=unix://peer:0",
    "--initial-advertise-peer-urls=unix://peer:0",
    "--initial-cluster=default=unix://peer:0",
    "--enable-grpc-gateway=false",
    "--heartbeat-interval=100",
    "--election-timeout=500",
    "--backend-batch-interval=2s",
    "--snapshot-count=2000",  # by default it keeps the last 100,000 writes in memory
    "--unsafe-no-fsync",
    "--logger=zap",
    "--log-level=error",
)
_ETCD_ENVIRONMENT = {"GOGC": "200", "GOMAXPROCS": "1"}  # with its rare commits, a quarter less CPU for each request
_ONE_OF_MANY = {"GOMAXPROCS": "1"}  # on one thread, an API server needs no larger heap to spend as little CPU
_UNDER_LOAD = {"GOGC": "400", "GOMEMLIMIT": "2GiB"}
_API_SERVER_FLAGS = (
    "--etcd-servers=unix://client:0",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--token-auth-file=tokens.csv",
    "--anonymous-auth=false",
    "--authorization-mode=RBAC",
    "--service-account-issuer=gpuconform",
    "--service-account-key-file=accounts.key",
    "--service-account-signing-key-file=accounts.key",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--endpoint-reconciler-type=none",
    # No controller makes default service accounts or lifts the taint on a new node.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    "--enable-priority-and-fairness=false",
    "--allow-privileged=true",
    "--profiling=false",
)
_ETCD_NEEDS = 128 << 20  # it allocates its log in files of 64 MB
_WATCH_SECONDS = 0.1


class LocalCluster(Cluster):
    name = "local"
    has_controllers = False

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        super().__init__(workspace, settings)
        self.servers: list[Child] = []
        self._stopped = threading.Event()
        self._lock = threading.Lock()

    def start(self) -> None:
        try:
            self._start()
        except (OSError, StartError) as error:
            raise StartError(self.workspace.lack_of_room(_ETCD_NEEDS) or str(error)) from None
        threading.Thread(target=self._watch, name="control plane", daemon=True).start()

    def trouble(self) -> str:
        """When one server has died the other is killed, so that no request waits for it."""
        with self._lock:
            if not self.api.lost and (dead := next((each for each in self.servers if each.ending()), None)):
                room = self.workspace.lack_of_room(_ETCD_NEEDS)
                self.api.lost = f"The kit's own {dead.ending()} {room}" if room else f"The kit's own {dead.crashed()}"
                self._kill()
        return super().trouble()

    def run_controllers(self, names: Collection[str]) -> None:
        if self.controllers == set(names) or self.api.lost:
            return
        with self._lock:
            if self.controllers and self.servers:
                self.servers.pop().stop()
            self.controllers = frozenset()
        if names:
            manager = controllers.start(self, sorted(names))
            with self._lock:
                self.servers.append(manager)
                self.controllers = frozenset(names)

    def stop(self) -> None:
        self._stopped.set()
        with self._lock:
            self._kill()

    def _kill(self) -> None:
        while self.servers:
            self.servers.pop().stop()

    def _watch(self) -> None:
        while not self._stopped.wait(_WATCH_SECONDS):
            self.trouble()

    def _run(self, command: list[str], name: str, settings: Mapping[str, str]) -> None:
        env = environment.for_process(self.workspace.folder, "control-plane") | dict(settings)
        self.servers.append(Child(self.workspace, name, command, cwd=self.workspace.folder / "control-plane", env=env))

    def _start(self) -> None:
        etcd, api_server = (str(find_binary(name, self.settings.version)) for name in ("etcd", "kube-apiserver"))
        folder = self.workspace.folder / "control-plane"
        tls, port, token = make_tls(folder), self.workspace.free_port(), secrets.token_hex(24)
        self._run([etcd, *_ETCD_FLAGS], "etcd", _ETCD_ENVIRONMENT)
        write_key(folder / "accounts.key")
        write_private(folder / "tokens.csv", f"{token},gpuconform,gpuconform,system:masters\n".encode())
        self.ca = tls.ca
        server = f"https://127.0.0.1:{port}"
        self.kubeconfig = write_kubeconfig(folder / "kubeconfig", server=server, ca=tls.ca, token=token)
        command = [
            api_server,
            *_API_SERVER_FLAGS,
            f"--secure-port={port}",
            f"--tls-cert-file={tls.cert}",
            f"--tls-private-key-file={tls.key}",
            *switches("--feature-gates", self._feature_gates(Path(etcd), Path(api_server))),
            *switches("--runtime-config", self.settings.runtime_config),
        ]
        nowhere = f"http://127.0.0.1:{self.workspace.free_port()}"
        runtime = _UNDER_LOAD if self.settings.is_under_load else _ONE_OF_MANY
        self._run(command, "kube-apiserver", {**runtime, "HTTPS_PROXY": nowhere, "HTTP_PROXY": nowhere})
        self.api = Api(self.kubeconfig, private=self.workspace.folder)
        self._wait_until_ready([etcd, api_server])

    def _feature_gates(self, etcd: Path, api_server: Path) -> Mapping[str, bool]:
        """With an old etcd, a streaming list would break midway. With the gate off, it is refused as clients expect."""
        gates = self.settings.feature_gates
        if streams_lists(etcd):
            return gates
        if gates.get("WatchList"):
            raise StartError(
                f"The feature gate WatchList needs etcd 3.4.31, 3.5.13 or later, and {etcd} is {version_of(etcd)}. "
                "Put a newer one on PATH, or run with --cluster kind."
            )
        # This one would wait in vain for such an etcd each minute, for a figure that only priority and fairness reads.
        sizes = {"SizeBasedListCostEstimate": False} if version_of(api_server).startswith("1.34.") else {}
        return {**sizes, **gates, "WatchList": False}

    def _wait_until_ready(self, programs: list[str]) -> None:
        deadline = time.monotonic() + self.settings.start_timeout
        while True:
            interrupts.check()
            for server, program in zip(self.servers, programs, strict=True):
                if crash := server.crashed():
                    raise StartError(f"{crash}\nThe program is {program}.")
            try:
                self.api.request("HEAD", "/readyz")
            except ApiError as error:
                if time.monotonic() > deadline:
                    raise StartError(f"The API server did not get ready: {error}\n{self.servers[-1].tail()}") from None
                time.sleep(0.05)
            else:
                return
