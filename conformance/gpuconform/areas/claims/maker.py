"""Creates classes, claims and VMs in the target's dialect, for scenarios and for probes."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.areas.claims.objects import Claim, GpuClass, Start, Template, Vm
from gpuconform.engine.world import World
from gpuconform_clusters.api import ApiError, retrying
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.kubevirt import DENIED, KubeVirt, Reference
from gpuconform_fixtures.objects import merge_patch, name_of, namespace_of


class ClaimMaker:
    def __init__(self, world: World) -> None:
        self.world = world
        self.dialect = world.target.tables[ClaimsDialect]
        self.kubevirt = KubeVirt(world.stage, self.dialect.spelling)
        self._vm_serial, self._pod_serial = itertools.count(1), itertools.count(1)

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

    def submit(self, claim: Claim, *, labels: Mapping[str, str] = {}) -> Obj | None:
        """None if admission denies it."""
        try:
            return self._create(claim, labels)
        except ApiError as error:
            if error.status not in DENIED:
                raise
            self.world.stage.journal.note("denied", text=f"claim {claim.name}: {error}")
            return None

    def insist(self, *claims: Claim, labels: Mapping[str, str] = {}) -> None:
        """Creates those that do not exist. They fit, so a denial only means that admission has not seen the room."""
        for claim in claims:
            if not self.world.holds(claim.exists):
                retrying(lambda error: error.status in DENIED, self.world.timing.first_contact)(
                    self._create, claim, labels
                )

    def _create(self, claim: Claim, labels: Mapping[str, str]) -> Obj:
        obj = self.dialect.new_claim(claim.name, claim.namespace, claim.gpu_class.name, claim.count)
        return self.world.stage.create(merge_patch(obj, {"metadata": {"labels": labels}}))

    def vm(
        self,
        *entries: Claim | Template,
        name: str = "",
        run_strategy: str = "Manual",
        labels: Mapping[str, str] = {},
        volumes: Sequence[Obj] = (),
    ) -> Vm:
        """A stopped VM that names these claims, in their namespace. Settle before relying on its being known."""
        name = name or f"vm{next(self._vm_serial)}"
        namespace = next((each.namespace for each in entries if isinstance(each, Claim)), self.world.namespace)
        references, claims = self._resolve(entries, name, namespace)
        defined = self.kubevirt.define(
            name,
            namespace,
            references,
            run_strategy=run_strategy,
            labels=labels,
            volumes=[name_of(each) for each in volumes],
        )
        return Vm(defined.obj, references, claims)

    def edit(self, vm: Vm, *entries: Claim | Template) -> Vm:
        """Makes a VM name these claims instead."""
        references, claims = self._resolve(entries, vm.name, namespace_of(vm.obj))
        return Vm(self.kubevirt.redefine(vm, references).obj, references, claims)

    def _resolve(
        self, entries: Sequence[Claim | Template], vm: str, namespace: str
    ) -> tuple[list[Reference], list[Claim]]:
        claims = [
            each if isinstance(each, Claim) else Claim(self.template_name(vm, i), namespace, each.gpu_class, each.count)
            for i, each in enumerate(entries)
        ]
        references = [
            claim.reference if claim is entry else replace(claim.reference, name="")
            for claim, entry in zip(claims, entries, strict=True)
        ]
        return references, claims

    def template_name(self, vm: str, index: int) -> str:
        return self.dialect.keys.template_name.format(vmi=vm, index=index)

    def launch(self, vmi: Obj, *, patch: Obj | None = None) -> Start:
        """Gives a VMI its gated launcher pod."""
        pod = self.world.pod(f"launcher-{name_of(vmi)}-{next(self._pod_serial)}", patch=patch)
        pod = merge_patch(pod, {"metadata": {"namespace": namespace_of(vmi)}})
        return Start(vmi, self.kubevirt.launch(vmi, pod).pod)

    def start(self, vm: Vm, *, patch: Obj | None = None) -> Start:
        return self.launch(self.kubevirt.create_vmi(vm), patch=patch)
