"""One pass in the making: the cluster as it will be once the writes decided so far have landed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from gpuconform_reference.claims.model import Claim, Graces, Key, Pod, Pool, Snapshot, Vmi
from gpuconform_reference.claims.writes import SetStatus, Write

Timers = Mapping[Hashable, float]
"""When each trouble that carries no time of its own was first seen. Losing them only starts the graces again."""


class Draft:
    def __init__(self, snapshot: Snapshot, graces: Graces, timers: Timers, now: float) -> None:
        self.graces = graces
        self.now = now
        self.writes: list[Write] = []
        self.timers: dict[Hashable, float] = {}
        """To be handed to the next pass."""
        self.wake_at: float | None = None
        """When the next grace runs out."""
        self._earlier_timers = timers

        self.claims = {claim.key: claim for claim in sorted(snapshot.claims, key=lambda claim: claim.seniority)}
        self.classes = {gpu_class.name: gpu_class for gpu_class in snapshot.classes}
        self.nodes = {node.name: node for node in snapshot.nodes}
        self.vms = {vm.key: vm for vm in snapshot.vms}
        self.vmis = {vmi.key: vmi for vmi in snapshot.vmis}

        self.held = Counter[Pool]()
        self._held_for = Counter[tuple[Key, Pool]]()
        for claim in snapshot.claims:
            self._count(claim, +1)

        self.launchers = defaultdict[Key, list[Pod]](list)
        self._requested = defaultdict[Pool, Counter[Key | None]](Counter)
        self._index_pods(snapshot)

    def _index_pods(self, snapshot: Snapshot) -> None:
        listed_by = {(uid, vmi.uid): vmi.key for vmi in snapshot.vmis for uid in vmi.active_pods}
        for pod in snapshot.pods:
            vmi = next((listed_by[pod.uid, owner] for owner in pod.owners if (pod.uid, owner) in listed_by), None)
            if vmi:
                self.launchers[vmi].append(pod)
            for resource, units in pod.requests.items():
                self._requested[pod.node, resource][vmi] += units

    def _count(self, claim: Claim, sign: int) -> None:
        if claim.held:
            self.held[self.pool(claim)] += sign * claim.count
            self._held_for[(claim.namespace, claim.attached_to), self.pool(claim)] += sign * claim.count

    def pool(self, claim: Claim, node: str | None = None) -> Pool:
        gpu_class = self.classes.get(claim.class_name)
        return node or claim.node, gpu_class.resource if gpu_class else ""

    def allocatable(self, pool: Pool) -> int:
        node, resource = pool
        return self.nodes[node].allocatable.get(resource, 0) if node in self.nodes else 0

    def uncovered(self, pool: Pool, vmi: Key | None) -> int:
        """What a VMI's pods request beyond its held claims. With no VMI, what all other pods request."""
        covered = self._held_for[vmi, pool] if vmi else 0
        return max(0, self._requested[pool][vmi] - covered)

    def free(self, pool: Pool) -> int:
        used_by_pods = sum(self.uncovered(pool, vmi) for vmi in self._requested[pool])
        return self.allocatable(pool) - self.held[pool] - used_by_pods

    def vmi_of(self, claim: Claim) -> Vmi | None:
        """The VMI that a claim is attached to, if it exists. A namesake does not inherit a template claim."""
        vmi = self.vmis.get((claim.namespace, claim.attached_to))
        return vmi if vmi and claim.template_of in (None, vmi.uid) else None

    def claims_of(self, vmi: Vmi) -> list[Claim]:
        return [claim for claim in self.claims.values() if self.vmi_of(claim) is vmi]

    def is_pinned(self, vmi: Vmi) -> bool:
        return any(not pod.gated and not pod.deleting for pod in self.launchers[vmi.key])

    def update(self, claim: Claim, **changes: Any) -> None:
        """Write a claim's status, unless that would change nothing."""
        before = self.claims[claim.key]
        after = replace(before, **changes)
        if after != before:
            self._count(before, -1)
            self._count(after, +1)
            self.claims[claim.key] = after
            self.writes.append(SetStatus(after))

    def forget(self, claim: Claim) -> None:
        self._count(self.claims.pop(claim.key), -1)

    def has_passed(self, moment: float) -> bool:
        """Whether a moment has come. If not, the controller wakes up for it."""
        if moment > self.now:
            self.wake_at = min(moment, self.wake_at or moment)
        return moment <= self.now

    def has_lasted(self, trouble: Hashable, grace: float) -> bool:
        """Whether every pass for a whole grace has asked about this trouble."""
        since = self.timers[trouble] = self._earlier_timers.get(trouble, self.now)
        return self.has_passed(since + grace)
