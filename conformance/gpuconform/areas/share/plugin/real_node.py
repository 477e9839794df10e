"""kind's worker, lent to one scenario: a real kubelet, the target's DaemonSet, and fake cards or the host's."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace

from gpuconform.areas.share.cards import Card, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.dialect_tables import fill
from gpuconform.areas.share.plugin.nodes import REAL_CARDS_DO_NOT_FAIL, WantedCards, cards_for
from gpuconform.areas.share.plugin.replies import Replies
from gpuconform.areas.share.table import ShareSection
from gpuconform.engine.world import World
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.kind import KindCluster
from gpuconform_clusters.kinds import CONFIG_MAP, NODE, POD, Obj
from gpuconform_clusters.node_roles import PLUGIN
from gpuconform_clusters.pods import Pods
from gpuconform_clusters.workloads import container_statuses, pod_problem, wait_until
from gpuconform_fixtures import nvml
from gpuconform_fixtures.devices.admission import is_extended, requests
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.nvml.host import host_driver
from gpuconform_fixtures.objects import annotations_of, name_of, node_of, uid_of
from gpuconform_fixtures.real import driver, env_printer
from gpuconform_fixtures.real.kubelet import RealKubelet
from gpuconform_fixtures.stage import KitError

_CANNOT_START = ("CreateContainerError", "RunContainerError", "StartError", "ErrImageNeverPull")


class RealGpuNode:
    simulated = False

    def __init__(self, world: World, pods: Pods, wanted: WantedCards, dialect: ShareDialect) -> None:
        cluster = world.stage.cluster
        assert isinstance(cluster, KindCluster)
        self._world, self._pods, self._dialect, self._api = world, pods, dialect, cluster.api
        self._machine, self._name = cluster.worker, cluster.worker.name
        self._kubelet = RealKubelet(self._machine)
        self._is_real = world.harness.options.nvml == "real"
        self._is_paused = self._is_closed = False
        self._read: set[tuple[str, str]] = set()
        self._readers = ThreadPoolExecutor(4, thread_name_prefix="grants")
        self.cards = make_cards(world.stage.id, wanted.mibs)
        minors = wanted.minors or range(len(self.cards))
        if self._is_real:
            self.cards, minors = cards_for(wanted, host_driver().cards), [card.minor for card in host_driver().cards]
        self._replies = Replies(world.stage.journal, dialect, self.cards, minors)
        env_printer.load(cluster)
        self._start_afresh(minors)
        world.cleanup.callback(self._close)
        self.obj = world.stage.borrow(self._get())
        world.stage.journal.listeners.append(self._on_entry)
        self._await_plugin()
        if not wanted.restarts:
            pods.watched.add(PLUGIN)

    def adapt(self, pod: Obj) -> Obj:
        return env_printer.adapt(pod)

    @contextlib.contextmanager
    def paused(self, *, relist: bool = False) -> Iterator[None]:
        if relist:
            raise CannotStage("A real kubelet cannot be made to list its pods anew without losing its device plugins.")
        note = self._world.stage.journal.note
        with self._kubelet.frozen():
            note("kubelet", action="pause", node=self._name)
            self._is_paused = True
            yield
            self._is_paused = False
            note("kubelet", action="resume", node=self._name)

    def holding(self, container: str) -> AbstractContextManager[None]:
        raise CannotStage("A real kubelet cannot be held between two containers of a pod.")

    def keep_pending(self, pod: str) -> None:
        """The grant can be read only once the container runs."""

    def repeat_ids(self) -> None:
        """A real kubelet picks ids at random."""

    def restart_kubelet(self, *, checkpoint: bool) -> None:
        self._world.stage.journal.note("fault", action="on", fault="restart the kubelet")
        with self._kubelet.down(checkpoint=checkpoint):
            # With its checkpoint, the kubelet zeroes what plugins serve in a moment. With none it means to zero every
            # extended resource, but may not, and would then go on showing devices that no plugin has registered.
            names = filter(is_extended, self._get()["status"]["capacity"])
            zero = {name: "0" for name in names if not checkpoint or name == self._device_resource}
            self._world.stage.patch(self.obj, {"status": {"capacity": zero, "allocatable": zero}}, "status")
        self._await_kubelet()

    def restart_plugin(self) -> None:
        raise CannotStage("A real kubelet that is paused does not start the device plugin again.")

    def raise_xid(self, card: int, xid: int) -> None:
        if self._is_real:
            raise CannotStage(REAL_CARDS_DO_NOT_FAIL)
        driver.raise_xid(self._machine, self.cards[card].uuid, xid)

    @property
    def _device_resource(self) -> str:
        return self._dialect.device_resource(whole=not self._world.target.tables[ShareSection].memory)

    def _get(self) -> Obj:
        return self._api.request("GET", NODE.path(self._name))

    def _start_afresh(self, minors: Sequence[int]) -> None:
        """With the kubelet down, so that the next plugin cannot start before all traces of the last are gone."""
        old = self._pods.of(PLUGIN)
        for pod in old:
            self._pods.keep_log(pod)
        with self._kubelet.down(checkpoint=False):
            self._machine.signal_containers("KILL", map(uid_of, old))
            for pod in old:
                self._api.delete(pod, grace=0)
            if not self._is_real:
                driver.set_cards(self._machine, [_fake(card, minors[card.index]) for card in self.cards])
            self._forget_cards()

    def _forget_cards(self) -> None:
        node, dialect = self._get(), self._dialect
        gone = dict.fromkeys(filter(is_extended, node["status"]["capacity"]))
        self._api.patch(node, {"status": {"capacity": gone, "allocatable": gone}}, "status")
        health = dialect.health
        keys = (dialect.inventory.annotation, dialect.lock and dialect.lock.key, health and health.key)
        self._api.patch(node, {"metadata": {"annotations": dict.fromkeys(filter(None, keys))}})
        if health and health.source == "config-map":
            self._api.delete(CONFIG_MAP.new(fill(health.name, {"node": self._name}), health.namespace))

    def _await_plugin(self) -> None:
        """Starting its container is up to the cluster, so the plugin's deadlines count from here."""

        def problem() -> str:
            pods = self._pods.of(PLUGIN)
            for pod in pods:
                if not any(each.get("containerID") for each in pod["status"].get("containerStatuses", ())):
                    return pod_problem(pod)
            return "" if pods else "no pod that the target names for this role is on it. Does its DaemonSet select it?"

        wait_until(problem, self._world.timing.kit, f"The device plugin has not started on node {self._name}")
        self._await_kubelet()

    def _await_kubelet(self) -> None:
        """A kubelet that restarts takes its pods for not ready until it has probed them."""
        self._pods.start()

    def _on_entry(self, _: Entry) -> None:
        change = self._world.state.change
        if not change or change.kind != POD.key or change.deleted or node_of(change.new) != self._name:
            return
        pod = change.new
        counts = {each.container: each for each in requests(pod)}
        for status in container_statuses(pod):
            key = (uid_of(pod), status["name"])
            state = next(iter(status["state"]), "")
            details: Obj = status["state"].get(state, {})
            cannot_start = details.get("reason") in _CANNOT_START
            has_run = state == "running" or (state == "terminated" and status.get("containerID"))
            if key not in self._read and not self._is_closed and (cannot_start or (has_run and key[1] in counts)):
                self._read.add(key)
                self._readers.submit(
                    self._note_grant, pod, key[1], details.get("message", "") if cannot_start else None
                )

    def _note_grant(self, pod: Obj, container: str, failure: str | None) -> None:
        stage, who = self._world.stage, f"{name_of(pod)}/{container}"
        deadline = time.monotonic() + self._world.timing.kit
        while failure is None and not self._is_closed:
            with contextlib.suppress(ApiError):
                env = env_printer.read(self._api.text(self._api.path_of(pod, "log"), container=container))
                if env is not None:
                    try:  # no container can see a CDI name
                        reply = replace(self._kubelet.reply_for(uid_of(pod), container), env=env)
                    except (KitError, StartError) as error:
                        failure = str(error)
                        break
                    caller = {"node": self._name, "pod": name_of(pod), "uid": uid_of(pod), "container": container}
                    self._replies.note(reply, f"{who} has ", caller)
                    self._world.mark_progress()
                    return
            with self._world.frozen():
                if self._world.state.is_gone(uid_of(pod)):
                    return
            failure = "its log stayed empty" if time.monotonic() > deadline else None
            time.sleep(0.1)
        if failure is not None and not self._is_closed:
            stage.journal.note("trouble", message=f"The grant of container {who} cannot be read: {failure}")

    def _close(self) -> None:
        self._is_closed = True
        self._readers.shutdown(wait=False, cancel_futures=True)
        added = dict.fromkeys(annotations_of(self._get()).keys() - annotations_of(self.obj).keys())
        lock = {self._dialect.lock.key: None} if self._dialect.lock else {}
        labels = {key: None for key in self._get()["metadata"]["labels"] if key.startswith("gpuconform.io/")}
        self._api.patch(self.obj, {"metadata": {"labels": labels, "annotations": added | lock}})


def _fake(card: Card, minor: int) -> nvml.Card:
    return nvml.Card(card.uuid, card.mib, minor)
