"""Finds etcd and the Kubernetes servers: in KUBEBUILDER_ASSETS, on PATH, or from conda-forge into the user's cache."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from gpuconform_clusters.errors import StartError

DEFAULT_VERSION = "1.34.3"
_ADVICE = (
    "Put etcd and kube-apiserver (and kube-scheduler, if the target uses it) on PATH, or in a folder named by "
    "KUBEBUILDER_ASSETS. `setup-envtest use -p path` prints such a folder. Or run with --cluster kind."
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuconform"


def find_binary(name: str, version: str | None = None) -> Path:
    """A control-plane program. `version` is a Kubernetes version such as 1.34; with none, any that is at hand does."""
    for search in (os.environ.get("KUBEBUILDER_ASSETS", ""), os.environ.get("PATH", "")):
        found = shutil.which(name, path=search) if search else None
        if found and (version is None or name == "etcd" or _has_version(found, version)):
            return Path(found).absolute()
    return _installed(version or DEFAULT_VERSION) / "bin" / name


def _has_version(program: str, version: str) -> bool:
    printed = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    have = printed.strip().rpartition(" v")[2].replace("-", ".").replace("+", ".")
    return f"{have}.".startswith(f"{version}.")


def _installed(version: str) -> Path:
    prefix = cache_folder() / f"kubernetes-{version}"
    done = prefix / ".complete"
    if done.exists():
        return prefix
    try:
        with locked(prefix.with_name(f"{prefix.name}.lock")):
            if not done.exists():
                print(f"Installing Kubernetes {version} and etcd from conda-forge, once, in {prefix}", file=sys.stderr)
                _install(version, prefix)
                done.touch()
    except Exception as error:  # rattler's errors share no base class
        raise StartError(f"Kubernetes {version} could not be installed from conda-forge: {error}\n{_ADVICE}") from None
    return prefix


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other workers and other runs out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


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
