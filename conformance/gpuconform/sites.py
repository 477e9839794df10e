"""Chooses the cluster that the options name, and installs a target's implementation on it."""

import collections
import contextlib
import functools
import shlex
import sys
from collections.abc import Callable

from gpuconform.options import Options
from gpuconform.permissions import needed_permissions
from gpuconform.target.install import Step
from gpuconform.target.model import Target
from gpuconform_clusters import leases, steps, strangers
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Cluster, Implementation, Settings
from gpuconform_clusters.binaries import find_binary
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.existing import ExistingCluster, need_permissions
from gpuconform_clusters.kind import KindCluster
from gpuconform_clusters.kinds import NAMESPACE, RUN_LABEL, Obj
from gpuconform_clusters.leftovers import sweep
from gpuconform_clusters.local import LocalCluster
from gpuconform_clusters.manifests import apply_manifests, install_missing_crds
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.pods import Pods, Selection
from gpuconform_clusters.processes import PLUGIN, Processes, Program
from gpuconform_clusters.workloads import wait_until, workload_problem
from gpuconform_fixtures.nvml.host import host_driver
from gpuconform_fixtures.objects import SCENARIO_KEY
from gpuconform_fixtures.real.cluster import GpuCluster


def check_options(options: Options, workers: int) -> None:
    """Raises BadInput for options that do not go together."""
    if options.cluster == "existing" and not options.context:
        raise BadInput("--cluster existing needs --context NAME. The current context is never used.")
    for flag, is_given, cluster in (
        ("--context", options.context is not None, "existing"),
        ("--keep", options.keep, "kind"),
        ("--nvml real", options.nvml == "real", "kind"),
    ):
        if is_given and options.cluster != cluster:
            raise BadInput(f"{flag} is only for --cluster {cluster}")
    if options.cluster != "local" and workers > 1:
        raise BadInput(f"-n {workers}: --cluster {options.cluster} has one implementation, so it takes one worker")


def prepare(options: Options, target: Target) -> None:
    """Fetches what all workers need while the user can still see a progress bar. A failure is theirs to report."""
    if options.cluster == "local":
        with contextlib.suppress(StartError):
            for name in ("kube-apiserver", "etcd"):
                find_binary(name, target.file.cluster.kubernetes)


def make_cluster(options: Options, target: Target, workspace: Workspace) -> Cluster:
    section, timing = target.file.cluster, target.timing
    settings = Settings(section.kubernetes, section.feature_gates, section.runtime_config, timing.kit, timing.install)
    if options.cluster == "existing":
        return ExistingCluster(workspace, settings, options.context or "")
    if options.cluster == "local":
        return LocalCluster(workspace, settings)
    return GpuCluster(
        workspace,
        settings,
        keep=options.keep,
        purpose=f"{target.path} {target.deployment.model_dump_json()} {options.nvml}",
        host=host_driver() if options.nvml == "real" else None,
        needs_driver=any(each.role == PLUGIN for each in target.deployment.pods),
        labels=_node_labels(target),
    )


def _node_labels(target: Target) -> dict[str, str]:
    dialect, metadata = target.areas.share_dialect, target.file.patch.node.get("metadata", {})
    return {**(dialect.inventory.labels if dialect else {}), **metadata.get("labels", {})}


def move_in(target: Target, cluster: Cluster, crds: list[Obj], run: str, undo: contextlib.ExitStack) -> Obj:
    """Creates the run's namespace, and returns its lease. `undo` is closed when the worker is done."""
    api = cluster.api
    if isinstance(cluster, ExistingCluster):
        need_permissions(api, needed_permissions(target, api, crds))
        undo.callback(_leave_nothing, cluster, run, target.timing.kit)
    namespace = api.create(NAMESPACE.new(run, labels={RUN_LABEL: run}))
    if not isinstance(cluster, ExistingCluster):
        undo.callback(quietly, api.delete, namespace)
    return api.create(leases.new_lease(run))


def quietly(remove: Callable[..., None], *arguments: object) -> None:
    """For a clean-up, which must not lose the results if the API server has gone."""
    with contextlib.suppress(ApiError):
        remove(*arguments)


def waiting_strangers(target: Target, cluster: Cluster) -> list[Obj]:
    """Other people's unbound pods that a scheduler could put on the kit's nodes."""
    if not isinstance(cluster, ExistingCluster):
        return []
    return strangers.waiting(cluster.api, SCENARIO_KEY, {"kubernetes.io/os": "linux", **_node_labels(target)})


def mind_strangers(target: Target, cluster: Cluster) -> None:
    """Raises StartError if somebody's pod could be lost on a node that the kit is about to create."""
    if isinstance(cluster, ExistingCluster) and not cluster.is_guarded:
        strangers.refuse_unguarded(waiting_strangers(target, cluster))


def install(target: Target, cluster: Cluster, crds: list[Obj], run: str) -> Implementation:
    """Everything up to the start of the implementation's processes."""
    deployment, timeout = target.deployment, target.timing.install
    if isinstance(cluster, ExistingCluster):
        cluster.is_guarded = strangers.post_guard(cluster.api, run, target.timing.kit)
        mind_strangers(target, cluster)
        install_missing_crds(cluster.api, crds, {RUN_LABEL: run}, timeout)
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
    install_missing_crds(cluster.api, crds, {RUN_LABEL: run}, timeout)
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


def _leave_nothing(cluster: ExistingCluster, run: str, timeout: float) -> None:
    api = cluster.api
    try:
        sweep(api, [run], timeout, crds=leases.going(api).keys() <= {run})
    except (ApiError, StartError, KeyboardInterrupt) as error:
        again = shlex.join(["gpuconform", "clean", "--context", cluster.context])
        with contextlib.suppress(OSError):
            print(f"gpuconform: the clean-up is not complete. {error}\nRun: {again}", file=sys.stderr)


def _programs(target: Target) -> list[Program]:
    programs, taken = [], collections.Counter[str]()
    for process in target.deployment.process:
        name = process.name or process.role
        taken[name] += 1
        unique = name if taken[name] == 1 else f"{name}-{taken[name]}"
        programs.append(Program(unique, process.role, process.command, process.env, process.ready))
    return programs
