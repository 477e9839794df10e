"""The `claims` fixture: classes, claims and VMs in the target's dialect, and the mishaps that befall their nodes."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpuconform.checks import claims as checks
from gpuconform.drivers import Driver
from gpuconform.drivers.claims_objects import Claim, GpuClass, Start, Template, Vm
from gpuconform.drivers.claims_probes import ClaimProbes
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.api import ApiError, ignoring, retrying
from gpuconform_clusters.kinds import NODE, POD, Kind, Obj
from gpuconform_fixtures.faults.rules import Request, Rule, writes
from gpuconform_fixtures.kubevirt import KubeVirt
from gpuconform_fixtures.nodes import timestamp
from gpuconform_fixtures.objects import POOL_LABEL, merge_patch, name_of
from gpuconform_fixtures.stage import KitError

if TYPE_CHECKING:
    from gpuconform.target.model import Target
    from gpuconform.world import World

IDLE_RECHECK = 30
"""How late a controller may notice that a grace has run out."""
TAINT = {"key": "gpuconform.io/maintenance", "effect": "NoSchedule"}
_DENIED = (400, 403, 422)


class Claims(Driver):
    area = "claims"
    role = "controller"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        assert world.target.areas.claims_dialect
        self.dialect = world.target.areas.claims_dialect
        spelling = self.dialect.spelling
        self._refuse_real_kubevirt(spelling.vm.api_version)
        world.stage.record(spelling.claim, self.dialect.class_kind, spelling.vm, spelling.vmi)
        world.progress_kinds.add(spelling.claim.key)
        self.kubevirt = KubeVirt(world.stage, spelling)
        self._probes = ClaimProbes(self)
        self._vm_serial, self._pod_serial = itertools.count(1), itertools.count(1)
        world.probes.append(self._probes.send)

    @classmethod
    def crds(cls, target: Target) -> list[Obj]:
        return target.areas.claims_dialect.crds() if target.areas.claims_dialect else []

    def hello(self) -> Condition:
        return self._probes.send()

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

    def add_class(
        self,
        name: str,
        *,
        stay: bool = False,
        resource: str = "",
        selector: Mapping[str, str] = {},
        labels: Mapping[str, str] = {},
    ) -> GpuClass:
        """A class of the scenario's nodes, with a resource name of its own unless one is given."""
        nodes, resource = self.world.nodes, resource or f"gpuconform.io/{name}"
        full = self.world.stage.name(name)
        obj = self.dialect.new_class(full, resource, {**nodes.selector, **selector}, [nodes.toleration], stay)
        return GpuClass(self.world.stage.create(merge_patch(obj, {"metadata": {"labels": labels}})), resource)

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
        self.world.nodes.set_ready(node, False, seconds_ago=self.world.timing.lost_capacity_grace + 300)

    def interrupt(self, node: Obj) -> Condition:
        """The node has not been Ready for a fifth of the grace. Returns the condition that the grace still runs."""
        grace = self.world.timing.lost_capacity_grace
        running = self.within(grace * 4 / 5, "the lost-capacity grace")
        self.world.nodes.set_ready(node, False, seconds_ago=grace / 5 - 1)  # a timestamp is cut to whole seconds
        return running

    def within(self, seconds: float, what: str) -> Condition:
        """Holds for so long from now. With it, a `never` forbids only what comes too early, however slow the kit is."""
        return checks.before(round(self.world.stage.journal.now() + seconds, 4), what)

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

    def submit(self, claim: Claim, *, labels: Mapping[str, str] = {}) -> Obj | None:
        """None if admission denies it."""
        try:
            return self._create(claim, labels)
        except ApiError as error:
            if error.status not in _DENIED:
                raise
            self.world.stage.journal.note("denied", text=f"claim {claim.name}: {error}")
            return None

    def insist(self, *claims: Claim, labels: Mapping[str, str] = {}) -> None:
        """Creates those that do not exist. They fit, so a denial only means that admission has not seen the room."""
        for claim in claims:
            if not self.world.holds(claim.exists):
                retrying(lambda error: error.status in _DENIED, self.world.timing.first_contact)(
                    self._create, claim, labels
                )

    def _create(self, claim: Claim, labels: Mapping[str, str]) -> Obj:
        obj = self.dialect.new_claim(claim.name, claim.namespace, claim.gpu_class.name, claim.count)
        return self.world.stage.create(merge_patch(obj, {"metadata": {"labels": labels}}))

    def hold(self, node: Obj, *names: str, count: int = 1, gpu_class: GpuClass | None = None) -> list[Claim]:
        """Claims that are held on a node. No other node may have room for them, or the choice would be policy."""
        claims = [Claim(name, self.world.namespace, gpu_class or self.gpu, count) for name in names]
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

    def vm(
        self, *entries: Claim | Template, name: str = "", run_strategy: str = "Manual", labels: Mapping[str, str] = {}
    ) -> Vm:
        """A stopped VM that names these claims. Settle before relying on its being known."""
        name, namespace = name or f"vm{next(self._vm_serial)}", self.world.namespace
        claims = [
            each
            if isinstance(each, Claim)
            else Claim(self.template_name(name, i), namespace, each.gpu_class, each.count)
            for i, each in enumerate(entries)
        ]
        references = [
            claim.reference if claim is entry else replace(claim.reference, name="")
            for claim, entry in zip(claims, entries, strict=True)
        ]
        defined = self.kubevirt.define(name, namespace, references, run_strategy=run_strategy, labels=labels)
        return Vm(defined.obj, references, claims)

    def template_name(self, vm: str, index: int) -> str:
        return self.dialect.keys.template_name.format(vmi=vm, index=index)

    def attach(self, vm: Vm) -> Obj:
        """The first half of a start: a VMI that has the VM's claims, and no pod yet."""
        vmi = self.kubevirt.create_vmi(vm)
        self.world.given(vm.is_in_phase("Attached"))
        return vmi

    def launch(self, vmi: Obj, *, patch: Obj | None = None) -> Start:
        """The second half: the gated launcher pod."""
        pod = self.world.pod(f"launcher-{name_of(vmi)}-{next(self._pod_serial)}", patch=patch)
        return Start(vmi, self.kubevirt.launch(vmi, pod).pod)

    def start(self, vm: Vm, *, patch: Obj | None = None) -> Start:
        return self.launch(self.kubevirt.create_vmi(vm), patch=patch)

    def start_unless_denied(self, vm: Vm) -> Start | None:
        with ignoring(*_DENIED):
            return self.start(vm)
        return None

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
        """What is left of `settle` under a fault, which may stall every claim and so every probe."""
        self.world.happens(self._probes.nudge(), deadline=self.world.timing.blocked_probe)
        self.world.wait_for_quiet()

    def conflicts(self, claims: Sequence[Claim]) -> contextlib.AbstractContextManager[Rule]:
        """Answers one in every three status writes to these claims with 409. The seed says which."""
        names, is_status = (
            {claim.name for claim in claims},
            writes(self.dialect.claim_kind.plural, subresource="status"),
        )
        pattern = itertools.cycle([hit for _ in range(64) for hit in self.world.random.sample([True, False, False], 3)])

        def matches(request: Request) -> bool:
            return is_status(request) and request.name in names and next(pattern)

        return self.world.proxy.applying(Rule(matches, status=409, times=None))
