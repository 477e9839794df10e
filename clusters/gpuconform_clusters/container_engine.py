"""The container engine that kind runs its nodes in."""

import os
import shutil
import subprocess

from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.tools import run_tool

PROVIDER = "KIND_EXPERIMENTAL_PROVIDER"
_ENGINES = ("docker", "nerdctl", "podman")  # in kind's own order


def find_engine() -> str:
    """The first engine that answers, or the one that kind is told to use."""
    names = [os.environ[PROVIDER]] if os.environ.get(PROVIDER) else _ENGINES
    installed = [name for name in names if shutil.which(name)]
    if not installed:
        raise StartError(f"--cluster kind needs {' or '.join(names)} on PATH. Install Docker or Podman.")
    for name in installed:
        try:
            subprocess.run([name, "info"], capture_output=True, check=True, timeout=120)
        except (OSError, subprocess.SubprocessError):
            continue
        return name
    raise StartError(
        f"--cluster kind needs a container engine, and `{installed[0]} info` fails. Start it, or get access."
    )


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
