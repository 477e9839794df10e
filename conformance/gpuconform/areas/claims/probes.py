"""Probes for a claim controller: orders of one unit, on a node and in a class of their own.

A controller watches each kind apart, and sees each in order. So a probe shows that earlier writes of a kind were seen
only if it cannot be served without a later write of that kind:

    nodes, claims   the order needs a unit that the node was given just before it
    classes         after a class came or went, the order is of a new class
    pods, VMIs      a gated VMI names an earlier order, and its pod is released
    VMs             a VM names an earlier order and a Lost claim that fits nowhere, and the order turns Lost

The last two rest on requirements that the controller may break. If they get no answer, time stands in for them.
"""

import functools
import itertools
import time

from gpuconform.areas.claims.conditions import touched
from gpuconform.areas.claims.maker import ClaimMaker
from gpuconform.areas.claims.objects import Claim, GpuClass, Start
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import POOL_LABEL, PROBE_LABEL, is_probe, name_of, uid_of

_MARK = {PROBE_LABEL: "true"}
_TOO_MANY = 100_000


class ClaimProbes:
    def __init__(self, claims: ClaimMaker) -> None:
        self._claims = claims
        self._world = world = claims.world
        self._pool = {POOL_LABEL: world.stage.name("claim-probes")}
        self._serial = itertools.count(1)
        self._class: GpuClass | None = None
        self._units = 0
        self._latest: Claim | None = None
        self._sent = 0.0
        self._unproven: set[str] = set()
        self._kinds = {
            POD.key: "pods",
            claims.dialect.spelling.vmi.key: "pods",
            claims.dialect.spelling.vm.key: "vms",
            claims.dialect.class_kind.key: "classes",
        }
        self._is_second = False
        world.stage.journal.listeners.append(self._notice)

    def send(self, name: str = "") -> Condition:
        """A settle sends two. The first one's order serves the longer proofs, and the second comes after those."""
        if self._is_second and self._latest:
            patience = max(self._world.timing.blocked_probe, 5 * (time.monotonic() - self._sent))
            if self._take("vms"):
                self._prove_vms(self._latest, patience)
            if self._take("pods"):
                self._prove_pods(self._latest, patience)
        self._is_second = not self._is_second
        if self._take("classes") or self._class is None:
            self._class, self._units = self._new_class(), 0
        self._units += 1
        self._sent = time.monotonic()
        self._world.nodes.set_resources(self._node, {self._class.resource: self._units})
        self._latest = Claim(name or self._name(), self._world.namespace, self._class, 1)
        self._claims.insist(self._latest, labels=_MARK)
        return self._latest.is_held

    def nudge(self) -> Condition:
        """For while a fault may block every order: a new class, which the controller protects as it begins a pass."""
        obj = self._new_class().obj
        return touched(uid_of(obj), name_of(obj), obj["metadata"]["resourceVersion"])

    def _notice(self, entry: Entry) -> None:
        change = self._world.state.change
        if entry["type"] == "settling":
            self._is_second = False
        elif change and change.kind in self._kinds and not is_probe(change.new):
            kind = self._kinds[change.kind]
            if kind != "classes" or change.old is None or change.starts_deletion:
                self._unproven.add(kind)

    def _take(self, kind: str) -> bool:
        with self._world.frozen():
            found = kind in self._unproven
            self._unproven.discard(kind)
        return found

    def _name(self) -> str:
        return f"claim-probe-{next(self._serial)}"

    @functools.cached_property
    def _node(self) -> Obj:
        return self._world.nodes.add(name="claim-probes", labels={**self._pool, **_MARK})

    def _new_class(self) -> GpuClass:
        return self._claims.add_class(self._name(), selector=self._pool, labels=_MARK)

    def _prove_vms(self, order: Claim, patience: float) -> None:
        anchor = Claim(self._name(), order.namespace, order.gpu_class, _TOO_MANY)
        created = self._claims.submit(anchor, labels=_MARK)
        if created is None:
            self._world.sleep(self._world.timing.quiet)
            return
        self._world.stage.patch(created, {"status": {"phase": "Lost", "nodeName": name_of(self._node)}}, "status")
        self._claims.vm(anchor, order, name=self._name(), labels=_MARK)
        self._world.happens(order.is_lost, deadline=patience)
        self._world.stage.delete(created)  # so that no probe is left waiting ahead of the scenario's own claims

    def _prove_pods(self, order: Claim, patience: float) -> None:
        vm = self._claims.vm(order, name=self._name(), labels=_MARK)
        start: Start = self._claims.start(vm, patch={"spec": {"nodeSelector": self._pool}})
        self._world.happens(start.is_released, deadline=patience)
