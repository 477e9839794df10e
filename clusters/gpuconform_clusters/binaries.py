"""Finds etcd and the Kubernetes servers: in KUBEBUILDER_ASSETS, on PATH, or from conda-forge into the user's cache."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from gpuconform_clusters.cache import cache_folder, locked
from gpuconform_clusters.errors import StartError

DEFAULT_VERSION = "1.34.3"
_ADVICE = (
    "Put etcd and kube-apiserver (and kube-scheduler, if the target uses it) on PATH, or in a folder named by "
    "KUBEBUILDER_ASSETS. `setup-envtest use -p path` prints such a folder. Or run with --cluster kind."
)


def find_binary(name: str, version: str | None = None) -> Path:
    """A control-plane program. `version` is a Kubernetes version such as 1.34; with none, any that is at hand does."""
    for search in (os.environ.get("KUBEBUILDER_ASSETS", ""), os.environ.get("PATH", "")):
        found = shutil.which(name, path=search) if search else None
        if found and (version is None or name == "etcd" or _has_version(found, version)):
            return Path(found).absolute()
    return _installed(version or DEFAULT_VERSION) / "bin" / name


def _has_version(program: str, version: str) -> bool:
    try:
        printed = subprocess.run([program, "--version"], capture_output=True, text=True, check=False, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StartError(f"{program} does not tell its version: {error}") from None
    have = printed.stdout.strip().rpartition(" v")[2].replace("-", ".").replace("+", ".")
    return f"{have}.".startswith(f"{version}.")


def _installed(version: str) -> Path:
    prefix = cache_folder() / f"kubernetes-{version}"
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
                print(f"Installing Kubernetes {version} and etcd from conda-forge, once, in {prefix}", file=sys.stderr)
                _install(version, prefix)
                done.touch()
        except Exception as error:  # rattler's errors share no base class
            raise StartError(
                f"Kubernetes {version} could not be installed from conda-forge into {prefix}: {error}\n{_ADVICE}"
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


def _install(version: str, prefix: Path) -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"kubernetes-server {version}.*", "etcd"],
            gateway=rattler.Gateway(cache_dir=cache_folder() / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=True)

    asyncio.run(solve_and_install())
