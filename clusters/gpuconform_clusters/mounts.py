"""Gives an unmodified program of a node the kubelet's and the runtime's folders to itself.

Such programs have paths like `/var/lib/kubelet/device-plugins` compiled in, so each runs in a private mount namespace
where those paths are its node's folders. Every step execs the next: the program keeps the process id that was started,
and nothing is mounted on the host.
"""

import functools
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gpuconform_clusters.node_roles import NODE_ROLES, PLUGIN

_OF_THE_SYSTEM = ("/var/lib", "/var/run", "/etc")

# A mount point may not exist, and is not ours to create. So a tmpfs replaces the system's folder above it, and links
# back to all else that was there: a CI user's home, with the program in it, is often under /var/lib. The tmpfs is
# filled aside, while the old folder can still be reached. A link is copied, since it may be relative.
_SCRIPT = """
set -e
while [ "$1" != -- ]; do
  (
    PATH=$PATH:/usr/bin:/bin
    above=$1 below=$2 new=$3/.mounts
    mkdir -p "$new"
    mount -n -t tmpfs -o mode=755 tmpfs "$new"
    mkdir -p "$new/.host" "$new/$below"
    mount -n --rbind "$above" "$new/.host"
    mount -n --bind "$3" "$new/$below"
    cd "$new"
    find .host -mindepth 1 -maxdepth 1 ! -name "${below%%/*}" -type l -exec cp -P -t . {} +
    find .host -mindepth 1 -maxdepth 1 ! -name "${below%%/*}" ! -name .host ! -type l -exec ln -s -t . {} +
    mount -n --rbind "$new" "$above"
  )
  shift 3
done
shift
exec "$@"
"""


def private_folders(folders: Mapping[str, Path]) -> list[str]:
    """The words to put before a command, so that at each of these paths it finds the folder that is given for it."""
    return _prefix(folders, _flags())


def why_forbidden(role: str = PLUGIN) -> str | None:
    """Why this machine cannot give the role's program its own folders, or None if it can."""
    problem, node_role = _try(_flags()), NODE_ROLES[role]
    return problem and (
        f"the {node_role.title} needs a mount namespace, which this machine does not allow ({problem}). "
        f"Use --cluster kind, or pass {node_role.advice} to a program that can be told its folders. "
        "On Ubuntu, `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` allows the namespace"
    )


def _flags() -> tuple[str, ...]:
    """Root needs no user namespace, unless it is root in a container that may not mount."""
    return () if os.geteuid() == 0 and _try(()) is None else ("--user", "--map-root-user")


def _prefix(folders: Mapping[str, Path], flags: tuple[str, ...]) -> list[str]:
    words = ["unshare", *flags, "--mount", "--propagation=private", "/bin/sh", "-c", _SCRIPT, "sh"]
    for path, folder in folders.items():
        above = next(each for each in _OF_THE_SYSTEM if path.startswith(f"{each}/"))
        words += [above, path.removeprefix(f"{above}/"), str(folder.resolve())]
    return [*words, "--"]


@functools.cache
def _try(flags: tuple[str, ...]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            command = [*_prefix({"/var/lib/kubelet": Path(folder)}, flags), "true"]
            done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        except OSError as error:
            return f"cannot run unshare: {error.strerror}"
        except subprocess.TimeoutExpired:
            return "unshare does not end"
    return (done.stderr.strip() or f"unshare exited with {done.returncode}") if done.returncode else None
