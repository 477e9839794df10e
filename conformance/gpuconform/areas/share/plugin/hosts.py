"""Where the device plugin of a simulated node runs: as processes here, or on kind as a copy of its pod."""

import shutil
from pathlib import Path
from typing import Protocol

from gpuconform_clusters import mounts
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.processes import PLUGIN, Processes
from gpuconform_fixtures import nvml

_THREE_LIVES = ("/bin/sh", "-c", '"$@"; "$@"; exec "$@"', "sh")
_ENDLESS_LIVES = ("/bin/sh", "-c", 'while :; do "$@"; echo $? >>"$0"; sleep 1; done')


class PluginHost(Protocol):
    folder: Path
    """The node's own."""

    def start(self, kubelet: Path, fake: nvml.FakeNvml | None, lives: int | None) -> None:
        """Both are in `folder`. The plugin is started so often before an exit is a crash, or with None for ever."""

    def stop(self) -> None:
        """Kills it."""

    def exits(self) -> list[str]:
        """The status of each exit so far of a plugin with endless lives."""

    def open_sockets(self) -> None:
        """Lets the kit and the plugin use each other's."""

    def close(self) -> None: ...


class ProcessHost:
    def __init__(self, processes: Processes, node: str, folder: Path) -> None:
        self.folder = folder
        self._processes, self._node = processes, node
        self._exits = folder / "exits"
        programs = [each for each in processes.programs if each.role == PLUGIN]
        self._needs_mounts = any(
            "{kubelet-dir}" not in " ".join((*each.command, *each.env.values())) for each in programs
        )
        if self._needs_mounts and (reason := mounts.why_forbidden()):
            raise CannotStage(f"{reason[0].upper()}{reason[1:]}.")

    def start(self, kubelet: Path, fake: nvml.FakeNvml | None, lives: int | None) -> None:
        try:
            environment = fake.environment() if fake else {}
        except nvml.NvmlBuildError as error:
            raise CannotStage(str(error)) from None
        again = {None: (*_ENDLESS_LIVES, str(self._exits)), 1: (), 3: _THREE_LIVES}[lives]
        prefix = [*(mounts.private_kubelet_folder(kubelet) if self._needs_mounts else ()), *again]
        self._processes.start_plugin(self._node, kubelet, environment, prefix)

    def stop(self) -> None:
        self._processes.stop_plugin(self._node)

    def exits(self) -> list[str]:
        return self._exits.read_text().split() if self._exits.exists() else []

    def open_sockets(self) -> None:
        """They are of one user."""

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
