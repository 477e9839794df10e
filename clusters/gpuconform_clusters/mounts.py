"""Gives an unmodified device plugin a kubelet folder of its own.

Plugins have `/var/lib/kubelet/device-plugins` compiled in, so each runs in a private mount namespace where that path is
its node's folder. Every step execs the next: the plugin keeps the process id that was started, and nothing is mounted
on the host.
"""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

# The mount point may not exist, and is not ours to create. So a tmpfs replaces /var/lib, and links back to all that
# was there but `kubelet`: a CI user's home, with the plugin in it, is often under /var/lib. The tmpfs is filled aside,
# while the old /var/lib can still be reached.
_SCRIPT = """
set -e
folder=$1
shift
(
  PATH=$PATH:/usr/bin:/bin
  new=$folder/.mounts
  mkdir -p "$new"
  mount -n -t tmpfs -o mode=755 tmpfs "$new"
  mkdir -p "$new/.host" "$new/kubelet/device-plugins"
  mount -n --rbind /var/lib "$new/.host"
  mount -n --bind "$folder" "$new/kubelet/device-plugins"
  cd "$new"
  set --
  for entry in .host/*; do
    [ "$entry" = .host/kubelet ] || set -- "$@" "$entry"
  done
  ln -s "$@" .
  mount -n --rbind "$new" /var/lib
)
exec "$@"
"""


def private_kubelet_folder(folder: Path) -> list[str]:
    """The words to put before a command, so that it finds `folder` at the kubelet's device-plugin path."""
    return _prefix(folder, _flags())


def why_forbidden() -> str | None:
    """Why this machine cannot give a plugin its own kubelet folder, or None if it can."""
    problem = _try(_flags())
    return problem and (
        f"the device plugin needs a mount namespace, which this machine does not allow ({problem}). "
        "Use --cluster kind, or pass {kubelet-dir} to a plugin that can take its folder as an argument. "
        "On Ubuntu, `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` allows the namespace"
    )


def _flags() -> tuple[str, ...]:
    """Root needs no user namespace, unless it is root in a container that may not mount."""
    return () if os.geteuid() == 0 and _try(()) is None else ("--user", "--map-root-user")


def _prefix(folder: Path, flags: tuple[str, ...]) -> list[str]:
    unshare = ["unshare", *flags, "--mount", "--propagation=private"]
    return [*unshare, "/bin/sh", "-c", _SCRIPT, "sh", str(folder.resolve())]


@functools.cache
def _try(flags: tuple[str, ...]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            command = [*_prefix(Path(folder), flags), "true"]
            done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        except OSError as error:
            return f"cannot run unshare: {error.strerror}"
        except subprocess.TimeoutExpired:
            return "unshare does not end"
    return (done.stderr.strip() or f"unshare exited with {done.returncode}") if done.returncode else None
