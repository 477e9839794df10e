"""The `dra` fixture: nodes with devices, and pods with claims, for the target's scheduler."""

import itertools
from collections.abc import Callable, Sequence

from gpuconform.areas.common.pods import is_gone, is_in_phase
from gpuconform.areas.common.probes import SchedulerProbes
from gpuconform.areas.dra import conditions as checks
from gpuconform.areas.dra.kinds import CLAIM, CLASS, FINALIZER, KINDS, SLICE, TEMPLATE, VERSION
from gpuconform.areas.dra.objects import Consumer, Pool, slice_spec
from gpuconform.areas.dra.reading import allocation_of, existing_claims, is_protected, may_start
from gpuconform.areas.dra.shapes import DRIVER, Device, Request, Wish, allocation_on, claim_spec, class_spec, gpus
from gpuconform.areas.dra.table import DraSection
from gpuconform.areas.gang.public import Gangs
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of, any_of
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.kinds import NAMESPACE, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import PROBE_LABEL, is_probe, merge_patch, name_of, uid_of

_ADMIN_LABEL = "resource.kubernetes.io/admin-access"
_SERVES_NO_CLAIM = (
    "Before the first scenario, the scheduler did not bind a pod with one claim for a free device. That may be the one "
    "cause of whatever did not pass of DRA: is DRA switched on in it? Probes have no claims in this run."
)


