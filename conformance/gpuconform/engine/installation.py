"""Installs a target's implementation on a cluster."""

import collections
import functools

from gpuconform.config.deployment import Step
from gpuconform.config.target import Target
from gpuconform.engine.clusters import refuse_foreign_pods
from gpuconform.engine.needs import ClusterNeeds
from gpuconform_clusters import foreign_pods, steps
from gpuconform_clusters.base import Cluster, Implementation
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.existing import ExistingCluster
from gpuconform_clusters.kind import KindCluster
from gpuconform_clusters.kinds import RUN_LABEL
from gpuconform_clusters.manifests import apply_manifests, install_missing_crds
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.pods import Pods, Selection
from gpuconform_clusters.processes import Processes, Program
from gpuconform_clusters.workloads import wait_until, workload_problem


def install(target: Target, cluster: Cluster, needs: ClusterNeeds, run: str) -> Implementation:
    """Everything up to the start of the implementation's processes."""
    deployment, timeout = target.deployment, target.timing.install
    if isinstance(cluster, ExistingCluster):
        cluster.is_guarded = foreign_pods.install_guard(cluster.api, run, target.timing.kit)
        refuse_foreign_pods(target, cluster, needs)
        install_missing_crds(cluster.api, needs.crds, {RUN_LABEL: run}, timeout)
        return Implementation()
    if deployment.pods and not isinstance(cluster, KindCluster):
        raise StartError("The target runs as pods, and `local` runs no containers. Use --cluster kind.")
    placeholders = Placeholders(cluster, target.path.parent)
    selections = [Selection(each.role, each.namespace, each.labels) for each in deployment.pods]
    pods = Pods(cluster, selections, cluster.worker.name, timeout) if isinstance(cluster, KindCluster) else None
    outdated = pods.of() if pods else []  # on a kept cluster; their image may since have been built anew
    first = [Step(manifests=deployment.manifests)] if deployment.manifests else []
    for number, step in enumerate([*first, *deployment.install], 1 - len(first)):
        _carry_out(step, f"Install step {number}", cluster, placeholders)
    install_missing_crds(cluster.api, needs.crds, {RUN_LABEL: run}, timeout)
    if pods and selections:
        pods.kill(outdated)
        return pods
    return Processes(cluster, _programs(target), placeholders, target.timing.first_contact)


def _carry_out(step: Step, what: str, cluster: Cluster, placeholders: Placeholders) -> None:
    timeout = cluster.settings.install_timeout
    try:
        paths = [placeholders.folder / placeholders.expand(text) for text in step.manifests]
        apply_manifests(cluster.api, paths, placeholders, timeout)
        cluster.load_images([placeholders.expand(image) for image in step.images])
        if step.helm:
            helm = step.helm.model_dump()
            helm["values"] = [placeholders.expand(path) for path in step.helm.values]
            steps.run_command(cluster, placeholders, steps.helm_command(**helm), f"{what} (Helm)")
        if step.command:
            steps.run_command(cluster, placeholders, step.command, f"{what} ({step.command[0]})")
    except BadInput as error:  # a file that an earlier step was to write
        raise StartError(f"{what}: {error}") from None
    for workload in step.wait if cluster.has_controllers else ():
        wait_until(functools.partial(workload_problem, cluster.api, workload), timeout, f"{workload} is not ready")


def _programs(target: Target) -> list[Program]:
    programs, taken = [], collections.Counter[str]()
    for process in target.deployment.process:
        name = process.name or process.role
        taken[name] += 1
        unique = name if taken[name] == 1 else f"{name}-{taken[name]}"
        programs.append(Program(unique, process.role, process.command, process.env, process.ready))
    return programs
