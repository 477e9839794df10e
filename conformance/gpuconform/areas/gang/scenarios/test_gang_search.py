"""What `sweep` and `explore` check, in a form that every run has."""

from collections.abc import Callable
from pathlib import Path

from gpuconform import requirement
from gpuconform.areas.common.corpus import Stored, read_corpus
from gpuconform.areas.common.pods import binds
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.planner import GangPlanner
from gpuconform.areas.gang.steps import GangSteps
from gpuconform.engine.world import World

Move = Callable[[GangSteps, str], None]
ABSENCES = {"not-ready": (GangSteps.down, GangSteps.up), "deleted": (GangSteps.remove, GangSteps.rejoin)}


@requirement("GANG-50", cases=ABSENCES, needs=["restart"])
def test_restart_after_a_node_was_away(world: World, gangs: Gangs, case: tuple[Move, Move]) -> None:
    leave, come_back = case
    with GangSteps(world) as do:
        do.node("n1", 2)
        do.node("n2", 1)
        do.pods("first", 3)
        world.given(binds(3))
        do.check()
        do.end("first")
        leave(do, "n1")
        do.check()
        come_back(do, "n1")
        do.check()
        do.gang("second", 3)
        do.restart()
        world.given(binds(6), extra=gangs.bearable_hold)


@requirement("GANG-51", cases=read_corpus(GangPlanner, Path(__file__).parents[1] / "corpus.toml"))
def test_generated_gangs(world: World, gangs: Gangs, case: Stored) -> None:
    case.run(world)
