"""The container engine that kind runs its nodes in."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.tools import run_tool

PROVIDER = "KIND_EXPERIMENTAL_PROVIDER"
_ENGINES = {"docker": "Docker version", "nerdctl": "nerdctl version", "podman": "podman version"}
"""In kind's own order, each with how it answers `-v`. Podman's stand-in for `docker` answers as itself."""
_SIGNAL = """
signal=$1; shift
for uid; do
  filter='labels."io.cri-containerd.kind"==container,labels."io.kubernetes.pod.uid"=='$uid
  for id in $(ctr -n k8s.io containers list -q "$filter"); do
    ctr -n k8s.io tasks kill --all --signal "SIG$signal" "$id" 2>/dev/null || true
  done
done
"""
SHARED = "/gpuconform-shared"
"""Where each node has the cluster's shared folder."""
_RELAY = """
systemctl is-active --quiet "$1.socket" || systemd-run --quiet --unit="$1" --property=LimitNOFILE=65536 \\
  --socket-property=ListenStream="$2" --socket-property=NoDelay=true \\
  /lib/systemd/systemd-socket-proxyd --connections-max=8192 "$3"
"""


def find_engine() -> str:
    """The first engine that answers, or the one that kind is told to use."""
    chosen = os.environ.get(PROVIDER)
    names = [chosen] if chosen else list(_ENGINES)
    installed = [name for name in names if shutil.which(name)]
    installed = [name for name in installed if chosen or (_answer(name, "-v") or "").startswith(_ENGINES[name])]
    if not installed:
        raise StartError(f"--cluster kind needs {' or '.join(names)} on PATH. Install Docker or Podman.")
    for name in installed:
        if _answer(name, "info") is not None:
            return name
    raise StartError(
        f"--cluster kind needs a container engine, and `{installed[0]} info` fails. Start it, or get access."
    )


def _answer(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, errors="replace", check=True, timeout=120).stdout
    except (OSError, subprocess.SubprocessError):
        return None


class Engine:
    def __init__(self, workspace: Workspace, timeout: float) -> None:
        self.name = find_engine()
        self._workspace = workspace
        self._timeout = timeout

    def run(self, *arguments: str, what: str, data: bytes = b"") -> bytes:
        return run_tool(self._workspace, [self.name, *arguments], what=what, timeout=self._timeout, data=data)

    def image_id(self, image: str) -> str:
        """Pulls an image that the engine lacks."""
        if not self.find_image(image):
            self.run("pull", "--", image, what=f"{self.name} has no image {image}; build it first. Pulling it")
        return self.find_image(image)

    def save(self, image: str, archive: Path) -> None:
        """Docker's containerd store lists every platform of an image, but has one. kind cannot load the others."""
        only = []
        if self.name == "docker" and "io.containerd.snapshotter" in (_answer("docker", "info") or ""):
            has = self.run("image", "inspect", "--format={{.Os}}/{{.Architecture}}", "--", image, what=image)
            only = [f"--platform={has.decode().strip()}"] * (
                "--platform" in (_answer("docker", "save", "--help") or "")
            )
        self.run("save", *only, f"--output={archive}", "--", image, what=f"Saving the image {image}")

    def find_image(self, image: str) -> str:
        """Its id, or nothing."""
        try:
            return self.run("image", "inspect", "--format={{.Id}}", "--", image, what="").decode().strip()
        except StartError:
            return ""


class Machine:
    """A node of a kind cluster. Its container and its Node object have the same name."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.name = name
        self._engine = engine

    def shell(self, script: str, *arguments: str, data: bytes = b"") -> str:
        """Runs as root. Anything that is not the kit's own text belongs in `arguments`, which are $1, $2, ..."""
        command = ("exec", "-i", self.name, "sh", "-ec", script, "sh", *arguments)
        return self._engine.run(*command, what=f"A command on node {self.name}", data=data).decode(errors="replace")

    def read(self, path: str) -> str:
        """Empty if there is no such file."""
        return self.shell('[ ! -e "$1" ] || cat "$1"', path)

    def write(self, path: str, data: bytes) -> None:
        self.shell('mkdir -p "${1%/*}"; cat >"$1.new"; chmod 755 "$1.new"; mv "$1.new" "$1"', path, data=data)

    def signal_containers(self, signal: str, pod_uids: Iterable[str]) -> None:
        """Such as KILL. It works while the kubelet is down."""
        self.shell(_SIGNAL, signal, *pod_uids)

    def relay(self, address: str, socket: str) -> None:
        """Leads an address of the node to a Unix socket in the shared folder. So the kit opens no port for a node."""
        self.shell(_RELAY, f"gpuconform-{socket}", address, f"{SHARED}/{socket}")

    def images(self) -> dict[str, str]:
        """The digest behind each name by which the node knows an image."""
        rows = map(str.split, self.shell("ctr --namespace=k8s.io images list").splitlines()[1:])
        return {row[0]: row[2] for row in rows}
