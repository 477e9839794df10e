"""A cluster that `gpuconform up` keeps, and the view of it that a run with `--attach` has.

They meet in the user's cache, under the path of the target file. The record there names a private folder, which has
the credentials. A lock beside it is held for as long as the cluster is up, and another by the run that uses it.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import orjson

from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.base import Cluster, Settings
from gpuconform_clusters.cache import cache_folder
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import EVENT, NAMESPACE, NODE, RUN_LABEL, RUN_NAME, Obj
from gpuconform_clusters.leftovers import sweep
from gpuconform_clusters.local import LocalCluster
from gpuconform_clusters.pki import write_private

_GLANCE = 0.3
"""How long a lock is waited for. A run holds that of `up` for a moment, to learn that it is free."""


def _record_of(target: Path) -> Path:
    return cache_folder() / f"up-{hashlib.sha256(bytes(target.resolve())).hexdigest()[:16]}.json"


def _taken(path: Path, timeout: float) -> filelock.BaseFileLock | None:
    lock = filelock.FileLock(path, timeout=timeout, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        return None
    return lock


@contextlib.contextmanager
def reserved(target: Path) -> Iterator[None]:
    """Only one cluster is up for a target file."""
    record = _record_of(target)
    if not (lock := _taken(record.with_suffix(".lock"), _GLANCE)):
        raise StartError(f"Another `gpuconform up` is running for {target}. Use that one, or end it first.")
    try:
        record.unlink(missing_ok=True)
        yield
    finally:
        record.unlink(missing_ok=True)
        lock.release()


def offer(cluster: Cluster, target: Path, purpose: str) -> None:
    """Call it inside `reserved`, once the cluster is installed. `purpose` stands for all that went into that."""
    facts = {"cluster": cluster.name, "purpose": purpose, "ports": cluster.ports, "notes": cluster.notes}
    record = _record_of(target)
    facts |= {"home": str(cluster.home), **cluster.hand_over()}
    write_private(record.with_suffix(".new"), orjson.dumps(facts)).replace(record)


class Attachment:
    """One run's turn on the cluster that is up for a target file. `up` is the command that starts it."""

    def __init__(self, target: Path, purpose: str, up: str) -> None:
        self._target, self._purpose, self._up = target, purpose, up
        self._turn: filelock.BaseFileLock | None = None
        self._home: Path | None = None

    def take(self, cluster: Cluster) -> Obj:
        """Returns what the cluster was offered with, or raises StartError."""
        record = _record_of(self._target)
        if lock := _taken(record.with_suffix(".lock"), 0):
            lock.release()
            raise StartError(f"--attach: no cluster is up for this target file. In another terminal, run: {self._up}")
        if not record.exists():
            raise StartError("--attach: `gpuconform up` is still starting. Wait until it has printed the commands.")
        facts: Obj = orjson.loads(record.read_bytes())
        if (name := facts["cluster"]) != cluster.name:
            raise StartError(f"--attach: `gpuconform up` keeps a {name} cluster. Give this run --cluster {name} too.")
        if facts["purpose"] != self._purpose:
            raise StartError(
                "--attach: the target's manifests, install steps, services, dialects or [cluster] have changed since "
                f"its cluster was started. End that with Ctrl-C, and run again: {self._up}"
            )
        self._home = Path(facts["home"])
        self._turn = _taken(self._home / "run.lock", 0)
        if not self._turn:
            raise StartError("--attach: another run is using the cluster. Wait for it, or end it.")
        cluster.ports, cluster.notes, cluster.is_installed = facts["ports"], facts["notes"], True
        return facts

    @property
    def is_held(self) -> bool:
        return self._turn is not None

    def trouble(self) -> str:
        return "`gpuconform up` has ended, and its cluster with it." if self._home and not self._home.exists() else ""

    def release(self) -> None:
        if self._turn:
            self._turn.release()


class AttachedCluster(LocalCluster):
    def __init__(self, workspace: Workspace, settings: Settings, attachment: Attachment) -> None:
        super().__init__(workspace, settings)
        self._attachment = attachment
        self._home = workspace.folder

    @property
    def home(self) -> Path:
        return self._home

    def trouble(self) -> str:
        self.api.lost = self.api.lost or self._attachment.trouble()
        return super().trouble()

    def stop(self) -> None:
        super().stop()
        if self._attachment.is_held:
            with contextlib.suppress(ApiError, StartError):
                self._remove_what_runs_left()
            self._attachment.release()

    def _start(self) -> None:
        facts = self._attachment.take(self)
        self._home, self.kubeconfig, self.ca = (Path(facts[key]) for key in ("home", "kubeconfig", "ca"))
        self.api = Api(self.kubeconfig, private=self.workspace.folder)
        self._remove_what_runs_left()

    def _remove_what_runs_left(self) -> None:
        """One that was interrupted or killed leaves objects, and any leaves events."""
        if any(obj for kind in (NAMESPACE, NODE) for obj in self.api.items(kind, labelSelector=RUN_LABEL)):
            sweep(self.api, None, self.settings.start_timeout)
        for namespace in {each["metadata"]["namespace"] for each in self.api.items(EVENT)}:
            if RUN_NAME.match(namespace):  # no controller has emptied it
                self.api.request("DELETE", EVENT.path(namespace=namespace))
