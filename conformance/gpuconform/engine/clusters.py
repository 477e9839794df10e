"""Chooses the cluster that the options name, and takes care of what is not the kit's there."""

import contextlib
import hashlib
import os
import shlex
import sys
from collections.abc import Callable

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.permissions import needed_permissions
from gpuconform_clusters import foreign_pods, leases, placeholders
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Cluster, Settings
from gpuconform_clusters.binaries import find_binary
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.existing import ExistingCluster, need_permissions
from gpuconform_clusters.kept import AttachedCluster, Attachment
from gpuconform_clusters.kinds import NAMESPACE, RUN_LABEL, Obj
from gpuconform_clusters.leftovers import sweep
from gpuconform_clusters.local import LocalCluster
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_clusters.sources import manifest_files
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
        ("--external", bool(options.external), "local"),
    ):
        if is_given and options.cluster != cluster:
            raise BadInput(f"{flag} is only for --cluster {cluster}")
    if options.cluster == "existing" and (options.attach or options.nvml == "real"):
        raise BadInput(f"{'--attach' if options.attach else '--nvml real'} is only for --cluster local or kind")
    if options.attach and options.keep:
        raise BadInput("--keep has no use with --attach, since the cluster stays for as long as `gpuconform up` runs")
    if options.cluster != "local" and workers > 1:
        raise BadInput(f"-n {workers}: --cluster {options.cluster} has one implementation, so it takes one worker")
    if options.has_one_worker and workers > 1:
        raise BadInput(f"-n {workers}: {'--attach' if options.attach else '--pause'} takes one worker")
    if options.external and not options.attach:
        raise BadInput("--external needs --attach, and a cluster from `gpuconform up` for your program to run against")


def fetch_binaries(options: Options, target: Target) -> None:
    """Fetches what all workers need while the user can still see a progress bar. A failure is theirs to report."""
    if options.cluster == "local" and not options.attach:
        with contextlib.suppress(StartError):
            for name in ("kube-apiserver", "etcd"):
                find_binary(name, target.file.cluster.kubernetes)


def make_cluster(options: Options, target: Target, needs: ClusterNeeds, workspace: Workspace) -> Cluster:
    section, timing = target.file.cluster, target.timing
    gates = {**needs.feature_gates, **section.feature_gates}
    versions = {**needs.runtime_config, **section.runtime_config}
    settings = Settings(section.kubernetes, gates, versions, timing.kit, timing.install, options.is_benchmark)
    if options.cluster == "existing":
        return ExistingCluster(workspace, settings, options.context or "")
    up = shlex.join(["gpuconform", "up", options.target_word, *options.flags("cluster", "nvml")])
    attachment = Attachment(target.path, purpose_of(options, target, needs), up) if options.attach else None
    if options.cluster == "local":
        return AttachedCluster(workspace, settings, attachment) if attachment else LocalCluster(workspace, settings)
    return GpuCluster(
        workspace,
        settings,
        keep=options.keep,
        purpose=f"{target.path} {target.deployment.model_dump_json()} {options.nvml}",
        attachment=attachment,
        host=host_driver() if options.nvml == "real" else None,
        needs_driver=any(each.role in NODE_ROLES for each in target.deployment.pods),
        labels=_node_labels(target, needs),
    )


def purpose_of(options: Options, target: Target, needs: ClusterNeeds) -> str:
    """Changes with whatever goes into the installation of a cluster."""
    deployment, folder = target.deployment, target.path.parent
    texts = [*deployment.manifests, *(text for step in deployment.install for text in step.manifests)]
    stamps = []
    for text in texts:
        with contextlib.suppress(BadInput, OSError):
            files = manifest_files(folder / placeholders.check(text, folder))
            stamps += [hashlib.sha256(each.read_bytes()).hexdigest() for each in files]
    parts = (deployment.manifests, deployment.install, stamps, target.services, target.file.cluster, needs.crds)
    on_kind = (options.nvml, [os.environ.get(name) for name in sorted(deployment.image_variables)])
    return hashlib.sha256(
        repr((parts, needs.feature_gates, needs.runtime_config, options.cluster == "kind" and on_kind)).encode()
    ).hexdigest()


def _node_labels(target: Target, needs: ClusterNeeds) -> dict[str, str]:
    return {**needs.node_labels, **target.file.patch.node.get("metadata", {}).get("labels", {})}


def create_run_namespace(
    target: Target, cluster: Cluster, needs: ClusterNeeds, run: str, undo: contextlib.ExitStack
) -> Obj:
    """Creates the run's namespace, and returns its lease. `undo` is closed when the worker is done."""
    api = cluster.api
    if isinstance(cluster, ExistingCluster):
        need_permissions(api, needed_permissions(api, needs, target.file.records))
        undo.callback(_leave_nothing, cluster, run, target.timing.kit)
    namespace = api.create(NAMESPACE.new(run, labels={RUN_LABEL: run}))
    lease = api.create(leases.new_lease(run))
    if not isinstance(cluster, ExistingCluster):
        undo.callback(quietly, _remove_run_namespace, cluster, namespace, lease)
    return lease


def _remove_run_namespace(cluster: Cluster, namespace: Obj, lease: Obj) -> None:
    api, name = cluster.api, namespace["metadata"]["name"]
    api.delete(namespace)
    if not cluster.has_controllers and (left := api.get(NAMESPACE, name)):
        api.delete(lease)
        api.request("PUT", NAMESPACE.path(name, subresource="finalize"), {**left, "spec": {}})


def quietly(remove: Callable[..., None], *arguments: object) -> None:
    """For a clean-up, which must not lose the results if the API server has gone."""
    with contextlib.suppress(ApiError):
        remove(*arguments)


def waiting_foreign_pods(target: Target, cluster: Cluster, needs: ClusterNeeds) -> list[Obj]:
    """Other people's unbound pods that a scheduler could put on the kit's nodes."""
    if not isinstance(cluster, ExistingCluster):
        return []
    return foreign_pods.waiting(cluster.api, SCENARIO_KEY, {"kubernetes.io/os": "linux", **_node_labels(target, needs)})


def refuse_foreign_pods(target: Target, cluster: Cluster, needs: ClusterNeeds) -> None:
    """Raises StartError if somebody's pod could be lost on a node that the kit is about to create."""
    if isinstance(cluster, ExistingCluster) and not cluster.is_guarded:
        foreign_pods.refuse_unguarded(waiting_foreign_pods(target, cluster, needs))


def _leave_nothing(cluster: ExistingCluster, run: str, timeout: float) -> None:
    api = cluster.api
    try:
        sweep(api, [run], timeout, crds=leases.going(api).keys() <= {run})
    except (ApiError, StartError, KeyboardInterrupt) as error:
        again = shlex.join(["gpuconform", "clean", "--context", cluster.context])
        with contextlib.suppress(OSError):
            print(f"gpuconform: the clean-up is not complete. {error}\nRun: {again}", file=sys.stderr)
