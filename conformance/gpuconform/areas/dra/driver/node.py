"""A simulated node with fake cards, the stand-in's side of DRA, and the target's driver."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

from gpuconform.areas.dra.kinds import SLICE
from gpuconform.areas.dra.reading import claims_of
from gpuconform.engine.world import World
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import DYNAMIC_CDI, KUBELET, STATIC_CDI
from gpuconform_fixtures import nvml
from gpuconform_fixtures.dra import cdi
from gpuconform_fixtures.dra.manager import DraManager
from gpuconform_fixtures.hosts import PluginHost
from gpuconform_fixtures.kubelet import Preparer
from gpuconform_fixtures.objects import name_of

_MIB = 16 << 10


class DriverNode:
    def __init__(self, world: World, host_for: Callable[[str], PluginHost], count: int) -> None:
        """No card's minor number is its index. The kubelet runs no pod, since the scenario makes the calls."""
        self._world = world
        self.name = name_of(world.nodes.add())
        self._host = host = host_for(self.name)
        self._folders = {KUBELET: host.folder / "k", STATIC_CDI: host.folder / "etc", DYNAMIC_CDI: host.folder / "cdi"}
        for folder in self._folders.values():
            folder.mkdir(parents=True)
        self.note = functools.partial(world.stage.journal.note, node=self.name)
        self.manager = DraManager(self._folders[KUBELET], self.note, host.open_sockets)
        world.cleanup.callback(self._close)
        made = nvml.make_cards([_MIB] * count, minors=[*range(1, count), 0], seed=self.name)
        self.cards = [{"index": n, "minor": card.minor, "uuid": card.uuid} for n, card in enumerate(made)]
        self._nvml = nvml.FakeNvml(host.folder / "nvml")
        self._nvml.set_cards(made)
        self.note("dra-node", cards=self.cards, text=f"{self.name} has {count} cards")
        world.kubelet.pause(self.name)
        host.open_sockets()
        self.manager.registry.start()
        host.start(self._folders, self._nvml, 1)

    def run_pods(self) -> None:
        """From now on the kubelet makes the calls by itself, for each pod that is bound here."""
        world = self._world

        def prepare(pod: Obj) -> str:
            with world.frozen():
                claims = claims_of(world.state, pod)
            if missing := [name for name, claim in claims.items() if not claim]:
                return f"the claim of {missing[0]} does not exist"
            return self.manager.prepare_pod(pod, list(filter(None, claims.values())))

        world.kubelet.preparers[self.name] = Preparer(prepare, self.manager.unprepare_pod)
        world.kubelet.resume(self.name)

    def inject(self, ids: Sequence[str]) -> cdi.Injection:
        self._host.open_sockets()
        return cdi.inject(ids, [self._folders[STATIC_CDI], self._folders[DYNAMIC_CDI]])

    def delete_slices(self) -> None:
        with self._world.frozen():
            own = [each for each in self._world.state.all(SLICE) if each["spec"].get("nodeName") == self.name]
        for each in own:
            self._world.stage.delete(each)

    def restart_kubelet(self) -> None:
        """A kubelet that starts deletes its node's slices, and asks each socket anew."""
        self.manager.registry.stop()
        self.note("fault", action="on", fault="restart the kubelet")
        self.delete_slices()
        self.note("fault", action="off", fault="restart the kubelet")
        self.manager.registry.start()

    @contextlib.contextmanager
    def driver_killed(self) -> Iterator[None]:
        """It is started again when the block ends, and finds its folders as it left them."""
        self._world.note_crash()  # or the restart would hide it
        self.note("fault", action="on", fault="kill the DRA driver")
        self._host.stop()
        self._world.stage.drain()
        yield
        self.note("fault", action="off", fault="kill the DRA driver")
        self._host.start(self._folders, self._nvml, 1)

    def _close(self) -> None:
        """A slice that came after the history had ended is not the teardown's."""
        self._host.stop()
        self.manager.registry.stop()
        self._host.close()
        api = self._world.stage.api
        with contextlib.suppress(ApiError):
            for each in list(api.items(SLICE, fieldSelector=f"spec.nodeName={self.name}")):
                api.delete(SLICE.new(name_of(each)))
