"""A simulated node with cards, the stand-in's device manager, and the target's device plugin."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpuconform.areas.share.cards import Card, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.plugin.nodes import REAL_CARDS_DO_NOT_FAIL, WantedCards, cards_for
from gpuconform.areas.share.plugin.replies import Replies
from gpuconform.engine.world import World
from gpuconform_clusters.api import ApiError, ignoring
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import PLUGIN_SOCKETS
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures import nvml
from gpuconform_fixtures.devices import DeviceManager, Reply
from gpuconform_fixtures.devices.admission import is_extended, over_allocatable
from gpuconform_fixtures.devices.status import corrections
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.hosts import PluginHost
from gpuconform_fixtures.kubelet import Rejected
from gpuconform_fixtures.nvml.host import host_driver
from gpuconform_fixtures.objects import name_of, uid_of
from gpuconform_fixtures.stage import KitError


class SimulatedGpuNode:
    simulated = True

    def __init__(
        self, world: World, host_for: Callable[[str], PluginHost], wanted: WantedCards, dialect: ShareDialect
    ) -> None:
        """`host_for` takes the node's name."""
        self._world, self._dialect = world, dialect
        self._is_real = world.harness.options.nvml == "real"
        real = host_driver().cards if self._is_real else ()
        cards = cards_for(wanted, real) if real else ()
        self.obj = world.nodes.add(labels=dialect.inventory.labels)
        self._name = name_of(self.obj)
        self._host = host_for(self._name)
        self.cards = cards or make_cards(self._name, wanted.mibs)
        self._admitted: set[str] = set()
        self._reporting = threading.Lock()
        self._status_loop = ThreadPoolExecutor(1, thread_name_prefix="node status")
        self._closed = False
        self.nvml = nvml.FakeNvml(self._host.folder / "nvml")
        self.manager = DeviceManager(self._host.folder / "k", note=self._note, changed=self._report)
        self.manager.open_sockets = self._host.open_sockets
        world.cleanup.callback(self._close)
        minors = [card.minor for card in real] or wanted.minors
        self._minors = {card.uuid: minors[card.index] for card in self.cards} if minors else {}
        self.show_cards(self.cards)
        self._lives = None if wanted.by_hand else 3 if wanted.restarts else 1
        self.manager.start()
        world.kubelet.hooks[self._name] = self._admit
        world.stage.journal.listeners.append(self._on_entry)
        if not wanted.by_hand:
            self.start_plugin()

    def adapt(self, pod: Obj) -> Obj:
        return pod

    @contextlib.contextmanager
    def paused(self, *, relist: bool = False) -> Iterator[None]:
        self._world.kubelet.pause(self._name)
        yield
        with self._world.frozen():
            in_order_of_binds = self._world.state.pods_on(self._name)
        self._world.kubelet.resume(self._name, () if relist else in_order_of_binds)

    @contextlib.contextmanager
    def holding(self, container: str) -> Iterator[None]:
        released = threading.Event()
        self.manager.before_call = lambda name: name != container or released.wait()
        try:
            yield
        finally:
            released.set()

    def keep_pending(self, pod: str) -> None:
        self._world.kubelet.hold_in_init(pod)

    def repeat_ids(self) -> None:
        self.manager.choose = sorted

    def restart_kubelet(self, *, checkpoint: bool) -> None:
        self.manager.restart(checkpoint=checkpoint, while_down=(lambda: None) if checkpoint else self._forget_devices)

    def restart_plugin(self) -> None:
        self._world.stage.journal.note("fault", action="on", fault="restart the device plugin")
        self._host.stop()
        self._world.stage.wait_for(lambda: {*self.manager.status()["allocatable"].values()} <= {"0"}, "the plugin go")
        self._report()
        self.start_plugin()

    def raise_xid(self, card: int, xid: int) -> None:
        if self._is_real:
            raise CannotStage(REAL_CARDS_DO_NOT_FAIL)
        self.nvml.raise_xid(card, xid)

    def show_cards(self, cards: Sequence[Card]) -> None:
        """NVML lists these from now on, all in working order. A card keeps its minor number."""
        minors = [self._minors.setdefault(card.uuid, max(self._minors.values(), default=-1) + 1) for card in cards]
        self.cards = tuple(cards)
        self._replies = Replies(self._world.stage.journal, self._dialect, self.cards, minors)
        self.nvml.set_cards([nvml.Card(card.uuid, card.mib, minors[card.index]) for card in cards])

    def exits(self) -> list[str]:
        """The status of each exit so far of a plugin that was started by hand."""
        return self._host.exits()

    def replace_object(self) -> None:
        """The Node is deleted. A kubelet makes it anew, with nothing that others wrote on it, only when it starts."""

        def replace() -> None:
            nodes, short = self._world.nodes, self._name.removeprefix(self._world.stage.name(""))
            with self._reporting:
                nodes.delete(self.obj)
                self.obj = nodes.add(name=short, labels=self._dialect.inventory.labels)

        self.manager.restart(while_down=replace)

    def start_plugin(self) -> None:
        self._host.start({PLUGIN_SOCKETS: self.manager.folder}, None if self._is_real else self.nvml, self._lives)

    def _note(self, event: str, details: dict[str, Any]) -> None:
        details = {**details, "node": self._name}
        if "error" in details:  # before it is shortened
            details["error"] = SECRETS.blank(details["error"])
        if reply := details.pop("reply", None):
            self._replies.note(Reply(**reply), _in_words(event, details), details)
        else:
            self._world.stage.journal.note(event, **details, text=_in_words(event, details))
        if event == "allocate":
            self._world.mark_progress()

    def _admit(self, pod: Obj) -> None:
        with self._world.frozen():
            others, allocatable = self._running(), self._latest()["status"]["allocatable"]
        if rejection := self.manager.admit(pod, others, allocatable).rejection:
            raise Rejected(rejection.reason, rejection.message)
        self._admitted.add(uid_of(pod))

    def _running(self) -> list[Obj]:
        return [each for each in self._world.state.pods_on(self._name) if uid_of(each) in self._admitted]

    def _latest(self) -> Obj:
        return self._world.state.latest(uid_of(self.obj)) or self.obj

    def _on_entry(self, _: Entry) -> None:
        change = self._world.state.change
        if change and uid_of(change.new) == uid_of(self.obj) and not self._closed:
            self._status_loop.submit(self._report)

    def _report(self) -> None:
        """Runs on other threads, where an exception would be lost."""
        with self._reporting:
            try:
                with self._world.frozen():
                    shown, is_gone = self._latest()["status"], self._world.state.is_gone(uid_of(self.obj))
                if not (self._closed or is_gone) and (patch := corrections(shown, self.manager.status())):
                    self._world.stage.patch(self.obj, {"status": patch}, "status")
            except (ApiError, KitError) as error:
                self._world.stage.journal.note("trouble", message=f"The node's devices were not reported: {error}")

    def _forget_devices(self) -> None:
        """A kubelet that starts admits its pods anew. With no checkpoint, it has no room for those that had devices."""
        capacity = self._latest()["status"]["capacity"]
        self._world.nodes.set_resources(self.obj, {name: 0 for name in capacity if is_extended(name)})
        with self._world.frozen():
            pods, allocatable = self._running(), self._latest()["status"]["allocatable"]
        for pod in pods:
            if rejection := over_allocatable(pod, (), allocatable):
                message = f"Pod was rejected: {rejection.message}"
                with ignoring(404):
                    status = {"phase": "Failed", "reason": rejection.reason, "message": message}
                    self._world.stage.patch(pod, {"status": status}, "status")

    def _close(self) -> None:
        with self._reporting, self._world.frozen():
            self._closed = True
        self._status_loop.shutdown(wait=False, cancel_futures=True)
        self._host.stop()
        self.manager.close()
        self._host.close()


def _in_words(event: str, details: dict[str, Any]) -> str:
    """For the lines that lead to a failure. With none, the entry's own fields are shown."""
    if event == "devices":
        return "{resource} has {distinct} ids, {healthy} of them healthy".format_map(details)
    if event != "allocate":
        return ""
    return "{count} of {resource} for {pod}/{container}: ".format_map(details) + str(details.get("error", ""))[:300]
