"""The steps of an installation that other programs carry out: Helm, and a target's own commands."""

import shutil
from collections.abc import Sequence

from gpuconform_clusters import environment
from gpuconform_clusters.base import Cluster
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.tools import run_tool


def run_command(cluster: Cluster, placeholders: Placeholders, command: Sequence[str], what: str) -> None:
    run_tool(
        cluster.workspace,
        [placeholders.expand(part) for part in command],
        what=what,
        timeout=cluster.settings.install_timeout,
        cwd=placeholders.folder,
        env=environment.for_install_step(cluster.workspace.folder, cluster.kubeconfig),
        log="install",
    )


def need_helm() -> str:
    if not (program := shutil.which("helm")):
        raise StartError("A `helm` step needs the program helm. Install it, and put it on PATH.")
    return program


def helm_command(
    *, chart: str, release: str, namespace: str, version: str | None, values: Sequence[str], runs_pods: bool
) -> list[str]:
    """An upgrade, so that it also works on a kept cluster. Where no pod runs, a hook would never end."""
    need_helm()
    return [
        *("helm", "upgrade", "--install", "--create-namespace", f"--namespace={namespace}", "--reset-values"),
        *([] if runs_pods else ["--no-hooks"]),
        *([f"--version={version}"] if version else []),
        *(f"--values={{template:{path}}}" for path in values),
        *("--", release, chart),
    ]
