"""The work. Each workload fills its nodes exactly or nearly, so a scheduler that does not count is caught."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from gpuconform.areas.common.pods import binds
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.share.fixture import Shares
from gpuconform.config.target import Target
from gpuconform.engine.world import World

GANG_SIZES = (2, 4, 8, 16)
_LOW, _HIGH = 10, 50
_BATCH = 100

Backlog = Callable[[], int]
"""Creates the pods that are timed, and returns how many."""


@dataclass(frozen=True)
class Size:
    nodes: int
    pods: int
    seed: int

    @property
    def gpus_each(self) -> int:
        return math.ceil(self.pods / self.nodes)


@dataclass(frozen=True)
class Workload:
    name: str
    prepare: Callable[[World, Size], Backlog]
    fixture: str
    area: str
    feature: str = "core"
    proof: str = ""
    """A requirement that a target has to pass first, because the work alone cannot show that it is done properly."""

    def why_not(self, target: Target) -> str | None:
        if not target.tables.claims(self.area):
            return f"The target has no [{self.area}] table."
        if not target.has_role("scheduler"):
            return "The target has no scheduler."
        if not target.tables.claims(self.area, self.feature):
            return f"The target does not claim the feature {self.feature}."
        return None


def _singles(gangs: Gangs, count: int, priority: int | None = None) -> int:
    """In batches, so that the kit does not keep a second copy of every pod."""
    for done in range(0, count, _BATCH):
        gangs.singles(min(_BATCH, count - done), priority=priority, wait=False)
    return count


def _add_room(world: World, size: Size) -> Gangs:
    gangs = world.fixture(Gangs)
    gangs.add_room([size.gpus_each] * size.nodes)
    return gangs


def _pods(world: World, size: Size) -> Backlog:
    world.kubelet.runs_pods = False
    gangs = _add_room(world, size)
    return lambda: _singles(gangs, size.pods)


def _gangs(world: World, size: Size) -> Backlog:
    world.kubelet.runs_pods = False
    gangs = _add_room(world, size)

    def backlog() -> int:
        left, choices = size.pods, random.Random(size.seed)
        while left:
            members = min(choices.choice(GANG_SIZES), left)
            gangs.submit(size=members, wait=False)
            left -= members
        return size.pods

    return backlog


def _shares(world: World, size: Size) -> Backlog:
    """A card for every two pods, and no pod asks for more than half of one, so any policy finds room."""
    shares = world.fixture(Shares)
    cards = math.ceil(size.gpus_each / 2) if shares.can_share() else size.gpus_each
    for _ in range(size.nodes):
        shares.add_node(*[16] * cards)

    def backlog() -> int:
        choices = random.Random(size.seed)
        for _ in range(size.pods):
            shares.submit_each(choices.choice((6, 7, 8)))
        return size.pods

    return backlog


def _preemption(world: World, size: Size) -> Backlog:
    """Every GPU is taken, and a quarter as many pods of higher priority arrive."""
    gangs = _add_room(world, size)
    world.priority_class(_HIGH)
    world.settle()
    world.given(binds(_singles(gangs, size.gpus_each * size.nodes, _LOW)))
    world.kubelet.wait_until_idle()
    return lambda: _singles(gangs, math.ceil(size.pods / 4), _HIGH)


WORKLOADS = {
    each.name: each
    for each in (
        Workload("pods", _pods, "gangs", "gang"),
        Workload("gangs", _gangs, "gangs", "gang", proof="GANG-02"),
        Workload("shares", _shares, "shares", "share"),
        Workload("preemption", _preemption, "gangs", "gang", "preemption"),
    )
}
