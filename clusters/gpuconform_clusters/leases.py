"""Tells a run that is still going from one that was killed, on a cluster that several may share.

A run's heartbeat renews a lease, and names the process that holds it. On that process's machine the answer is exact,
also for a run that is suspended. From elsewhere, a run counts as going until its lease has run out.
"""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import psutil

from gpuconform_clusters.api import Api
from gpuconform_clusters.kinds import CONFIG_MAP, NAMESPACE, RUN_LABEL, Obj

SECONDS = 120
_NAME = "heartbeat"


def new_lease(run: str) -> Obj:
    """It belongs in the namespace named `run`. Any write to it renews it."""
    holder = {"machine": _machine(), "pid": str(os.getpid()), "started": _started(os.getpid())}
    return CONFIG_MAP.new(_NAME, run, labels={RUN_LABEL: run}, data=holder)


def going(api: Api, runs: Mapping[str, str]) -> dict[str, str]:
    """Takes each run with the time of its newest object, and returns those that may be going, with the reason."""
    # The API server stamped those times, so the present comes from its clock too.
    unsaved = api.create(NAMESPACE.new(f"gpuconform-clock-{os.getpid()}"), dryRun="All") if runs else {}
    found = {}
    for run, created in runs.items():
        lease = api.get(CONFIG_MAP, _NAME, run) or {"metadata": {}}
        holder = lease.get("data", {})
        if holder.get("machine") == _machine():
            if holder.get("started") == _started(int(holder["pid"])):
                found[run] = f"it is still going, as process {holder['pid']} of this machine"
            continue
        renewed = max([created, *(each.get("time", "") for each in lease["metadata"].get("managedFields", ()))])
        age = datetime.fromisoformat(unsaved["metadata"]["creationTimestamp"]) - datetime.fromisoformat(renewed)
        if (left := SECONDS - age.total_seconds()) > 0:
            found[run] = f"it may still be going. If it is not, its lease runs out in {left:.0f} s"
    return found


def _machine() -> str:
    """The same wherever a process id means the same process."""
    boot, pids = Path("/proc/sys/kernel/random/boot_id").read_text(), Path("/proc/self/ns/pid").readlink()
    return hashlib.sha256(f"{boot} {pids} {os.getuid()}".encode()).hexdigest()[:16]


def _started(pid: int) -> str:
    """In ticks since the boot, which no change of the clock moves. Empty for a process that has ended."""
    with contextlib.suppress(OSError, psutil.Error):
        if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    return ""
