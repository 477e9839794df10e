"""The thin shell: informers in, a round, writes out."""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn

from gpuconform_reference.fields import Obj
from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.scheduler import objects, rounds, storage
from gpuconform_reference.scheduler.devices import objects as devices
from gpuconform_reference.scheduler.objects import Pod
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.snapshot import Memory, Snapshot
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Bind, Delete, Patch, Write

PERIOD = 0.1
"""The longest wait for a round while nothing changes, since locks and graces run out."""
RETRY_PAUSE = 0.25
WRITERS = 16

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._writer = Writer(client, settings.scheduler_name)
        self._changed = threading.Event()
        self._deleted = SimpleQueue[Pod]()
        self._failed = SimpleQueue[Write]()
        self._patched_at: dict[str, float] = {}
        # Reports have one thread of their own, so that they never crowd out binds.
        self._urgent, self._reports = SimpleQueue[Write](), SimpleQueue[Write]()
        for writes in [self._urgent] * WRITERS + [self._reports]:
            threading.Thread(target=self._keep_sending, args=(writes,), daemon=True).start()

        gangs, parse_pod = settings.gangs, partial(objects.pod, settings=settings)
        self._pods = Informer(client, "/api/v1/pods", self._changed, parse_pod, self._note_deletion)
        self._nodes = Informer(client, "/api/v1/nodes", self._changed, partial(objects.node, settings=settings))
        self._others: dict[str, Informer] = {}
        self._follow("claims", "/api/v1/persistentvolumeclaims", storage.claim)
        self._follow("volumes", "/api/v1/persistentvolumes", storage.volume)
        self._follow("storage_classes", "/apis/storage.k8s.io/v1/storageclasses", storage.storage_class)
        if settings.dra:
            self._follow("resource_claims", "/apis/resource.k8s.io/v1/resourceclaims", devices.resource_claim)
            self._follow("slices", "/apis/resource.k8s.io/v1/resourceslices", devices.resource_slice)
            self._follow("device_classes", "/apis/resource.k8s.io/v1/deviceclasses", devices.device_class)
        if gangs.domains:
            self._follow("domains", gangs.domains, objects.domain)
        if gangs.groups:
            self._follow("groups", gangs.groups.format(""), partial(objects.group, dialect=gangs))
        if gangs.queues:
            self._follow("queues", gangs.queues, objects.queue)
            self._follow("classes", "/apis/scheduling.k8s.io/v1/priorityclasses", objects.priority_class)
        if settings.shares.health_prefix:
            self._follow("unhealthy", "/api/v1/namespaces/kube-system/configmaps", objects.unhealthy_cards)

    def run(self) -> NoReturn:
        log.info("scheduling as %s", self._settings.scheduler_name)
        memory = Memory()
        while True:
            self._changed.clear()
            snapshot, started = self._snapshot(), time.thread_time()
            writes, memory = rounds.decide(snapshot, memory, self._settings)
            self._submit(writes)
            # A round's cost grows with the cluster. This pause leaves most of the time to the writers all the same.
            time.sleep(3 * (time.thread_time() - started))
            self._changed.wait(PERIOD)

    def _follow(self, field: str, path: str, parse: Callable[[Obj], Any]) -> None:
        self._others[field] = Informer(self._client, path, self._changed, parse)

    def _note_deletion(self, old: Pod, new: Pod | None) -> None:
        """Two snapshots cannot tell a running pod that was deleted from one that ended first."""
        if old.node and old.active and (new is None or new.terminating or new.uid != old.uid):
            self._deleted.put(old)

    def _snapshot(self) -> Snapshot:
        pods, nodes = list(self._pods.objects().values()), list(self._nodes.objects().values())
        others = {field: informer.objects() for field, informer in self._others.items()}
        deleted = [self._deleted.get() for _ in range(self._deleted.qsize())]
        failed = [self._failed.get() for _ in range(self._failed.qsize())]
        return Snapshot(time.time(), pods, nodes, **others, deleted=deleted, failed=failed)

    def _submit(self, writes: list[Write]) -> None:
        """An object is not patched again while a patch is on its way, nor before the watch has had time to show it."""
        for path, sent in self._patched_at.copy().items():
            if time.monotonic() - sent > RETRY_PAUSE:
                del self._patched_at[path]
        for write in writes:
            if isinstance(write, Patch):
                if write.path in self._patched_at:
                    continue
                self._patched_at[write.path] = math.inf
            (self._urgent if isinstance(write, Bind | Delete) or _is_awaited(write) else self._reports).put(write)

    def _keep_sending(self, writes: SimpleQueue[Write]) -> NoReturn:
        while True:
            write = writes.get()
            try:
                self._writer.send(write)
            except ApiError as error:
                if isinstance(write, Bind | Delete) or error.status not in (404, 409):
                    log.warning("%s failed: %s", type(write).__name__, error)
                # A round hears of it after a pause. Until then the room stays claimed, and nothing is retried.
                # A conflict on a claim is no refusal: an earlier try may have landed, and the watch will tell.
                if not (_is_awaited(write) and error.status == 409):
                    threading.Timer(RETRY_PAUSE, self._failed.put, [write]).start()
            if isinstance(write, Patch):
                self._patched_at[write.path] = time.monotonic()


def _is_awaited(write: Write) -> bool:
    return isinstance(write, Patch) and bool(write.awaited_by)
