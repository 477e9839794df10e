"""What `sweep` and `explore` check, in a form that every run has."""

from pathlib import Path

from gpuconform import requirement
from gpuconform.areas.common.corpus import Stored, read_corpus
from gpuconform.areas.common.pods import binds
from gpuconform.areas.share.fixture import Shares
from gpuconform.areas.share.planner import SharePlanner
from gpuconform.areas.share.steps import ShareSteps
from gpuconform.engine.world import World


@requirement("SHARE-60", needs=["restart"])
def test_restart_after_a_node_was_away_and_a_pod_failed(world: World, shares: Shares) -> None:
    with ShareSteps(world) as do:
        do.node("n1", 11)
        do.pods("first", 7)
        world.given(binds(1))
        do.check()
        do.down("n1")
        do.check()
        do.up("n1")
        do.end("first", "fail")
        do.check()
        do.pods("second", 11)
        do.restart()
        world.given(binds(2))


@requirement("SHARE-61", cases=read_corpus(SharePlanner, Path(__file__).parents[1] / "corpus.toml"))
def test_generated_shares(world: World, shares: Shares, case: Stored) -> None:
    case.run(world)
