"""The steps of a generated or swept scenario of claims."""

from gpuconform.areas.common.faults import LISTEN, Fault
from gpuconform.areas.common.steps import ClusterSteps, step
from gpuconform.areas.dra import step_rules
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.objects import Pool
from gpuconform.areas.dra.shapes import Device, Request, card, gpus, partitions
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import one_of, phase_of, uid_of


class DraSteps(ClusterSteps):
    """For a scheduler of ResourceClaims. It also has `check`, `fault` and the steps that cordon and remove nodes."""

    area = "dra"
    expected = step_rules.BEFORE_A_FAULT

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._dra = world.fixture(Dra)
        self._pools: dict[str, Pool] = {}
        self._devices: dict[str, list[Device]] = {}
        self._claims: dict[str, Obj] = {}
        self._pods: dict[str, Obj] = {}

    @step
    def node(self, name: str, devices: int, *, big: int = 0, cards: int = 0) -> None:
        """With so many devices of 16Gi, `big` ones of 80Gi, and `cards` that are offered in halves and quarters too."""
        if cards:
            self._dra.need("partitions")
        large = [Device(f"big-{n}", memory="80Gi") for n in range(big)]
        self._add(name, [*large, *gpus(devices), *(each for n in range(cards) for each in card(f"card-{n}"))])

    @step
    def republish(self, node: str) -> None:
        """Its slice is deleted and comes back, as when its kubelet restarts."""
        self._announce_change("slices")
        self._pools[node].withdraw()
        self._pools[node].add_slice(self._devices[node])

    @step
    def claim(self, name: str, count: int = 1, *, big: bool = False, part: str = "", template: bool = False) -> None:
        """For so many devices. `big` asks for 40Gi or more, and `part` for a `half` or a `quarter` of a card."""
        request = partitions(part, count) if part else Request(count, memory="40Gi" if big else "")
        if part:
            self._dra.add_class(request.of)
        self._claims[name] = self._dra.claim(request, name=self._take(name), template=template)

    @step
    def pod(self, name: str, *claims: str) -> None:
        """It names these claims or templates."""
        patch = self._dra.using(*(self._claims[each] for each in claims))
        self._pods[name] = self.world.submit(self.world.pod(self._take(name), patch=patch))

    @step
    def end(self, pod: str, how: str = "delete") -> None:
        """It is deleted, or with `succeed` or `fail` it ends so if it runs. A claim that it named stays."""
        phase = {"succeed": "Succeeded", "fail": "Failed"}.get(one_of(how, "delete", "succeed", "fail"))
        with self.world.frozen():
            now = self.world.state.latest(uid_of(self._pods[pod])) or {}
            is_gone = self.world.state.is_gone(uid_of(self._pods[pod]))
        if not (phase or is_gone):
            self.world.stage.delete(now, grace=0)
        elif phase and not is_gone and phase_of(now) == "Running":
            self.world.kubelet.finish(now, phase)

    def _add(self, name: str, devices: list[Device]) -> None:
        self._devices[name] = devices
        self._pools[name] = self._dra.add_node(devices, name=self._take(name))
        self._nodes[name] = self._pools[name].node

    def _add_like(self, node: str, name: str) -> None:
        if name == node:  # its slice has stayed
            self._nodes[name] = self.world.nodes.add(name=self._take(name))
        else:
            self._add(name, self._devices[node])

    def _come_to_rest(self) -> None:
        if self._fault and self._fault.kind != LISTEN:
            self.expected = step_rules.AFTER_A_FAULT
        super()._come_to_rest()

    def _before_judging(self) -> None:
        """A pod fits no node until the claim controller has made its claims, and so nothing would seem to be owed."""
        with self.world.frozen():
            state = self.world.state
            waiting = [pod for pod in self._pods.values() if not state.is_gone(uid_of(pod))]
            waiting = [pod for pod in waiting if phase_of(state.latest(uid_of(pod)) or pod) == "Pending"]
        if waiting:
            self._dra.await_claims(waiting)

    def _turn_under_denial(self, fault: Fault) -> None:
        with self.world.blocking_probes():
            self._settle()

    def _rule(self, requirement: str, what: str) -> Condition:
        return step_rules.owes_nothing(requirement, what)

    def _allowance(self, requirement: str) -> tuple[float, float]:
        return 0, 0

    def _fill(self, node: str) -> list[Obj]:
        self.world.unsupported("The fault `fill` is not for claims: the kit would race the scheduler for a device.")
