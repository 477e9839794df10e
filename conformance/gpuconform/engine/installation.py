"""Installs a target's implementation on a cluster."""

import collections
import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import orjson

from gpuconform.config.deployment import Helm, Process, Step
from gpuconform.config.target import Target
from gpuconform.engine.clusters import refuse_foreign_pods
from gpuconform.engine.needs import ClusterNeeds
from gpuconform_clusters import foreign_pods, images, steps
from gpuconform_clusters.base import Cluster, Implementation
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.existing import ExistingCluster
from gpuconform_clusters.kind import KindCluster
from gpuconform_clusters.kinds import POD, RUN_LABEL, WEBHOOK_KINDS
from gpuconform_clusters.manifests import apply_manifests, install_missing_crds
from gpuconform_clusters.network import PrivateNetwork
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.pods import Pods, Selection
from gpuconform_clusters.processes import Processes, Program, why_not_startable
from gpuconform_clusters.routes import Routes, hosts_of
from gpuconform_clusters.sources import read_manifests
from gpuconform_clusters.unready import explaining
from gpuconform_clusters.workloads import WORKLOADS, wait_until, workload_problem


def unstartable(target: Target) -> Iterator[str]:
    """Why a program cannot be started. An install step may yet build it."""
    for program in () if any(step.command for step in target.deployment.install) else _programs(target):
        with contextlib.suppress(BadInput):  # a variable that is not set is a problem of the file
            yield from filter(None, [why_not_startable(program, target.path.parent)])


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
    placeholders = _placeholders(target, cluster)
    selections = [Selection(each.role, each.namespace, each.labels) for each in deployment.pods]
    pods = Pods(cluster, selections, timeout) if isinstance(cluster, KindCluster) else None
    outdated = pods.of() if pods else []  # on a kept cluster; their image may since have been built anew
    if cluster.is_installed:
        cluster.load_images(_loaded_images(target, placeholders))  # they may have been built anew
    else:
        with explaining(cluster) if pods else contextlib.nullcontext():
            _carry_out_steps(target, cluster, placeholders)
        install_missing_crds(cluster.api, needs.crds, {RUN_LABEL: run}, timeout)
    if pods and isinstance(cluster, KindCluster) and cluster.is_reused:
        _replace_earlier_builds(target, cluster, pods, _loaded_images(target, placeholders))
    if pods and selections:
        pods.remove(outdated)
        return pods
    network = functools.partial(PrivateNetwork, cluster.workspace, {*_service_ports(target, placeholders).values()})
    return Processes(
        cluster,
        _programs(target),
        placeholders,
        target.timing.first_contact,
        network if target.file.private_network else None,
    )


def route_registered_webhooks(target: Target, cluster: Cluster) -> None:
    """Those that the processes have registered by now."""
    if routes := _routes(target, cluster, _placeholders(target, cluster)):
        routes.adapt_installed(WEBHOOK_KINDS)
        cluster.notes += routes.notes


def account_for_images(target: Target, cluster: Cluster, implementation: Implementation) -> None:
    """Once the pods run. Raises StartError if they are not of the images that were loaded."""
    if isinstance(implementation, Pods) and isinstance(cluster, KindCluster):
        loaded = _loaded_images(target, _placeholders(target, cluster))
        roles = {role: implementation.of(role) for role in sorted(target.deployment.roles)}
        cluster.notes += images.account_for(loaded, cluster.worker.images(), roles, list(cluster.api.items(POD)))


def _replace_earlier_builds(target: Target, cluster: KindCluster, pods: Pods, loaded: Sequence[str]) -> None:
    """Also those of no role, such as a webhook's."""
    if old := list(images.of_an_earlier_build(loaded, cluster.worker.images(), cluster.api.items(POD))):
        pods.remove(old)
        with explaining(cluster):
            _await(cluster, [each for step in target.deployment.install for each in step.wait])


def _await(cluster: Cluster, workloads: Sequence[str]) -> None:
    for each in workloads:
        problem = functools.partial(workload_problem, cluster.api, each)
        wait_until(problem, cluster.settings.install_timeout, f"{each} is not ready")


def _loaded_images(target: Target, placeholders: Placeholders) -> list[str]:
    return [placeholders.expand(image) for step in target.deployment.install for image in step.images]