class Dra(Fixture):
    """Publishes devices as a driver would, and submits pods that claim them."""

    fixture_name = "dra"
    area = "dra"
    sample_requirement = "DRA-01"
    probe_may_stay = True

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._need_api()
        self._serial, self._probe_serial = itertools.count(1), itertools.count(1)
        self._classes: set[str] = set()
        self._unsettled: list[Obj] = []
        world.before_probes.append(self._unsettled.clear)
        self._probes = world.fixture(SchedulerProbes)
        self._probes.prepare_with(Dra, self._prepare_probe)
        if world.state.header["requirement"] and self.fixture_name not in world.harness.gpu_pace:
            world.stage.cluster.notes.append(_SERVES_NO_CLAIM)
        world.stage.record(*KINDS)
        world.stage.spelt_out |= {SLICE, CLASS}
        self._allocated: set[str] = set()
        world.stage.journal.listeners.append(self._note_progress)
        world.kubelet.may_start.append(lambda pod: may_start(world.state, pod))

    def first_probe(self) -> Condition:
        return self._probes.send_first()

    def sample_work(self, count: int) -> Callable[[], Condition]:
        self.add_node(count)
        return lambda: self.submit().is_served

    def claims(self, feature: str) -> bool:
        """Whether the target claims a feature of `[dra]`."""
        return self.world.target.tables.claims(self.area, feature)

    def need(self, feature: str) -> None:
        """Makes the scenario `unsupported` unless it does."""
        if not self.claims(feature):
            self.world.unsupported(f"The target does not claim the feature {feature}.")

    # Devices

    def add_node(self, devices: int | Sequence[Device] | None, *, name: str = "") -> Pool:
        """A node with one slice of these devices, or of so many equal ones. With None it has no slice yet."""
        pool = Pool(self.world, self.world.nodes.add(name=name))
        listed = gpus(devices) if isinstance(devices, int) else devices
        for type_ in dict.fromkeys(("gpu", *(each.type for each in listed or ()))):
            self.add_class(type_)
        if listed is not None:
            pool.add_slice(listed)
        return pool

    def add_class(self, name: str, *, type: str = "") -> None:
        """It selects the devices whose `type` is its name, or the one given. `add_node` adds those of its devices."""
        if name not in self._classes:
            self._classes.add(name)
            self.world.stage.create(CLASS.new(self.world.stage.name(name), spec=class_spec(type or name)))

    # Claims and pods

    def new_claim(self, *wishes: int | Wish, name: str = "", match: str = "", template: bool = False) -> Obj:
        """A claim or a template that is not created yet. A number stands for a request for so many devices.

        With `match`, all its devices have to have one value of that attribute.
        """
        requests = [Request(each) if isinstance(each, int) else each for each in wishes or (1,)]
        spec, name = claim_spec(requests, self.world.stage.name, match), name or f"claim-{next(self._serial)}"
        kind, spec = (TEMPLATE, {"spec": spec}) if template else (CLAIM, spec)
        return kind.new(name, self.world.namespace, labels=self._queue_label(), spec=spec)

    def claim(self, *wishes: int | Wish, name: str = "", match: str = "", template: bool = False) -> Obj:
        """As `new_claim`, and creates it."""
        if any(isinstance(each, Request) and each.admin for each in wishes):
            self.world.stage.patch(
                NAMESPACE.new(self.world.namespace), {"metadata": {"labels": {_ADMIN_LABEL: "true"}}}
            )
        claim = self.world.stage.create(self.new_claim(*wishes, name=name, match=match, template=template))
        self._unsettled.append(claim)
        return claim

    def using(self, *claims: Obj) -> Obj:
        """The patch that gives a pod, or each member of a gang, these claims or templates."""
        keys = {CLAIM.kind: "resourceClaimName", TEMPLATE.kind: "resourceClaimTemplateName"}
        entries = [{"name": f"c{n}", keys[each["kind"]]: name_of(each)} for n, each in enumerate(claims, 1)]
        used = {"resources": {"claims": [{"name": each["name"]} for each in entries]}}
        return {"spec": {"resourceClaims": entries, "containers": [merge_patch(self.world.container("main"), used)]}}

    def submit(
        self, *claims: int | Request | Obj, name: str = "", on: Pool | None = None, priority: int = 0
    ) -> Consumer:
        """A pod with these claims or templates, by default for one device.

        A number or a request gets a claim of its own. With `on`, the pod selects that node. Its `priority` evicts
        nothing. If a claim is newer than the last settle, it settles first, since only DRA-07 asks what becomes of a
        pod that overtakes its claim.
        """
        name = name or f"pod-{next(self._serial)}"
        made = [
            each if isinstance(each, dict) else self.claim(each, name=f"{name}-claim" + f"-{n}" * (len(claims) > 1))
            for n, each in enumerate(claims or (1,), 1)
        ]
        if any(each in self._unsettled for each in made):
            self.world.settle()
        patch = merge_patch(self.using(*made), self.selecting(on) if on else {})
        if priority:
            patch["spec"]["priorityClassName"] = self.world.priority_class(priority, preempts=False)
        return Consumer(self.world.submit(self.world.pod(name, patch=patch)))

    def submit_together(self, requests: Sequence[int | Request]) -> list[Consumer]:
        """A pod for each, as fast as they can be created. The scheduler has seen their claims before."""
        names = [f"pod-{next(self._serial)}" for _ in requests]
        claims = {name: self.claim(each, name=f"{name}-claim") for name, each in zip(names, requests, strict=True)}
        self.world.settle()
        pods = [self.world.pod(name, patch=self.using(claim)) for name, claim in claims.items()]
        return [Consumer(self.world.submit(pod, wait=False)) for pod in pods]

    def selecting(self, pool: Pool) -> Obj:
        """The patch that confines a pod to a node."""
        return {"spec": {"nodeSelector": {"kubernetes.io/hostname": name_of(pool.node)}}}

    def plant(self, pool: Pool, device: Device) -> Obj:
        """A claim with no pod, to which the kit allocates a device as another scheduler would. Settle afterwards."""
        node = name_of(pool.node)
        claim = self.world.stage.create(
            merge_patch(self.new_claim(name="planted"), {"metadata": {"finalizers": [FINALIZER]}})
        )
        result = {"request": "r1", "driver": DRIVER, "pool": node, "device": device.name}
        return self.world.stage.patch(claim, {"status": {"allocation": allocation_on(node, [result])}}, "status")

    def hold(self, *claims: int | Request | Obj, name: str = "holder", on: Pool | None = None) -> Consumer:
        """Preparation: submits a pod, and returns when it runs and the scheduler has seen that."""
        holder = self.submit(*claims, name=name, on=on)
        self.world.given(holder.is_served)
        self.world.given(is_in_phase(holder.pod, "Running"))
        self.world.settle()
        return holder

    def await_claims(self, pods: Sequence[Obj]) -> None:
        """Returns when the claim controller has made the claims of these pods from their templates."""
        self.world.given(all_of(*(Consumer(pod).has_claims for pod in pods)))

    def delete(self, *consumers: Consumer, keep_claims: bool = False) -> None:
        """Deletes the pods, and returns when they are gone. Their claims stay, for the claim controller to clear.

        It never clears one that was allocated without the finalizer, so that is deleted too, unless `keep_claims`.
        """
        for each in consumers:
            self.world.stage.delete(each.pod)
        self.world.given(all_of(*(is_gone(each.pod) for each in consumers)))
        with self.world.frozen():
            claims = {uid_of(c): c for each in consumers for c in existing_claims(self.world.state, each.pod)}
        for claim in claims.values():
            if allocation_of(claim) and not (is_protected(claim) or keep_claims):
                self.world.stage.delete(claim)

    # Judging

    def count_served(self, consumers: Sequence[Consumer], count: int) -> Condition:
        """The condition that at least so many are bound with their devices, and are not gone."""
        return checks.count_served({uid_of(each.pod): name_of(each.pod) for each in consumers}, count)

    def split(self, consumers: Sequence[Consumer]) -> tuple[list[Consumer], list[Consumer]]:
        """Those that are bound, and the others."""
        with self.world.frozen():
            bound = [each for each in consumers if self.world.holds(each.is_bound)]
        return bound, [each for each in consumers if each not in bound]

    def keep_waiting(self, *consumers: Consumer) -> None:
        """Gives the scheduler its turn, and fails if one is bound or gets a device. A control has to follow."""
        with self.world.never(any_of(*(each.has_begun for each in consumers))):
            self.world.settle()

    def _note_progress(self, _: Entry) -> None:
        """Only a claim's first allocation, or a scheduler that allocates and clears for ever would never be late."""
        change = self.world.state.change
        is_allocated = change and change.kind == CLAIM.key and allocation_of(change.new) and not is_probe(change.new)
        if change and is_allocated and uid_of(change.new) not in self._allocated:
            self._allocated.add(uid_of(change.new))
            self.world.mark_progress()

    def _queue_label(self) -> dict[str, str]:
        key = self.world.target.tables[DraSection].queue_label
        return {key: self.world.fixture(Gangs).main_queue} if key else {}

    def _prepare_probe(self, node: Obj) -> Obj:
        """Each kind reaches a scheduler in order, so one that serves this probe has seen every earlier object."""
        stage, name, labels = self.world.stage, f"probe-{next(self._probe_serial)}", {PROBE_LABEL: "true"}
        spec = slice_spec(node, stage.name(name), [Device("probe", type=name)])
        stage.create(CLASS.new(stage.name(name), labels=labels, spec=class_spec(name)), wait=False)
        stage.create(SLICE.new(stage.name(name), labels=labels, spec=spec), wait=False)
        claim = merge_patch(self.new_claim(Request(of=name), name=name), {"metadata": {"labels": labels}})
        return self.using(stage.create(claim, wait=False))

    def _need_api(self) -> None:
        try:
            self.world.stage.api.kind_of(CLAIM.new(""))
        except ApiError as error:
            if error.status != 404:
                raise
            self.world.not_run(f"The cluster does not serve {VERSION}, which came with Kubernetes 1.34.")
