"""Hypothesis makes the choices from which a planner writes its plans."""

import itertools
from collections.abc import Iterator

import hypothesis
import hypothesis.configuration
from hypothesis import strategies as st

from gpuconform.config.target import Target
from gpuconform.engine.plans import Plan, Planner
from gpuconform_clusters.cache import cache_folder

_BATCH = 60


def plans(target: Target, planner: type[Planner], seed: int) -> Iterator[Plan]:
    """With no plan twice, and the same for the same seed. It ends only if the planner has nothing new to offer."""

    @st.composite
    def strategy(draw: st.DrawFn) -> Plan:
        return Plan(planner).of(planner(lambda options: draw(st.sampled_from(options)), target).write())

    hypothesis.configuration.set_hypothesis_home_dir(cache_folder() / "hypothesis")  # and not the user's folder
    seen: set[str] = set()
    for batch in itertools.count():
        known = len(seen)
        for plan in _examples(strategy(), f"{seed}/{planner.name}/{batch}"):
            if str(plan) not in seen:
                seen.add(str(plan))
                yield plan
        if len(seen) == known:
            return


def _examples(strategy: st.SearchStrategy[Plan], seed: str) -> list[Plan]:
    """Hypothesis begins with the simplest, and follows an example with near copies. A run is too dear for either."""
    found: list[Plan] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_BATCH,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(plan: Plan) -> None:
        found.append(plan)

    collect()
    return found[10::5] if len(found) == _BATCH else found
