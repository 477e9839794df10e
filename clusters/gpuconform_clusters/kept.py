"""A `local` cluster that `gpuconform up` keeps, and the view of it that a run with `--attach` has.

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
from gpuconform_clusters.kinds import EVENT, NAMESPACE, NODE, RUN_LABEL, RUN_NAME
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
    paths = {"home": cluster.home, "kubeconfig": cluster.kubeconfig, "ca": cluster.ca}
    facts = {"purpose": purpose, "ports": cluster.ports, "notes": cluster.notes} | {k: str(v) for k, v in paths.items()}
    record = _record_of(target)
    write_private(record.with_suffix(".new"), orjson.dumps(facts)).replace(record)


class AttachedCluster(LocalCluster):
    is_installed = True

    def __init__(self, workspace: Workspace, settings: Settings, target: Path, purpose: str, up: str) -> None:
        """`up` is the command that starts it."""
        super().__init__(workspace, settings)
        self._target, self._purpose, self._up = target, purpose, up
        self._home = workspace.folder
        self._turn: filelock.BaseFileLock | None = None

    @property
    def home(self) -> Path:
        return self._home

    def trouble(self) -> str:
        if not self.api.lost and not self.kubeconfig.exists():
            self.api.lost = "`gpuconform up` has ended, and its cluster with it."
        return super().trouble()

    def stop(self) -> None:
        super().stop()
        if self._turn:
            with contextlib.suppress(ApiError, StartError):
                self._remove_what_runs_left()
            self._turn.release()

    def _start(self) -> None:
        record = _record_of(self._target)
        if lock := _taken(record.with_suffix(".lock"), 0):
            lock.release()
            raise StartError(f"--attach: no cluster is up for this target file. In another terminal, run: {self._up}")
        if not record.exists():
            raise StartError("--attach: `gpuconform up` is still starting. Wait until it has printed the commands.")
        facts = orjson.loads(record.read_bytes())
        if facts["purpose"] != self._purpose:
            raise StartError(
                "--attach: the target's manifests, install steps, services, dialects or [cluster] have changed since "
                f"its cluster was started. End that with Ctrl-C, and run again: {self._up}"
            )
        self._home, self.kubeconfig, self.ca = (Path(facts[key]) for key in ("home", "kubeconfig", "ca"))
        self.ports, self.notes = facts["ports"], facts["notes"]
        self.api = Api(self.kubeconfig, private=self.workspace.folder)
        self._turn = _taken(self._home / "run.lock", 0)
        if not self._turn:
            raise StartError("--attach: another run is using the cluster. Wait for it, or end it.")
        self._remove_what_runs_left()

    def _remove_what_runs_left(self) -> None:
        """One that was interrupted or killed leaves objects, and any leaves events."""
        if any(obj for kind in (NAMESPACE, NODE) for obj in self.api.items(kind, labelSelector=RUN_LABEL)):
            sweep(self.api, None, self.settings.start_timeout)
        for namespace in {each["metadata"]["namespace"] for each in self.api.items(EVENT)}:
            if RUN_NAME.match(namespace):  # no controller has emptied it
                self.api.request("DELETE", EVENT.path(namespace=namespace))
