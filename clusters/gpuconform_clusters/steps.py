"""The steps of an installation that other programs carry out: Helm, and a target's own commands."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from gpuconform_clusters.base import Cluster
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.tools import run_tool


def run_command(cluster: Cluster, placeholders: Placeholders, command: Sequence[str], what: str) -> None:
    # Helm's own variables would win over KUBECONFIG, and point it at another cluster.
    env = {name: "" for name in os.environ if name.startswith("HELM_KUBE")} | {
        "KUBECONFIG": str(cluster.kubeconfig),
        "PATH": os.pathsep.join((os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent))),
    }
    run_tool(
        cluster.workspace,
        [placeholders.expand(part) for part in command],
        what=what,
        timeout=cluster.settings.install_timeout,
        cwd=placeholders.folder,
        env=env,
        log="install",
    )


def helm_command(*, chart: str, release: str, namespace: str, version: str | None, values: Sequence[str]) -> list[str]:
    """An upgrade, so that it also works on a kept cluster."""
    if not shutil.which("helm"):
        raise StartError("The target is installed by Helm. Install the program helm, and put it on PATH.")
    return [
        *("helm", "upgrade", "--install", "--create-namespace", f"--namespace={namespace}", "--reset-values"),
        *([f"--version={version}"] if version else []),
        *(f"--values={{template:{path}}}" for path in values),
        *("--", release, chart),
    ]
