"""What the rest of the kit may ask of a cluster, and of the implementation that runs against it."""

import abc
import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import orjson

from gpuconform_clusters.api import Api, ApiError, retrying
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.logs import LogLine
from gpuconform_clusters.pki import Tls, write_private
from gpuconform_clusters.redaction import SECRETS

_SILENCE = 15


@dataclass(frozen=True)
class Settings:
    """What a target asks of a control plane that the kit creates."""

    version: str | None = None
    feature_gates: Mapping[str, bool] = field(default_factory=dict)
    runtime_config: Mapping[str, bool] = field(default_factory=dict)
    start_timeout: float = 120
    install_timeout: float = 300
    is_under_load: bool = False
    """The API server must not be what limits a benchmark, so it may take every core and more memory."""


def switches(flag: str, values: Mapping[str, bool]) -> list[str]:
    """A control plane's program takes a flag for each."""
    return [f"{flag}={name}={str(value).lower()}" for name, value in values.items()]


class Cluster(abc.ABC):
    """One worker's view of a cluster."""

    name: str
    """`local`, `kind` or `existing`."""
    has_controllers: bool
    """A controller manager collects garbage, finishes namespaces and watches over nodes."""
    controllers: frozenset[str] = frozenset()
    """Those that the kit runs on a cluster that has no controller manager."""
    is_installed = False
    """The target's manifests and install steps were carried out before this run."""
    api: Api
    kubernetes = ""
    """The version of its API server, once it has started."""
    kubeconfig: Path
    """An administrator's kubeconfig, for install steps."""
    ca: Path
    """The authority that signed the API server's certificate."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self.workspace = workspace
        self.settings = settings
        self.ports: dict[str, int] = {}
        """What each `{port.NAME}` has become."""
        self.notes: list[str] = []
        """What the user should know of how the target was installed."""

    @property
    def home(self) -> Path:
        """A private folder that lasts as long as the cluster, for what its objects name, such as certificates."""
        return self.workspace.folder

    @abc.abstractmethod
    def start(self) -> None:
        """Returns when `api` works, or raises StartError."""

    @abc.abstractmethod
    def stop(self) -> None: ...

    def hand_over(self) -> dict[str, str]:
        """Makes it fit for runs that attach, and returns what they need to find it."""
        return {"kubeconfig": str(self.kubeconfig), "ca": str(self.ca)}

    def load_images(self, images: Sequence[str]) -> None:  # noqa: B027
        """Makes images of the local container engine usable by pods, on a cluster whose nodes the kit runs."""

    def run_controllers(self, names: Collection[str]) -> None:  # noqa: B027
        """Runs just these of kube-controller-manager's, on a cluster that has none by itself. Raises StartError."""

    def version(self) -> str:
        return str(self.api.request("GET", "/version")["gitVersion"])

    def trouble(self) -> str:
        """What is known to be wrong with the cluster or its machine. While it lasts, no program is to blame."""
        return self.api.lost or self.workspace.lost_pipe or self.workspace.lack_of_room()

    def examine(self) -> None:
        """After a request of the kit's has failed: an API server that stays silent is given up."""
        try:
            retrying(lambda error: error.status == 0 and not self.trouble(), _SILENCE)(self.version)
        except ApiError as error:
            if error.status == 0:
                self.api.lost = self.trouble() or f"The API server at {self.api.server} no longer answers: {error}"


class Caller(NamedTuple):
    """Who makes a request. Each program has an identity of its own, and so has its replica."""

    role: str
    name: str


class Doorway(NamedTuple):
    """Where a server of the kit's has to listen, and with what certificate, for the implementation to reach it."""

    tls: Tls
    socket: Path | None = None
    """With none, a free port of loopback."""


class Implementation:
    """The programs under test. This base stands for one that is already installed and out of the kit's reach."""

    def start(self) -> None:
        """Starts whatever is not running, or raises StartError."""

    def stop(self) -> None:
        """Stops whatever the kit started."""

    def close(self) -> None:
        """Stops it for good."""
        self.stop()

    def restart(self) -> None:
        """Clears what a scenario that did not pass may have left in the implementation's memory."""
        self.stop()
        self.start()

    def stop_role(self, role: str) -> None:
        """Kills every program of a role, and returns when they are gone."""
        raise CannotStage(f"The kit does not know how to stop the {role}: the target names no process or pods for it.")

    def start_role(self, role: str) -> None:
        raise CannotStage(f"The kit does not know how to start the {role}: the target names no process or pods for it.")

    def restart_role(self, role: str) -> None:
        self.stop_role(role)
        self.start_role(role)

    def doorway(self) -> Doorway:
        """For the fault proxy."""
        raise CannotStage("It needs the fault proxy, which works only where the kit starts the processes or pods.")

    def use_proxy(self, endpoint: tuple[str, Path] | None) -> None:
        """What starts from now on talks to this address and authority. With None, to the API server itself."""

    def caller_of(self, headers: Mapping[str, str]) -> Caller | None:
        return None

    def process_names(self, role: str) -> list[str]:
        raise CannotStage(f"The processes of the {role} can be told apart only where the kit starts them.")

    def add_replica(self, role: str) -> list[str]:
        """Runs a second copy of a role until the scenario ends, and returns the names of its processes.

        `stop_role` then stops only the first copy.
        """
        raise CannotStage(f"A second {role} can be started only where the target runs it as a process.")

    def end_scenario(self) -> None:
        """Undoes a scenario's replicas and stops."""

    def crashed(self) -> str | None:
        """If a program ended by itself: a sentence, and the end of its log."""
        return None

    def log(self, since: float) -> list[LogLine]:
        return []


def write_kubeconfig(path: Path, *, server: str, ca: Path, token: str) -> Path:
    SECRETS.add_credential(token)
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(ca.read_bytes()).decode()}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "gpuconform", "cluster": cluster}],
        "users": [{"name": "gpuconform", "user": {"token": token}}],
        "contexts": [{"name": "gpuconform", "context": {"cluster": "gpuconform", "user": "gpuconform"}}],
        "current-context": "gpuconform",
    }
    return write_private(path, orjson.dumps(config, option=orjson.OPT_INDENT_2))
