"""The steps of an installation that other programs carry out: Helm, and a target's own commands."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpuconform_clusters import environment
from gpuconform_clusters.base import Cluster
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import CRD, Kind
from gpuconform_clusters.manifests import wait_until_served
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.tools import run_tool

_RELEASE_RECORD = Kind("v1", "Secret", "secrets")
_TOO_EARLY = "ensure CRDs are installed first"
"""Helm 4 goes on before a chart's own CRDs are served, unless it is told to wait for every workload too."""


class Chart(NamedTuple):
    source: str
    version: str
    values: Sequence[str]
    """Files, of which the last wins."""


def run_command(cluster: Cluster, placeholders: Placeholders, command: Sequence[str], what: str) -> None:
    _run(cluster, [placeholders.expand(part) for part in command], placeholders.folder, what)


def need_helm() -> str:
    if not (program := shutil.which("helm")):
        raise StartError("A `helm` step needs the program helm. Install it, and put it on PATH.")
    return program


def install_chart(cluster: Cluster, chart: Chart, release: str, namespace: str, *, folder: Path, what: str) -> None:
    """An upgrade, so that it also works on a kept cluster. Where no pod runs, a hook would never end."""
    command = [
        *(need_helm(), "upgrade", "--install", "--create-namespace", f"--namespace={namespace}", "--reset-values"),
        *([] if cluster.has_controllers else ["--no-hooks"]),
        *([f"--version={chart.version}"] if chart.version else []),
        f"--timeout={2 * cluster.settings.install_timeout:.0f}s",  # the kit's own limit comes first
        *(f"--values={path}" for path in chart.values),
        *("--", release, chart.source),
    ]
    _forget_unfinished(cluster, release, namespace)
    try:
        _run(cluster, command, folder, what)
    except StartError as error:
        if _TOO_EARLY not in str(error):
            raise
        wait_until_served(cluster.api, cluster.api.items(CRD), cluster.settings.start_timeout)
        _run(cluster, command, folder, what)


def _forget_unfinished(cluster: Cluster, release: str, namespace: str) -> None:
    """A Helm that was killed leaves its revision pending, and each later one takes that for a rival at work."""
    selector = f"owner=helm,name={release},status in (pending-install,pending-upgrade,pending-rollback)"
    for record in list(cluster.api.items(_RELEASE_RECORD, namespace, labelSelector=selector)):
        cluster.api.delete(record)


def _run(cluster: Cluster, command: Sequence[str], folder: Path, what: str) -> None:
    env = environment.for_install_step(cluster.workspace.folder, cluster.kubeconfig)
    timeout = cluster.settings.install_timeout
    run_tool(cluster.workspace, command, what=what, timeout=timeout, cwd=folder, env=env, log="install")
