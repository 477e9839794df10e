"""The thin shell: watches in, rounds, writes out.

Only the main thread touches the cluster's picture. Watches and writers hand it small functions through one inbox, and
everything that has arrived is applied before the next round, so rounds grow with the load instead of falling behind.
"""

import logging
import os
import queue
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NoReturn, TypeVar

from gpuconform_reference.kube import ApiError, Cache, Client, Obj, key_of
from gpuconform_reference.scheduler import objects, reporting, rounds
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Announce, Bind, Delete, Explain, Report, SetStatus, Unlock, Write

T = TypeVar("T")

TICK = 0.25
RETRY_PAUSE = 0.25
WRITERS = 16
REPORT_BACKLOG = 32

log = logging.getLogger(__name__)


class Shell:
    def __init__(self, client: Client, settings: Settings, wait_for_leadership: Callable[[], None]) -> None:
        self._client, self._settings, self._wait_for_leadership = client, settings, wait_for_leadership
        self._cluster = Cluster(settings)
        self._writer = Writer(client, settings.scheduler_name)
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._failures: deque[tuple[float, Write]] = deque()
        self._urgent = ThreadPoolExecutor(WRITERS)
        self._reporter = ThreadPoolExecutor(1)  # one thread, so that reports never crowd out binds
        self._in_flight: deque[Future[None]] = deque()
        self._unsent_reports = 0
        self._nodes: dict[str, Obj] = {}
        self._health: dict[str, Obj] = {}

    def run(self) -> NoReturn:
        for cache in self._watch():
            cache.synced.wait()
        log.info("scheduling as %s", self._settings.scheduler_name)
        cluster, next_tick = self._cluster, 0.0
        while True:
            self._receive(until=min(next_tick, self._next_due()))
            if cluster.now >= next_tick:
                rounds.tick(cluster)
                next_tick = cluster.now + TICK
            started = time.thread_time()
            for write in rounds.decide(cluster):
                self._in_flight.append(self._urgent.submit(self._send, write))
            for report in reporting.reports(cluster, self._room_for_reports()):
                self._report(report)
            # Resting for as long as the round took keeps a long line of waiting pods from starving the writers.
            time.sleep(min(time.thread_time() - started + 0.001, TICK))

    def _room_for_reports(self) -> int:
        """None while binds are queueing: the API server's time is better spent on those."""
        while self._in_flight and self._in_flight[0].done():
            self._in_flight.popleft()
        is_queueing = len(self._in_flight) > WRITERS and not self._in_flight[-1].done()
        return 0 if is_queueing else REPORT_BACKLOG - self._unsent_reports

    def _next_due(self) -> float:
        cluster = self._cluster
        if cluster.changed or cluster.room_changed or cluster.stirred:
            return 0
        times = [self._failures[0][0]] if self._failures else []
        if cluster.unreported and self._room_for_reports() > 0:
            times.append(next(iter(cluster.unreported.values())))
        return min(times, default=float("inf"))

    def _receive(self, until: float) -> None:
        try:
            arrived = [self._inbox.get(timeout=min(max(until - time.time(), 0), TICK))]
        except queue.Empty:
            arrived = []
        arrived += [self._inbox.get() for _ in range(self._inbox.qsize())]
        self._cluster.now = time.time()
        for apply in arrived:
            apply()
        while self._failures and self._failures[0][0] <= self._cluster.now:
            self._undo(self._failures.popleft()[1])

    def _report(self, report: Report) -> None:
        def sent() -> None:
            self._unsent_reports -= 1

        self._unsent_reports += 1
        self._reporter.submit(self._send, report).add_done_callback(lambda _: self._inbox.put(sent))

    def _send(self, write: Write) -> None:
        self._wait_for_leadership()
        try:
            self._writer.send(write)
        except ApiError as error:
            if isinstance(write, Bind | Delete) or error.status not in (404, 409):
                log.warning("%s failed: %s", type(write).__name__, error)
            # The failure takes effect after a pause. Until then the room stays claimed, and nothing is retried.
            self._inbox.put(partial(self._failures.append, (time.time() + RETRY_PAUSE, write)))
        except Exception:  # a lost write would hold its room for ever, whereas a restart loses nothing
            log.exception("%s failed", type(write).__name__)
            os._exit(1)
        else:
            if isinstance(write, Delete):
                for pod in write.pods:
                    self._inbox.put(partial(self._report, Announce(pod, "Warning", write.reason, write.message)))

    def _undo(self, write: Write) -> None:
        """Take back what the round assumed of a write that failed. The next round decides afresh."""
        cluster = self._cluster
        match write:
            case Bind():
                cluster.unseat(write.pod.uid)
            case Delete():
                for pod in write.pods:
                    cluster.set_doomed(pod.uid, False)
            case Unlock():
                self._set_node(write.node, self._nodes.get(write.node))
            case Explain() | SetStatus():
                if gang := cluster.gangs.get(write.pod.gang if isinstance(write, Explain) else write.gang):
                    reporting.note(cluster, gang)

    def _watch(self) -> list[Cache]:
        cluster, settings, style = self._cluster, self._settings, self._settings.gangs
        caches = [
            self._follow("/api/v1/pods", lambda obj: objects.pod(obj, settings), cluster.set_pod, by_uid=True),
            self._follow("/api/v1/nodes", _trim_node, self._set_node),
        ]
        if style.groups:
            caches.append(self._follow(style.groups.format(""), partial(objects.group, style=style), cluster.set_group))
        if style.queues:
            classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
            caches.append(self._follow(style.queues, objects.queue, cluster.set_queue))
            caches.append(self._follow(classes, objects.priority_class, cluster.set_class))
        if settings.shares.health_prefix:
            maps = "/api/v1/namespaces/kube-system/configmaps"
            caches.append(self._follow(maps, lambda obj: obj.get("data", {}), self._set_health))
        return caches

    def _follow(
        self, path: str, parse: Callable[[Obj], T], apply: Callable[[str, T | None], None], *, by_uid: bool = False
    ) -> Cache:
        def slim(obj: Obj) -> Obj:
            kept = {key: obj["metadata"].get(key) for key in ("namespace", "name", "uid", "resourceVersion")}
            return {"metadata": kept, "parsed": parse(obj)}

        def changed(old: Obj | None, new: Obj | None) -> None:
            obj = new or old or {}
            key = obj["metadata"]["uid"] if by_uid else key_of(obj)
            self._inbox.put(partial(apply, key, new["parsed"] if new else None))

        return Cache(self._client, path, changed, slim=slim, optional=path.startswith("/apis/")).start()

    def _set_node(self, name: str, obj: Obj | None) -> None:
        if obj:
            self._nodes[name] = obj
            self._cluster.set_node(name, *objects.node(obj, self._health.get(name, {}), self._settings))
        else:
            self._nodes.pop(name, None)
            self._cluster.set_node(name, None, None)

    def _set_health(self, key: str, data: Obj | None) -> None:
        _, found, name = key.partition(f"/{self._settings.shares.health_prefix}")
        if found:
            if data:
                self._health[name] = data
            else:
                self._health.pop(name, None)
            if name in self._nodes:
                self._set_node(name, self._nodes[name])


def _trim_node(obj: Obj) -> Obj:
    metadata = {key: obj["metadata"].get(key, {}) for key in ("labels", "annotations")}
    status = {key: obj.get("status", {}).get(key) for key in ("capacity", "allocatable")}
    return {"metadata": metadata, "spec": obj.get("spec", {}), "status": status}
