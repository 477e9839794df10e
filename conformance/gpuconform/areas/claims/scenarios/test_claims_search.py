"""What `explore` checks, in a form that every run has."""

from pathlib import Path

from gpuconform import requirement
from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.planner import ClaimPlanner
from gpuconform.areas.common.corpus import Stored, read_corpus
from gpuconform.engine.world import World


@requirement("SET-21", cases=read_corpus(ClaimPlanner, Path(__file__).parents[1] / "corpus.toml"))
def test_generated_claims(world: World, claims: Claims, case: Stored) -> None:
    case.run(world)
