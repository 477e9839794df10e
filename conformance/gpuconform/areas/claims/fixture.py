"""The `claims` fixture: classes, claims and VMs in the target's dialect, and the mishaps that befall their nodes."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

from gpuconform.areas.claims import conditions as checks
from gpuconform.areas.claims.maker import ClaimMaker
from gpuconform.areas.claims.objects import Claim, GpuClass, Start, Vm
from gpuconform.areas.claims.probes import ClaimProbes
from gpuconform.areas.claims.table import ClaimsTiming
from gpuconform.areas.claims.volumes import add_bound_volume
from gpuconform.areas.common.outages import TAINT
from gpuconform.engine.faulting import Fault
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.api import ApiError, ignoring
from gpuconform_clusters.kinds import NODE, POD, Kind, Obj
from gpuconform_fixtures.faults.rules import Request, Rule, writes
from gpuconform_fixtures.kubevirt import DENIED
from gpuconform_fixtures.nodes import timestamp
from gpuconform_fixtures.objects import POOL_LABEL, name_of
from gpuconform_fixtures.stage import KitError

IDLE_RECHECK = 30
"""How late a controller may notice that a grace has run out."""


class Claims(Fixture, ClaimMaker):
    fixture_name = "claims"
    area = "claims"
    role = "controller"
    probe_may_stay = True

    def __init__(self, world: World) -> None:
        Fixture.__init__(self, world)
        ClaimMaker.__init__(self, world)
        self.timing = world.timing.of(ClaimsTiming)
        spelling = self.dialect.spelling
        self._refuse_real_kubevirt(spelling.vm.api_version)
        world.stage.record(spelling.claim, self.dialect.class_kind, spelling.vm, spelling.vmi)
        world.progress_kinds.add(spelling.claim.key)
        self._controls = itertools.count(1)
        self._probes = ClaimProbes(self)
        world.probes.append(self._probes.send)

    def first_probe(self) -> Condition:
        return self._probes.send(self.world.stage.name("claim-probe"))

    def _refuse_real_kubevirt(self, api_version: str) -> None:
        if self.world.stage.cluster.has_controllers:
            with ignoring(403, 404):
                if any(self.world.stage.api.items(Kind(api_version, "KubeVirt", "kubevirts"))):
                    self.world.not_run("It needs a cluster without KubeVirt, whose part the kit plays itself.")

    # Classes and nodes

    @functools.cached_property
    def gpu(self) -> GpuClass:
        """The class that is meant where none is named. On a cordon, it moves."""
        return self.add_class("gpu")

    def node(self, units: int, *classes: GpuClass, name: str = "", labels: Mapping[str, str] = {}) -> Obj:
        """A node with this many units of each class."""
        resources = {each.resource: units for each in classes or (self.gpu,)}
        return self.world.nodes.add(resources, name=name, labels=labels)

    def resize(self, node: Obj, units: int) -> None:
        self.world.nodes.set_resources(node, {self.gpu.resource: units})

    def taint(self, node: Obj) -> None:
        self.world.nodes.set_taints(node, [TAINT])

    def deselect(self, node: Obj) -> None:
        self.world.nodes.label(node, {POOL_LABEL: None})

    def take_down(self, node: Obj) -> None:
        """The node has not been Ready for far longer than the grace."""
        self.world.nodes.set_ready(node, False, seconds_ago=self.timing.lost_capacity_grace + 300)

    def silence(self, node: Obj) -> None:
        """As `take_down`, but its kubelet has stopped reporting, so nobody knows whether the node is Ready."""
        since = timestamp(self.timing.lost_capacity_grace + 300)
        ready = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}
        times = {"lastHeartbeatTime": since, "lastTransitionTime": since}
        self.world.stage.patch(node, {"status": {"conditions": [ready | times]}}, "status")

    def interrupt(self, node: Obj) -> Condition:
        """The node has not been Ready for a fifth of the grace. Returns the condition that the grace still runs."""
        grace = self.timing.lost_capacity_grace
        running = self.world.within(grace * 4 / 5, "the lost-capacity grace")
        self.world.nodes.set_ready(node, False, seconds_ago=grace / 5 - 1)  # a timestamp is cut to whole seconds
        return running

    def in_time(self, running: Condition) -> None:
        """What has just come about counts only if this period still runs. Otherwise the scenario is inconclusive."""
        self.world.wait("given", running, 0)

    def allow_for(self, grace: float, what: str) -> float:
        """The time to add to a deadline for a grace that cannot be backdated. Too long a one is `not-run`."""
        self.world.need_wait(grace, what)
        return grace + IDLE_RECHECK

    # Claims

    def order(self, name: str, count: int = 1, gpu_class: GpuClass | None = None, *, fits: bool = False) -> Claim:
        """A new claim. Admission may deny it, unless the scenario knows that it `fits`."""
        claim = Claim(name, self.world.namespace, gpu_class or self.gpu, count)
        if fits:
            self.insist(claim)
        else:
            self.submit(claim)
        return claim

    def queue(self, *names: str, count: int = 1, in_turn: bool = False) -> list[Claim]:
        """Orders that exist and wait, even where admission denies one that does not fit. No node may have room for one.

        With `in_turn`, each is older than the next. Claims that already wait or are Lost must need more than `count`.
        """
        orders = [Claim(name, self.world.namespace, self.gpu, count) for name in names]

        def arrivals() -> Iterator[Claim]:
            for order in orders:
                if in_turn and order is not orders[0]:
                    self.world.next_second()
                yield order

        if not all(map(self.submit, arrivals())):
            with self._room_on_loan(orders):
                for order in arrivals():
                    self.insist(order)
            self.world.settle()
            self.world.given(all_of(*(order.is_in_phase("Pending") for order in orders)))
        return orders

    @contextlib.contextmanager
    def _room_on_loan(self, orders: Sequence[Claim]) -> Iterator[None]:
        """Room that admission sees, and that these orders cannot take: their status writes fail until it is gone."""
        world = self.world
        with contextlib.ExitStack() as refusals:
            nodes = [self.node(order.count, name=f"loan-{order.name}") for order in orders]
            world.settle()
            for order in orders:
                refusals.enter_context(
                    world.refusing(self.dialect.claim_kind.new(order.name, order.namespace), "status")
                )
            yield
            for node in nodes:
                world.nodes.delete(node)
            self.take_turn()

    def hold(
        self, node: Obj, *names: str, count: int = 1, gpu_class: GpuClass | None = None, namespace: str = ""
    ) -> list[Claim]:
        """Claims that are held on a node. No other node may have room for them, or the choice would be policy."""
        claims = [Claim(name, namespace or self.world.namespace, gpu_class or self.gpu, count) for name in names]
        self.insist(*claims)
        self.world.given(all_of(*(claim.is_on(node) for claim in claims)))
        return claims

    def held(self, name: str, *, room: int = 1, gpu_class: GpuClass | None = None) -> tuple[Claim, Obj]:
        """A claim of one unit, held on a new node that has `room` units."""
        node = self.node(room, gpu_class or self.gpu)
        return self.hold(node, name, gpu_class=gpu_class)[0], node

    def lost(self, *names: str, count: int = 1) -> list[Claim]:
        """Claims whose node is deleted. No other node may have room for one of them."""
        node = self.node(len(names) * count)
        claims = self.hold(node, *names, count=count)
        self.world.nodes.delete(node)
        self.world.given(all_of(*(claim.is_lost for claim in claims)))
        return claims

    def read(self, claim: Claim) -> Obj:
        """The claim's latest recorded version."""
        with self.world.frozen():
            obj = self.world.state.get(self.dialect.claim_kind, claim.name, claim.namespace)
        if obj is None:
            raise KitError(f"The scenario could not go on, because claim {claim.name} does not exist.")
        return obj

    def node_of(self, claim: Claim) -> Obj:
        """Stands for the node that holds the claim now."""
        return NODE.new(checks.held_on(self.read(claim)))

    def delete(self, claim: Claim, *, linger: bool = False) -> None:
        """With `linger`, a finalizer of the kit's keeps it terminating."""
        obj = self.read(claim)
        if linger:
            finalizers = [*obj["metadata"].get("finalizers", ()), "gpuconform.io/linger"]
            self.world.stage.patch(obj, {"metadata": {"finalizers": finalizers}})
        self.world.stage.delete(obj)

    def backdate_rejections(self, claim: Claim) -> None:
        obj = self.read(claim)
        over = [{**each, "until": timestamp(5)} for each in checks.status_of(obj).get("rejectedNodes") or ()]
        self.world.stage.patch(obj, {"status": {"rejectedNodes": over}}, "status")

    # VMs

    def attach(self, vm: Vm) -> Obj:
        """The first half of a start: a VMI that has the VM's claims, and no pod yet."""
        vmi = self.kubevirt.create_vmi(vm)
        self.world.given(vm.is_in_phase("Attached"))
        return vmi

    def volume(self, name: str, terms: list[Obj]) -> Obj:
        """For `vm(volumes=)`: one that is bound, on the nodes that match one of these node selector terms."""
        return add_bound_volume(self.world, name, terms)

    def has_admission(self, vm: Vm) -> bool:
        """Whether the target admits VMIs itself, which the history then says. The VM's claims have to be free."""
        found = self.kubevirt.has_admission(vm)
        text = (
            "the target has admission for VMIs" if found else "the target has no admission for VMIs: the kit plays it"
        )
        self.world.stage.journal.note("admission", by="target" if found else "kit", text=text)
        return found

    def start_unless_denied(self, vm: Vm) -> Start | None:
        try:
            vmi = self.kubevirt.create_vmi(vm)
        except ApiError as error:
            if error.status not in DENIED:
                raise
            self.world.stage.journal.note("denied", vmi=vm.name, text=f"VMI {vm.name}: {error}")
            return None
        return self.launch(vmi)

    def pinned(self, vm: Vm, node: Obj) -> Start:
        """A VMI whose pod is released onto the node, and not scheduled."""
        start = self.start(vm)
        self.world.given(start.is_released_on(node) & vm.is_in_phase("Attached"))
        return start

    def running(self, vm: Vm, node: Obj) -> Start:
        start = self.pinned(vm, node)
        self.kubevirt.run(start, name_of(node))
        return start

    # Faults

    @contextlib.contextmanager
    def failing(self, claim: Claim) -> Iterator[None]:
        """Refuses status writes to a claim. Before the fault is lifted, the controller gets a turn to run into it."""
        with self.world.refusing(self.read(claim), "status"):
            yield
            self.take_turn()

    @contextlib.contextmanager
    def failing_releases(self) -> Iterator[None]:
        with self.world.refusing(POD.new("*", self.world.namespace), "update"):
            yield

    def take_turn(self) -> None:
        """What is left of `settle` under a fault, which may stall every claim and so every probe.

        The controller has run into the fault, and has then begun a pass or run into it again. It takes two nudges: the
        pass that answers the first may have read the nodes before the kit's last write.
        """
        world = self.world
        for fault in world.faults:
            fault.await_hit()
        if not all(world.happens(self._probes.nudge(), deadline=world.timing.blocked_probe) for _ in range(2)):
            for fault in world.faults:
                fault.await_another_hit()
        world.wait_for_quiet()

    def control(self) -> None:
        """For a scenario that leaves nothing waiting: an order of a new class is held on a new node."""
        gpu_class = self.add_class(f"control{next(self._controls)}")
        self.node(1, gpu_class)
        self.world.control(self.order(gpu_class.name.rpartition("-")[2], gpu_class=gpu_class, fits=True).is_held)

    def conflicts(self, claims: Sequence[Claim]) -> contextlib.AbstractContextManager[Fault]:
        """Answers the first status write to these claims with 409, and then one in every three. The seed says which."""
        names, is_status = (
            {claim.name for claim in claims},
            writes(self.dialect.claim_kind.plural, subresource="status"),
        )
        later = [hit for _ in range(64) for hit in self.world.random.sample([True, False, False], 3)]
        pattern = itertools.cycle([True, False, False, *later])  # so that even a single write runs into the fault

        def matches(request: Request) -> bool:
            return is_status(request) and request.name in names and next(pattern)

        return self.world.failing(Rule(matches, status=409, times=None), "answer 409 to a third of the status writes")
