"""The real kube-controller-manager, with chosen controllers, for a cluster that has none."""

import re
import subprocess
from collections.abc import Sequence

from gpuconform_clusters import environment
from gpuconform_clusters.base import Cluster, switches
from gpuconform_clusters.binaries import find_companion
from gpuconform_clusters.children import Child
from gpuconform_clusters.errors import StartError, nearest
from gpuconform_clusters.processes import wait_until_ready

NAME = "kube-controller-manager"


def start(cluster: Cluster, names: Sequence[str]) -> Child:
    """Returns when it serves, or raises StartError. It learns of a later CRD only within 30 s."""
    workspace, settings = cluster.workspace, cluster.settings
    folder, port = workspace.folder, workspace.free_port()
    command = [
        str(find_companion(NAME, cluster.version())),
        f"--kubeconfig={cluster.kubeconfig}",
        f"--controllers={','.join(names)}",
        "--leader-elect=false",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        "--profiling=false",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        f"--flex-volume-plugin-dir={folder / 'flex'}",
        *switches("--feature-gates", settings.feature_gates),
    ]
    manager = Child(workspace, NAME, command, cwd=folder, env=environment.for_process(workspace.folder, NAME))
    try:
        wait_until_ready(cluster, manager, f"https://127.0.0.1:{port}/healthz", settings.start_timeout)
    except StartError as error:
        manager.stop()
        raise StartError(_misspelling(command[0], manager) or str(error)) from None
    return manager


def _misspelling(program: str, manager: Child) -> str:
    """The names differ between versions, so only the program knows them."""
    unknown = re.search(
        r'"([\w-]+)\\?" is not in the list of known controllers', "\n".join(line.text for line in manager.lines)
    )
    if not unknown:
        return ""
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=False, timeout=120).stdout
    known = usage.partition("All controllers: ")[2].partition("\n")[0].split(", ")
    return f"controllers: {NAME} has no controller {unknown[1]!r}; {nearest(unknown[1], known)}"
