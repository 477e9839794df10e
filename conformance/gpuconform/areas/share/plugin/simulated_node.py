"""A simulated node with fake cards, the stand-in's device manager, and a process of the target's device plugin."""

import contextlib
import shutil
import threading
from collections.abc import Iterator
from typing import Any

from gpuconform.areas.share.cards import make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.plugin.nodes import WantedCards
from gpuconform.engine.world import World
from gpuconform_clusters import mounts
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.processes import PLUGIN, Processes
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures import nvml
from gpuconform_fixtures.devices import DeviceManager
from gpuconform_fixtures.devices.admission import is_extended
from gpuconform_fixtures.kubelet import Rejected
from gpuconform_fixtures.objects import name_of, uid_of
from gpuconform_fixtures.stage import KitError

_THREE_LIVES = ("/bin/sh", "-c", '"$@"; "$@"; exec "$@"', "sh")


class SimulatedGpuNode:
    simulated = True

    def __init__(self, world: World, processes: Processes, wanted: WantedCards, dialect: ShareDialect) -> None:
        self._world, self._processes, self._dialect = world, processes, dialect
        self.obj = world.nodes.add(labels=dialect.inventory.labels)
        self._name = name_of(self.obj)
        self.cards = make_cards(self._name, wanted.mibs)
        self._folder = world.stage.cluster.workspace.folder / self._name
        self._admitted: set[str] = set()
        self._reporting = threading.Lock()
        self._closed = False
        self._nvml = nvml.FakeNvml(self._folder / "nvml")
        self._manager = DeviceManager(self._folder / "k", note=self._note, changed=self._report)
        world.cleanup.callback(self._close)
        minors = wanted.minors or range(len(self.cards))
        self._nvml.set_cards([nvml.Card(card.uuid, card.mib, minors[card.index]) for card in self.cards])
        self._prefix = [*self._mount_prefix(), *(_THREE_LIVES if wanted.restarts else ())]
        self._manager.start()
        world.kubelet.hooks[self._name] = self._admit
        self._start_plugin()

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
        self._manager.before_call = lambda name: name != container or released.wait()
        try:
            yield
        finally:
            released.set()

    def keep_pending(self, pod: str) -> None:
        self._world.kubelet.hold_in_init(pod)

    def repeat_ids(self) -> None:
        self._manager.choose = sorted

    def restart_kubelet(self, *, checkpoint: bool) -> None:
        self._manager.restart(
            checkpoint=checkpoint, while_down=(lambda: None) if checkpoint else self._zero_extended_resources
        )

    def restart_plugin(self) -> None:
        self._world.stage.journal.note("fault", action="on", fault="restart the device plugin")
        self._processes.stop_plugin(self._name)
        self._world.stage.wait_for(lambda: {*self._manager.status()["allocatable"].values()} <= {"0"}, "the plugin go")
        self._report()
        self._start_plugin()

    def raise_xid(self, card: int, xid: int) -> None:
        self._nvml.raise_xid(card, xid)

    def _mount_prefix(self) -> list[str]:
        programs = [each for each in self._processes.programs if each.role == PLUGIN]
        if all("{kubelet-dir}" in " ".join((*each.command, *each.env.values())) for each in programs):
            return []
        if reason := mounts.why_forbidden():
            raise CannotStage(f"{reason[0].upper()}{reason[1:]}.")
        return mounts.private_kubelet_folder(self._manager.folder)

    def _start_plugin(self) -> None:
        try:
            environment = self._nvml.environment()
        except nvml.NvmlBuildError as error:
            raise CannotStage(str(error)) from None
        self._processes.start_plugin(self._name, self._manager.folder, environment, self._prefix)

    def _note(self, event: str, details: dict[str, Any]) -> None:
        if "env" in details:
            details = {**details, "env": self._dialect.kept_of_grant(details["env"])}
        if "error" in details:  # before it is shortened
            details = {**details, "error": SECRETS.blank(details["error"])}
        self._world.stage.journal.note(event, **details, node=self._name, text=_in_words(event, details))
        if event == "allocate":
            self._world.mark_progress()

    def _admit(self, pod: Obj) -> None:
        with self._world.frozen():
            others = [each for each in self._world.state.pods_on(self._name) if uid_of(each) in self._admitted]
            allocatable = self._latest()["status"]["allocatable"]
        if rejection := self._manager.admit(pod, others, allocatable).rejection:
            raise Rejected(rejection.reason, rejection.message)
        self._admitted.add(uid_of(pod))

    def _latest(self) -> Obj:
        return self._world.state.latest(uid_of(self.obj)) or self.obj

    def _report(self) -> None:
        """Runs on the device manager's threads, where an exception would be lost."""
        with self._reporting:
            try:
                if not self._closed:
                    self._world.stage.patch(self.obj, {"status": self._manager.status()}, "status")
            except (ApiError, KitError) as error:
                self._world.stage.journal.note("trouble", message=f"The node's devices were not reported: {error}")

    def _zero_extended_resources(self) -> None:
        capacity = self._latest()["status"]["capacity"]
        self._world.nodes.set_resources(self.obj, {name: 0 for name in capacity if is_extended(name)})

    def _close(self) -> None:
        with self._reporting:
            self._closed = True
        self._processes.stop_plugin(self._name)
        self._manager.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _in_words(event: str, details: dict[str, Any]) -> str:
    """For the lines that lead to a failure. With none, the entry's own fields are shown."""
    if event == "devices":
        return "{resource} has {distinct} ids, {healthy} of them healthy".format_map(details)
    if event != "allocate":
        return ""
    answer = details.get("error") or " ".join(f"{name}={value}" for name, value in sorted(details["env"].items()))
    return "{count} of {resource} for {pod}/{container}: ".format_map(details) + answer[:300]
