"""Checks a machine and a target for what a run needs. It starts no cluster, and none of the target's programs."""

import contextlib
import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine.installation import unstartable
from gpuconform.engine.targets import load_target
from gpuconform.report.folder import check_folder
from gpuconform_clusters import binaries, kind, mounts
from gpuconform_clusters.cache import cache_folder, check_cache
from gpuconform_clusters.children import WORKER_BYTES, Workspace, need_linux
from gpuconform_clusters.container_engine import find_engine
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.existing import connect
from gpuconform_clusters.network import PrivateNetwork
from gpuconform_clusters.node_roles import NODE_ROLES, PLUGIN, title_of
from gpuconform_clusters.steps import need_helm
from gpuconform_fixtures import nvml


class Finding(NamedTuple):
    subject: str
    text: str
    """If something is wrong, it also says how to mend that."""
    is_wrong: bool = False
    is_needed: bool = True
    """For this target, on this kind of cluster."""

    @property
    def blocks(self) -> bool:
        return self.is_wrong and self.is_needed


def examine(options: Options) -> Iterator[Finding]:
    target = None
    try:
        target = load_target(options.target, options.cluster, own_ids=True, checks=lambda *_: ())
    except BadInput as error:
        yield from (Finding("target", line, is_wrong=True) for line in str(error).splitlines())
    else:
        yield from _of_target(target, options)
    yield _checked("report", lambda: _report_folder(options))
    yield (system := _checked("system", _system))
    if not system.is_wrong:
        yield from _of_machine(target, options)


def _of_target(target: Target, options: Options) -> Iterator[Finding]:
    yield Finding("target", f"{target.path} describes {target.file.name}")
    if options.cluster == "existing":
        return
    problems = list(dict.fromkeys(target.deployment.problems(target.path.parent)))[:20]
    for problem in problems:
        is_variable = "environment variable" in problem
        yield Finding(
            "variables" if is_variable else "files",
            target.file.explained(problem, options.cluster)
            + ". Export it, or put its value in place of ${...}" * is_variable,
            True,
        )
    if not problems:
        yield Finding("files", "its variables are set, and its manifests and templates can be read")
    missing = list(unstartable(target))
    yield from (Finding("commands", each, is_wrong=True) for each in missing)
    if target.deployment.process and not (missing or problems):
        is_built = any(step.command for step in target.deployment.install)
        yield Finding(
            "commands", "not checked, since an install step may build them" if is_built else "each program is there"
        )
    if options.cluster == "local" and (target.deployment.pods or not target.deployment.process):
        told = "`local` runs no containers, and the target has no [[process]]. Add one, or use --cluster kind"
        yield Finding("commands", told, is_wrong=not any(step.command for step in target.deployment.install))


def _of_machine(target: Target | None, options: Options) -> Iterator[Finding]:
    processes, steps = (target.deployment.process, target.deployment.install) if target else ((), ())
    is_ours = options.cluster != "existing"
    has_plugin = is_ours and bool(target and NODE_ROLES.keys() & target.roles)
    plugins = [each for each in processes if each.role in NODE_ROLES and is_ours]
    mounting = [
        each.role for each in plugins if NODE_ROLES[each.role].needs_mounts((*each.command, *each.env.values()))
    ]
    yield _checked("temporary folder", _temporary_folder)
    yield (cache := _checked("cache", _cache, is_needed=is_ours))
    if not cache.is_wrong:
        version = target.file.cluster.kubernetes if target else None
        yield _checked("control plane", lambda: _control_plane(version), is_needed=options.cluster == "local")
        yield _checked("C compiler", _compiler, is_needed=has_plugin)
    yield _checked("user namespaces", lambda: _namespaces(next(iter(mounting), PLUGIN)), is_needed=bool(mounting))
    if is_ours and processes and target and target.file.private_network:
        yield _checked("private network", _private_network)
    yield _checked("container engine", lambda: f"{find_engine()} answers", is_needed=options.cluster == "kind")
    yield _checked("kind", kind.need_kind, is_needed=options.cluster == "kind")
    yield _checked("helm", need_helm, is_needed=is_ours and any(step.helm for step in steps))
    if options.context:
        yield _checked("context", lambda: _context(options.context or ""))


def _checked(subject: str, check: Callable[[], str], *, is_needed: bool = True) -> Finding:
    try:
        return Finding(subject, check(), is_needed=is_needed)
    except (BadInput, StartError, nvml.NvmlBuildError) as error:
        return Finding(subject, str(error), True, is_needed)


def _system() -> str:
    need_linux()
    return f"Linux on {platform.machine()}, with Python {platform.python_version()}"


def _report_folder(options: Options) -> str:
    check_folder(options.out)
    nearest = next(each for each in (options.out, *options.out.parents) if each.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise BadInput(f"{nearest} cannot be written: {error.strerror}. Name another folder with --out") from None
    return f"{options.out} can be written"


def _temporary_folder() -> str:
    with contextlib.closing(Workspace(None)) as workspace:
        workspace.free_port()
        if problem := workspace.lack_of_room(WORKER_BYTES):
            raise StartError(problem)
        return f"{workspace.folder.parent} has {shutil.disk_usage(workspace.folder).free >> 20} MiB free"


def _cache() -> str:
    check_cache()
    return str(cache_folder())


def _control_plane(version: str | None) -> str:
    wanted = version or binaries.DEFAULT_VERSION
    if not (binaries.is_cached(wanted) or (binaries.at_hand("kube-apiserver", version) and binaries.at_hand("etcd"))):
        if why := binaries.why_not_installable(wanted):
            raise StartError(f"{why}\n{binaries.ADVICE}")
        return f"the first run installs Kubernetes {wanted} and etcd from conda-forge"
    server, etcd = (binaries.find_binary(name, version) for name in ("kube-apiserver", "etcd"))
    told = f"{server} {binaries.version_of(server)}, and {etcd} {binaries.version_of(etcd)}"
    old = ". With this etcd, clients get no streaming lists. To test those, put 3.5.13 or later on PATH"
    return told + old * (not binaries.streams_lists(etcd))


def _compiler() -> str:
    return f"the fake NVML is built, in {nvml.library().parent}"


def _namespaces(role: str) -> str:
    if why := mounts.why_forbidden(role):
        raise StartError(why)
    return f"a {title_of(role)} can have a kubelet folder of its own"


def _private_network() -> str:
    with contextlib.closing(Workspace(None)) as workspace:
        PrivateNetwork(workspace).close()
    return "the processes can have a network of their own"


def _context(name: str) -> str:
    with contextlib.closing(Workspace(None)) as workspace:
        return f"{connect(name, workspace.folder).server} answers. A run checks its permissions"
