"""Finds etcd and the Kubernetes servers: in KUBEBUILDER_ASSETS, on PATH, or from conda-forge into the user's cache."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuconform_clusters.cache import cache_folder, locked
from gpuconform_clusters.errors import StartError

DEFAULT_VERSION = "1.34.3"
ADVICE = (
    "Put etcd and kube-apiserver (and any other program of Kubernetes that the target uses) on PATH, or in a folder "
    "named by KUBEBUILDER_ASSETS. `setup-envtest use -p path` prints such a folder. Or run with --cluster kind."
)


def find_binary(name: str, version: str | None = None) -> Path:
    """A control-plane program. `version` is a Kubernetes version such as 1.34; with none, any that is at hand does."""
    return at_hand(name, None if name == "etcd" else version) or _installed(version or DEFAULT_VERSION) / "bin" / name


def find_companion(name: str, server: str) -> Path:
    """A scheduler or a controller manager may have the minor version of its API server, or the one before."""
    version = ".".join(map(str, _numbers(server)))
    major, minor, _ = _numbers(server)
    allowed = [f"{major}.{each}" for each in (minor, minor - 1)]
    if found := at_hand(name, allowed[0]):
        return found
    for cached in (version, allowed[0]):
        if is_cached(cached):
            return _installed(cached) / "bin" / name
    if found := at_hand(name, allowed[1]):
        return found
    return _installed(DEFAULT_VERSION if DEFAULT_VERSION.rpartition(".")[0] in allowed else allowed[0]) / "bin" / name


def find_kubectl() -> Path:
    return at_hand("kubectl") or _installed(DEFAULT_VERSION, "kubectl", ["kubernetes-client"]) / "bin/kubectl"


def at_hand(name: str, version: str | None = None) -> Path | None:
    for search in (os.environ.get("KUBEBUILDER_ASSETS", ""), os.environ.get("PATH", "")):
        found = shutil.which(name, path=search) if search else None
        if found and (version is None or f"{version_of(found)}.".startswith(f"{version}.")):
            return Path(found).absolute()
    return None


def is_cached(version: str) -> bool:
    return (cache_folder() / f"kubernetes-{version}/.complete").exists()


def version_of(program: str | Path) -> str:
    try:
        printed = subprocess.run([program, "--version"], capture_output=True, text=True, check=False, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StartError(f"{program} does not tell its version: {error}") from None
    return ".".join(map(str, _numbers(printed.stdout)))


def streams_lists(etcd: Path) -> bool:
    """Whether an API server can answer a watch with `sendInitialEvents` from this etcd."""
    version = _numbers(version_of(etcd))
    return version >= (3, 5, 13) or (3, 4, 31) <= version < (3, 5, 0)


def why_not_installable(version: str) -> str:
    """Asks conda-forge, and installs nothing."""
    try:
        _solve(_specs(version, ["kubernetes-server"]))
    except Exception as error:
        return f"conda-forge gives no Kubernetes {version} for {platform.machine()}: {str(error).strip()}"
    return ""


def _numbers(text: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else (0, 0, 0)


def _installed(version: str, name: str = "kubernetes", packages: Sequence[str] = ("kubernetes-server",)) -> Path:
    prefix = cache_folder() / f"{name}-{version}"
    done = prefix / ".complete"
    if done.exists() and not _damage(prefix):
        return prefix
    with locked(prefix):
        try:
            if done.exists() and (damage := _damage(prefix)):
                print(f"{damage}, so it is installed again.", file=sys.stderr)
                for folder in (prefix, cache_folder() / "packages"):  # their files are hard links of each other
                    shutil.rmtree(folder, ignore_errors=True)
            if not done.exists():
                specs = _specs(version, packages)
                print(f"Installing {' and '.join(specs)} from conda-forge, once, in {prefix}", file=sys.stderr)
                _install(specs, prefix)
                done.touch()
        except Exception as error:  # rattler's errors share no base class
            raise StartError(
                f"Kubernetes {version} could not be installed from conda-forge for {platform.machine()} "
                f"into {prefix}: {error}\n{ADVICE}"
            ) from None
    return prefix


def _damage(prefix: Path) -> str:
    """Compares each program with the size that its package recorded."""
    try:
        records = [json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")]
        sizes = {
            prefix / each["_path"]: each["size_in_bytes"]
            for record in records
            for each in record["paths_data"]["paths"]
            if each["_path"].startswith("bin/") and each["path_type"] == "hardlink"
        }
    except (OSError, ValueError, KeyError):
        sizes = {}
    for program, size in sizes.items():
        if not (os.access(program, os.X_OK) and program.stat().st_size == size):
            return f"The cached {program} is missing or cut short"
    return "" if sizes else f"The list of the files in {prefix} is damaged"


def _specs(version: str, packages: Sequence[str]) -> list[str]:
    return [*(f"{each} {version}.*" for each in packages), *["etcd"] * ("kubernetes-server" in packages)]


def _solve(specs: Sequence[str]) -> list[Any]:
    import asyncio

    import rattler

    gateway, machine = rattler.Gateway(cache_dir=cache_folder() / "repodata"), rattler.VirtualPackage.detect()
    return asyncio.run(rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine))


def _install(specs: Sequence[str], prefix: Path) -> None:
    import asyncio

    import rattler

    asyncio.run(rattler.install(_solve(specs), prefix, cache_dir=cache_folder() / "packages", show_progress=True))
