"""What is known of a run before it starts: what its kind of cluster can never stage, and what it has to wait out."""

import collections
from collections.abc import Collection, Iterable, Iterator, Sequence

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine.registry import areas_of
from gpuconform.engine.scenario import Scenario
from gpuconform_clusters.node_roles import NODE_ROLES, title_of

_SHORTEST_ANNOUNCED = 10


def why_beyond_cluster(needs: Collection[str], target: Target, options: Options) -> str:
    """Only for this may a MUST be `not-run` in a run that ends with status 0."""
    lacks = {}
    if options.cluster == "existing":
        lacks = {
            **{role: f"it runs no {title_of(role)} on a simulated node" for role in NODE_ROLES},
            "restart": "it does not stop or start the implementation",
            "proxy": "the fault proxy is not in front of the implementation",
        }
    if yours := min(target.external.intersection(needs), default=""):
        lacks = dict.fromkeys(
            ("restart", "proxy"), f"you run the {yours}, so the kit cannot restart it or give it faults"
        )
    if options.nvml == "real":
        lacks |= dict.fromkeys(("chosen-cards", "simulated-node"), "real cards cannot be chosen, or made to fail")
    return next((why for need, why in lacks.items() if need in needs), "")


def forecast(scenarios: Iterable[Scenario], target: Target, options: Options, workers: int) -> Iterator[str]:
    claimed = [each for each in scenarios if not target.why_unsupported(each.requirement)]
    beyond: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for scenario in claimed:
        if why := why_beyond_cluster(scenario.all_needs, target, options):
            beyond[why][scenario.requirement.id] = None
    if beyond:
        who = "With --external, the kit" if target.external else f"The {options.cluster} cluster"
        yield f"{who} can never stage some scenarios of these, so the run may be partial:"
        yield from (f"  {', '.join(sorted(ids))}: {why}." for why, ids in beyond.items())
    yield from _waits(claimed, target, workers)
    used = {name for each in claimed for name in each.fixtures}
    for area in areas_of(target):
        yield from area.notices(target, used)


def _waits(scenarios: Sequence[Scenario], target: Target, workers: int) -> Iterator[str]:
    longest = target.timing.longest_wait
    waits = [(each.requirement.id, each.outlasts(target)) for each in scenarios if each.outlasts]
    if waits := sorted((id_, seconds) for id_, seconds in waits if _SHORTEST_ANNOUNCED <= seconds <= longest):
        total = sum(seconds for _, seconds in waits)
        least = max(total / workers, *(seconds for _, seconds in waits))
        each = ", ".join(dict.fromkeys(f"{id_} {seconds:g} s" for id_, seconds in waits))
        adds = f"{total:.0f} s" if least == total else f"{least:.0f} to {total:.0f} s"
        yield f"Waiting out the graces and timeouts that the target declares takes {adds}: {each}."
