"""What `explore` checks, in a form that every run has."""

from collections.abc import Callable
from pathlib import Path

from gpuconform import requirement
from gpuconform.areas.claims.conditions import in_phase, together
from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.planner import ClaimPlanner
from gpuconform.areas.claims.steps import ClaimSteps
from gpuconform.areas.common.corpus import Stored, read_corpus
from gpuconform.engine.world import World

Move = Callable[[ClaimSteps, str], None]
ABSENCES = {"not-ready": (ClaimSteps.down, ClaimSteps.up), "deleted": (ClaimSteps.remove, ClaimSteps.rejoin)}


@requirement("SET-20", cases=ABSENCES, needs=["restart"])
def test_restart_after_the_node_of_a_set_was_away(world: World, claims: Claims, case: tuple[Move, Move]) -> None:
    leave, come_back = case
    with ClaimSteps(world) as do:
        do.node("n1", 2)
        do.check()
        do.claim("a")
        do.claim("b")
        do.vm("vm", "a", "b")
        world.given(is_held := together(world.namespace, ["a", "b"]))
        do.check()
        leave(do, "n1")
        world.given(in_phase(world.namespace, "a", "Lost"))
        do.check()
        come_back(do, "n1")
        do.restart()
        world.given(is_held)


@requirement("SET-21", cases=read_corpus(ClaimPlanner, Path(__file__).parents[1] / "corpus.toml"))
def test_generated_claims(world: World, claims: Claims, case: Stored) -> None:
    case.run(world)
