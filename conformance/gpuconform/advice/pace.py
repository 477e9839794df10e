"""Times an implementation's start and its cycle, and says what `[timing]` they call for."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.config.timing import Timing
from gpuconform.engine.first_probes import await_service
from gpuconform.engine.registry import fixtures
from gpuconform.engine.runner import ScenarioRunner, need_programs, started_cluster
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_fixtures.stage import KitError

_SAMPLES = 5
_PATIENCE = 120
"""What is being measured may be slower than the target's own limits."""


class Pace(NamedTuple):
    cycle: float
    """From the submission of a small piece of work until it is served, when the last one has just been."""
    start: float

    def timing(self, now: Timing) -> dict[str, float]:
        """The keys that have to be raised. None is ever lowered, since back-offs are not measured."""
        deadline = max(now.deadline, math.ceil(10 * self.cycle))
        wanted = {
            "deadline": deadline,
            "cap": 3 * deadline * (deadline > now.deadline),
            "startup": math.ceil(3 * self.start) * (3 * self.start > deadline),
            "quiet": round(1.5 * self.cycle, 1) * (self.cycle > now.quiet),
            "blocked-probe": math.ceil(3 * self.cycle),
        }
        return {key: value for key, value in wanted.items() if value > getattr(now, key.replace("-", "_"))}


def measure(options: Options, target: Target) -> Pace:
    """Raises StartError if the implementation serves nothing."""
    limits = {"deadline": max(target.timing.deadline, _PATIENCE)}
    target = dataclasses.replace(
        target, file=target.file.model_copy(update={"timing": target.timing.model_copy(update=limits)})
    )
    probed = [
        each
        for each in fixtures().values()
        if target.tables.claims(each.area) and each.role not in NODE_ROLES and target.has_role(each.role)
    ]
    if not probed:
        return Pace(0, 0)
    need_programs(options, target)
    names = [each.fixture_name for each in probed]
    with (
        started_cluster(options, target, worker="") as cluster,
        ScenarioRunner(options, target, cluster, names) as runner,
    ):
        harness = runner.harness
        if harness.unresponsive:
            raise StartError("\n".join(dict.fromkeys(harness.unresponsive.values())))

        def serve(before: Callable[[], None] = lambda: None) -> float:
            began = time.monotonic()
            before()
            await_service(harness, probed)
            return time.monotonic() - began

        try:
            turns = [serve() for _ in range(_SAMPLES)]
            harness.require_restart()
            return Pace(max([statistics.median(turns), *harness.gpu_pace.values()]), serve(harness.prepare))
        except (ApiError, KitError) as error:
            raise StartError(cluster.trouble() or str(error)) from None
