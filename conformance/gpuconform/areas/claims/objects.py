"""What the `claims` fixture hands to a scenario: classes, claims, VMs and their starts, each with its conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpuconform.areas.claims import conditions as checks
from gpuconform.areas.claims import start_conditions
from gpuconform.areas.common import pods
from gpuconform.judge.conditions import Condition, all_of, any_of
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures import kubevirt
from gpuconform_fixtures.objects import name_of, one_of, uid_of


@dataclass(frozen=True, eq=False)
class GpuClass:
    obj: Obj
    resource: str

    @property
    def name(self) -> str:
        return name_of(self.obj)

    @property
    def is_gone(self) -> Condition:
        return pods.is_gone(self.obj)

    def offers(self, *, free: int, most: int) -> Condition:
        return checks.class_offers(self.name, free, most)

    def has_room_for(self, units: int) -> Condition:
        return checks.has_room(self.resource, units)


@dataclass(frozen=True)
class Template:
    """An entry of a VM that asks the controller to make a claim."""

    gpu_class: GpuClass
    count: int = 1


class Members:
    """Conditions on one claim or on several. Those named `is_` are about every one, and `has_` about any."""

    @property
    def members(self) -> Sequence[Claim]:
        raise NotImplementedError

    def _each(self, check: Callable[..., Condition], *arguments: str) -> list[Condition]:
        return [check(claim.namespace, claim.name, *arguments) for claim in self.members]

    def is_in_phase(self, phase: str) -> Condition:
        return all_of(*self._each(checks.in_phase, one_of(phase, "Pending", "Bound", "Attached", "Lost")))

    @property
    def is_lost(self) -> Condition:
        return self.is_in_phase("Lost")

    @property
    def is_held(self) -> Condition:
        return all_of(*self._each(checks.held))

    @property
    def is_on_one_node(self) -> Condition:
        return checks.together(self.members[0].namespace, [claim.name for claim in self.members])

    def is_on(self, node: Obj) -> Condition:
        return all_of(*self._each(checks.on_node, name_of(node)))

    def is_waiting(self, reason: str = "") -> Condition:
        return all_of(*(self._each(checks.waiting_for, reason) if reason else self._each(checks.waiting)))

    def has_member_on(self, node: Obj) -> Condition:
        return any_of(*self._each(checks.on_node, name_of(node)))

    @property
    def has_held_member(self) -> Condition:
        return any_of(*self._each(checks.held))

    @property
    def has_lost_member(self) -> Condition:
        return any_of(*self._each(checks.in_phase, "Lost"))

    @property
    def has_waiting_member(self) -> Condition:
        return any_of(*self._each(checks.waiting))


@dataclass(frozen=True)
class Claim(Members):
    """It may not exist: admission can deny an order, and a template claim is made later."""

    name: str
    namespace: str
    gpu_class: GpuClass
    count: int

    @property
    def members(self) -> Sequence[Claim]:
        return (self,)

    @property
    def exists(self) -> Condition:
        return checks.exists(self.namespace, self.name)

    @property
    def has_attachment(self) -> Condition:
        return checks.attached(self.namespace, self.name)

    def is_attached_to(self, vm: Vm) -> Condition:
        return checks.attached_to(self.namespace, self.name, vm.name)

    def records(self, node: Obj) -> Condition:
        """Held there, or Lost from there."""
        return checks.records_node(self.namespace, self.name, name_of(node))

    def rejects(self, node: Obj) -> Condition:
        return checks.rejects(self.namespace, self.name, name_of(node))

    def is_made_for(self, start: Start) -> Condition:
        return start_conditions.made_for(self.namespace, self.name, uid_of(start.vmi))

    @property
    def reference(self) -> kubevirt.Reference:
        gpu_class = self.gpu_class
        return kubevirt.Reference(
            name=self.name, class_name=gpu_class.name, resource=gpu_class.resource, count=self.count
        )


@dataclass(frozen=True)
class Vm(kubevirt.Vm, Members):
    claims: Sequence[Claim]
    """One for each entry, templates included."""

    @property
    def members(self) -> Sequence[Claim]:
        return self.claims

    @property
    def name(self) -> str:
        return name_of(self.obj)

    @property
    def vmi_is_denied(self) -> Condition:
        return start_conditions.vmi_denied(self.name)


@dataclass(frozen=True)
class Start(kubevirt.Instance):
    @property
    def is_released(self) -> Condition:
        return start_conditions.released(uid_of(self.pod), name_of(self.pod))

    def is_released_on(self, node: Obj) -> Condition:
        return start_conditions.released_on(uid_of(self.pod), name_of(self.pod), name_of(node))

    @property
    def is_half_released(self) -> Condition:
        return start_conditions.half_released(uid_of(self.pod), name_of(self.pod))

    def has_gate(self, gate: str) -> Condition:
        return start_conditions.has_gate(uid_of(self.pod), name_of(self.pod), gate)

    @property
    def vmi_is_deleted(self) -> Condition:
        return start_conditions.vmi_deleted(uid_of(self.vmi), name_of(self.vmi))

    @property
    def pod_is_deleted(self) -> Condition:
        return pods.is_evicted(self.pod)

    def has_more_claims_made_than(self, count: int) -> Condition:
        return start_conditions.made_more_than(uid_of(self.vmi), name_of(self.vmi), count)
