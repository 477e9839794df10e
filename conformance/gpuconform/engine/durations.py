"""How long each requirement is going to take, from what every machine that has the kit knows alike."""

import collections
from collections.abc import Iterable

from gpuconform.config.target import Target
from gpuconform.config.waivers import Waiver
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.scenario import Scenario

_UNRECORDED = 4.0
"""For each scenario of a requirement that has no recorded duration."""


def expected_seconds(scenarios: Iterable[Scenario], target: Target) -> dict[str, float]:
    """A recorded run had short graces, so the target's own are added, and a deadline for each failure that it lists."""
    recorded = {id_: seconds for area in installed_areas() for id_, seconds in area.durations.items()}
    seconds = collections.defaultdict[str, float](float)
    waivers = filter(None, map(Waiver.parse, target.file.expected_failures))
    failing = collections.Counter(each.requirement for each in waivers if not each.within)
    for scenario in (each for each in scenarios if each.round <= 1):
        id_ = scenario.requirement.id
        if target.why_unsupported(scenario.requirement):
            seconds[id_] = 0
            continue
        seconds.setdefault(id_, recorded.get(id_, 0) + failing[id_] * target.timing.deadline)
        waits = scenario.outlasts(target) if scenario.outlasts else 0
        seconds[id_] += _UNRECORDED * (id_ not in recorded) + waits * (waits <= target.timing.longest_wait)
    return dict(seconds)
