"""Probes for a scheduler: small pods with a node of their own.

A probe selects a label that was written just before it. Nodes reach a scheduler in order, so one that serves the probe
has seen every earlier change of a node, and every earlier pod.
"""

import functools
import itertools

from gpuconform.areas.common.pods import is_bound
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import POOL_LABEL, PROBE_LABEL


class SchedulerProbes(Fixture):
    """`world.fixture(SchedulerProbes)` makes `settle` go through the scheduler."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._serial = itertools.count(1)
        self._pool = {POOL_LABEL: world.stage.name("probes")}
        self._traffic: Condition | None = None
        world.probes.append(self.send)

    def send(self) -> Condition:
        number = str(next(self._serial))
        mark = {f"{PROBE_LABEL}-{number}": "true"}  # a key of its own, so that a late probe can still be served
        self.world.nodes.label(self._node, mark)
        return self._submit(f"probe-{number}", mark)

    def send_traffic(self) -> None:
        """For a scheduler that looks at its gangs only when another pod passes through it."""
        if self._traffic is None or self.world.holds(self._traffic):
            assert self._node
            self._traffic = self._submit(f"traffic-{next(self._serial)}", {})

    @functools.cached_property
    def _node(self) -> Obj:
        return self.world.nodes.add(name="probes", labels={**self._pool, PROBE_LABEL: "true"})

    def _submit(self, name: str, selector: dict[str, str]) -> Condition:
        patch = {"metadata": {"labels": {PROBE_LABEL: "true"}}, "spec": {"nodeSelector": self._pool | selector}}
        return is_bound(self.world.submit(self.world.pod(name, patch=patch), wait=False))
