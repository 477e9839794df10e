"""Tells a run that is still going from one that was killed, on a cluster that several may share.

A run's heartbeat renews a lease, and names the process that holds it. On that process's machine the answer is exact,
also for a run that is suspended. From elsewhere, a run counts as going until its lease has run out.
"""

import contextlib
import hashlib
import os
from datetime import datetime
from pathlib import Path

import psutil

from gpuconform_clusters.api import Api
from gpuconform_clusters.kinds import CONFIG_MAP, NAMESPACE, RUN_LABEL, RUN_NAME, Obj

SECONDS = 120
_NAME = "heartbeat"


def new_lease(run: str) -> Obj:
    """It belongs in the namespace named `run`. Any write to it renews it."""
    holder = {"machine": _machine(), "pid": str(os.getpid()), "started": _started(os.getpid())}
    return CONFIG_MAP.new(_NAME, run, labels={RUN_LABEL: run}, data=holder)


def going(api: Api) -> dict[str, str]:
    """The runs that may still be going, each with the reason. A run's namespace is the first thing that it creates."""
    found = {}
    for metadata in (each["metadata"] for each in api.items(NAMESPACE, labelSelector=RUN_LABEL)):
        run = metadata["name"]
        if RUN_NAME.fullmatch(run) and "deletionTimestamp" not in metadata:
            lease = api.get(CONFIG_MAP, _NAME, run) or {"metadata": metadata}
            if why := _why_going(api, lease):
                found[run] = why
    return found


def _why_going(api: Api, lease: Obj) -> str:
    holder, metadata = lease.get("data", {}), lease["metadata"]
    if holder.get("machine") == _machine():
        is_there = holder["started"] == _started(int(holder["pid"]))
        return f"it is still going, as process {holder['pid']} of this machine" if is_there else ""
    writes = [each.get("time", "") for each in metadata.get("managedFields", ())]
    renewed = max([metadata["creationTimestamp"], *writes])
    # The API server stamped that time, so the present comes from its clock too.
    now = api.create(NAMESPACE.new("gpuconform-clock"), dryRun="All")["metadata"]["creationTimestamp"]
    left = SECONDS - (datetime.fromisoformat(now) - datetime.fromisoformat(renewed)).total_seconds()
    return f"it may still be going. If it is not, its lease runs out in {left:.0f} s" if left > 0 else ""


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
