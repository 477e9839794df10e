"""Probes for a scheduler: small pods with a node of their own.

A probe selects a label that was written just before it. Nodes reach a scheduler in order, so one that serves the probe
has seen every earlier change of a node, and every earlier pod. Where a fixture has offered a `GpuPath`, a probe asks
for a GPU too, since a scheduler may serve such pods in another queue, or at another pace.
"""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from gpuconform.areas.common.pods import is_bound
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import POOL_LABEL, PROBE_LABEL, merge_patch
from gpuconform_fixtures.stage import KitError

ROOM = 16
"""How many probes that ask for a GPU one node takes."""


@dataclass(frozen=True)
class GpuPath:
    limits: Mapping[str, int | str]
    add_node: Callable[..., Obj]
    """Takes `name` and `labels`, and adds a node with room for `ROOM` such pods."""


class SchedulerProbes(Fixture):
    """`world.fixture(SchedulerProbes)` makes `settle` go through the scheduler."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._serial = itertools.count(1)
        self._pool = {POOL_LABEL: world.stage.name("probes")}
        self._labels = {**self._pool, PROBE_LABEL: "true"}
        self._traffic: Condition | None = None
        self._node: Obj | None = None
        self._path: GpuPath | None = None
        self._prepare: Callable[[Obj], Obj] | None = None
        self._patches: list[Obj] = []
        self._may_ask = not world.is_own  # the kit cannot know what further GPUs would do to a user's scenario
        self._room: int | None = None
        self._starts = world.starts
        world.before_probes.append(self._make_room)
        world.probes.append(self.send)

    def offer(self, fixture: type[Fixture], path: GpuPath) -> None:
        """The first offer counts. A target that did not serve the fixture's sample work gets plain probes."""
        if self._may_ask and self._path is None and fixture.fixture_name in self.world.harness.gpu_pace:
            self._path = path

    def prepare_with(self, fixture: type[Fixture], prepare: Callable[[Obj], Obj]) -> None:
        """For probes that need objects of their own. `prepare` makes them on a node, and returns the pod's patch."""
        if fixture.fixture_name in self.world.harness.gpu_pace:
            self._prepare = prepare

    def ask_for_no_gpu(self) -> None:
        """For a scenario in which GPUs anywhere in the cluster count. Call it before the first settle."""
        if self._room is not None:
            raise KitError("Probes have GPUs already, which would disturb the scenario.")
        self._may_ask, self._path = False, None

    def label_nodes(self, labels: Mapping[str, str]) -> None:
        """For a scheduler that uses only nodes with these."""
        self._labels |= labels
        if self._node:
            self.world.nodes.label(self._node, labels)

    def send(self) -> Condition:
        patch = self._patches.pop() if self._patches else {}
        if self._path is None or not self._room:
            return self._send({}, patch)
        self._room -= 1
        return self._send(self._path.limits, patch)

    def send_first(self) -> Condition:
        return self._send({}, prefix=self.world.stage.name("probe"))

    def send_traffic(self) -> None:
        """For a scheduler that looks at its gangs only when another pod passes through it."""
        if self._traffic is None or self.world.holds(self._traffic):
            self._some_node()
            self._traffic = self._submit(f"traffic-{next(self._serial)}", {}, {})

    def _make_room(self) -> None:
        """A plain probe goes first, or one that asks for a GPU could come before its room is known, and be parked."""
        is_short = (self._room or 0) < 2
        is_new = bool(self._path) and (is_short or self._starts != self.world.starts)
        if self._path and is_new:
            if is_short:
                self._node, self._room = self._path.add_node(**self._next_node()), ROOM
            self._starts = self.world.starts
            self.world.sleep(self.world.timing.until_a_node_is_known)
        if self._prepare:
            self._patches = [self._prepare(self._some_node()) for _ in range(2)]
        if is_new or self._prepare:
            self.world.await_probe(self._send({}))

    def _next_node(self) -> dict[str, Any]:
        name = f"probes{next(self._serial)}" if self._node else "probes"
        return {"name": name, "labels": self._labels}

    def _some_node(self) -> Obj:
        self._node = self._node or self.world.nodes.add(**self._next_node())
        return self._node

    def _send(self, limits: Mapping[str, int | str], more: Obj | None = None, prefix: str = "probe") -> Condition:
        node, number = self._some_node(), str(next(self._serial))
        mark = {f"{PROBE_LABEL}-{number}": "true"}  # a key of its own, so that a late probe can still be served
        self.world.nodes.label(node, mark)
        return self._submit(f"{prefix}-{number}", mark, limits, more)

    def _submit(
        self, name: str, selector: dict[str, str], limits: Mapping[str, int | str], more: Obj | None = None
    ) -> Condition:
        patch = {"metadata": {"labels": {PROBE_LABEL: "true"}}, "spec": {"nodeSelector": self._pool | selector}}
        return is_bound(
            self.world.submit(self.world.pod(name, limits, patch=merge_patch(patch, more or {})), wait=False)
        )