def _placeholders(target: Target, cluster: Cluster) -> Placeholders:
    return Placeholders(cluster, target.path.parent, hosts_of(target.services), target.deployment.image_variables)


def _routes(target: Target, cluster: Cluster, placeholders: Placeholders) -> Routes | None:
    if cluster.name != "local":
        return None
    return Routes(cluster.api, _service_ports(target, placeholders), lambda: placeholders.expand("{tls.ca-bundle}"))


def _service_ports(target: Target, placeholders: Placeholders) -> dict[str, int]:
    return {service: int(placeholders.expand(port)) for service, port in target.services.items()}


def _carry_out_steps(target: Target, cluster: Cluster, placeholders: Placeholders) -> None:
    deployment, routes = target.deployment, _routes(target, cluster, placeholders)
    first = [Step(manifests=deployment.manifests)] if deployment.manifests else []
    for number, step in enumerate([*first, *deployment.install], 1 - len(first)):
        _carry_out(step, f"Install step {number}", cluster, placeholders, routes)
    if routes and (first or deployment.install):
        routes.point_services_at_loopback()
        cluster.notes += routes.notes
        if idle := list(_without_a_process(cluster, deployment.process)):
            cluster.notes.append(
                f"`local` runs no containers, and no [[process]] stands for these: {', '.join(idle)}. "
                "Give each that your scheduler needs a process with its `name`, or use --cluster kind."
            )


def _carry_out(step: Step, what: str, cluster: Cluster, placeholders: Placeholders, routes: Routes | None) -> None:
    fill = functools.partial(placeholders.expand, in_file=True)
    try:
        read = [read_manifests(placeholders.folder / placeholders.expand(text), fill) for text in step.manifests]
        cluster.notes += [note for each in read for note in each.notes]
        found = ((file, routes.adapted(obj) if routes else obj) for each in read for file, obj in each.objects)
        apply_manifests(cluster, [(file, obj) for file, obj in found if obj])
        cluster.load_images([placeholders.expand(image) for image in step.images])
        if step.helm:
            _install_chart(step.helm, f"{what} (Helm)", cluster, placeholders)
        if step.command:
            steps.run_command(cluster, placeholders, step.command, f"{what} ({step.command[0]})")
    except BadInput as error:  # a file that an earlier step was to write
        raise StartError(f"{what}: {error}") from None
    if routes and (step.helm or step.command):
        routes.adapt_installed()
    if cluster.has_controllers:
        _await(cluster, step.wait)


def _install_chart(helm: Helm, what: str, cluster: Cluster, placeholders: Placeholders) -> None:
    """`set` goes through a file, so that no value is on a command line or meets Helm's syntax."""
    files = [placeholders.expand(f"{{template:{placeholders.expand(path)}}}") for path in helm.values]
    files.append(str(placeholders.private_file("set.json", orjson.dumps(helm.settings(placeholders.expand)))))
    chart = steps.Chart(placeholders.expand(helm.chart), placeholders.expand(helm.version or ""), files)
    steps.install_chart(cluster, chart, helm.release, helm.namespace, folder=placeholders.folder, what=what)


def _without_a_process(cluster: Cluster, processes: Sequence[Process]) -> Iterator[str]:
    """A process stands for a workload if its name or program is that of the workload, a container or an image."""
    ours = {name for each in processes for name in (each.name, _stem(each.command[0]))}
    for obj in (obj for name, kind in WORKLOADS.items() if name != "job" for obj in cluster.api.items(kind)):
        containers, metadata = obj["spec"]["template"]["spec"]["containers"], obj["metadata"]
        paths = (path for each in containers for path in (each["name"], each["image"], *each.get("command", ())[:1]))
        if not ours & {metadata["name"], *map(_stem, paths)}:
            yield f"{obj['kind']} {metadata['namespace']}/{metadata['name']}"


def _stem(path: str) -> str:
    return PurePosixPath(path).name.partition("@")[0].partition(":")[0]


def _programs(target: Target) -> list[Program]:
    programs, taken = [], collections.Counter[str]()
    for process in target.deployment.process:
        name = process.name or process.role
        taken[name] += 1
        unique = name if taken[name] == 1 else f"{name}-{taken[name]}"
        programs.append(Program(unique, process.role, process.command, process.env, process.ready))
    return programs
