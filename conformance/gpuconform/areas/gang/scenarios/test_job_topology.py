"""A gang that requires one rack, or one block, is placed in one, stays in it, and evicts only for one."""

from collections.abc import Sequence

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.scenarios.test_job_volumes import on
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, LOW
from gpuconform.areas.gang.shape import Subgroups
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import node_of, uid_of

Layout = Sequence[tuple[str, Sequence[int]]]
"""Each rack's block, and the GPUs of its nodes."""
ONE_FITS: dict[str, tuple[str, Layout]] = {
    "rack": ("rack", [("hall", [3]), ("hall", [2, 2]), ("hall", [3])]),
    "block": ("block", [("east", [3]), ("west", [2]), ("west", [2])]),
}


@requirement("TOPO-01", cases=ONE_FITS)
def test_gang_is_bound_in_the_one_domain_that_has_room(world: World, gangs: Gangs, case: tuple[str, Layout]) -> None:
    level, layout = case
    for number, (block, gpus) in enumerate(layout, 1):
        gangs.add_rack(f"rack{number}", gpus, block=block)
    world.settle()
    gang = gangs.submit(size=4, within=level)
    gangs.eventually(gang.has_bound(4))
    world.expect(gang.is_within(level))


@requirement("TOPO-02")
def test_gang_that_fits_no_rack_is_not_spread_over_two(world: World, gangs: Gangs) -> None:
    gangs.add_rack("rack1", [3])
    gangs.add_rack("rack2", [3])
    world.settle()
    gang = gangs.submit(size=4, within="rack")
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_rack("rack2", [1])
    world.expect(gangs.control(gang, bound=True).is_within("rack"))


@requirement("TOPO-03")
def test_subgroup_that_fits_no_rack_keeps_the_gang_waiting(world: World, gangs: Gangs) -> None:
    gangs.add_rack("rack1", [3])
    gangs.add_rack("rack2", [1])
    world.settle()
    gang = gangs.submit_subgroups(Subgroups(count=2, size=2, needed=2, within="rack"))
    with world.never(gang.has_admitted_member):
        world.settle()
    gangs.add_rack("rack2", [1])
    world.expect(gangs.control(gang, bound=True).has_subgroups_within("rack"))


@requirement("TOPO-04", needs=["restart"])
def test_replacement_stays_in_the_rack_of_its_gang_after_a_restart(world: World, gangs: Gangs) -> None:
    replace_a_member_whose_rack_is_full(world, gangs, restart=True)


@requirement("TOPO-04")
def test_replacement_stays_in_the_rack_of_its_gang(world: World, gangs: Gangs) -> None:
    replace_a_member_whose_rack_is_full(world, gangs, restart=False)


def replace_a_member_whose_rack_is_full(world: World, gangs: Gangs, *, restart: bool) -> None:
    gangs.add_rack("rack1", [1, 1])
    gangs.add_rack("rack2", [1, 1])
    world.settle()
    gang = gangs.submit(size=2, within="rack")
    gangs.running(gang)
    world.given(gang.is_within("rack"))
    lost = gang.members[0]
    with world.frozen():
        node = world.state.get(NODE, node_of(world.state.latest(uid_of(lost)) or lost)) or {}
    world.nodes.cordon(node)
    world.settle()
    with world.never(gang.spans("rack")):
        world.kubelet.finish(lost, "Failed")
        if restart:
            world.restart("scheduler")
        world.settle()
        (replacement,) = gang.add()

    def afresh() -> Condition:
        gang.delete_member(replacement)
        gang.add()
        return gang.has_bound(2) | gang.is_removed

    world.nodes.cordon(node, False)
    if world.holds(gang.is_removed):
        gang.delete()
        gangs.control(gangs.submit(size=2, within="rack"))
    else:
        world.control(gang.has_bound(2) | gang.is_removed, extra=gangs.bearable_hold, fallback=afresh)


@requirement("TOPO-05")
def test_gang_evicts_from_the_rack_that_it_can_have(world: World, gangs: Gangs) -> None:
    """The first victims, whichever way a scheduler goes through the nodes, may be in the rack that it cannot have."""
    mixed, lower = gangs.add_rack("rack1", [2, 2]), gangs.add_rack("rack2", [2, 2])
    nodes = {"equal": mixed[:1], "mixed": mixed[1:], "lower": lower}
    holders = [
        gangs.singles(2, name=f"{name}{n}", priority=HIGH if name == "equal" else LOW, patch=on(node))
        for name, some in nodes.items()
        for n, node in enumerate(some)
    ]
    gangs.running(*holders)
    gang = gangs.submit(size=4, within="rack", priority=HIGH)
    gangs.eventually(gang.has_bound(4))
    world.expect(gang.is_within("rack"))


@requirement("TOPO-06", cases={"preemption": "atomic-preemption", "reclaim": "atomic-reclaim"})
def test_nobody_is_evicted_for_a_gang_that_fits_no_rack(world: World, gangs: Gangs, case: str) -> None:
    """A gang that does fit a rack goes first, or a scheduler that ignores all such gangs would pass."""
    gangs.need(case)
    for number in range(1, 5):
        gangs.add_rack(f"rack{number}", [2])
    other: Obj = {"queue": gangs.add_queue("other")} if case == "atomic-reclaim" else {"priority": LOW}
    priority = HIGH if "priority" in other else None
    world.priority_class(HIGH)
    world.settle()
    gangs.running(fitting := gangs.submit(size=2, name="fitting", within="rack"))
    fitting.delete()
    holders = gangs.singles(8, name="holders", **other)
    gangs.running(holders)
    with world.never(holders.has_evicted_member):
        gang = gangs.submit(size=3, within="rack", priority=priority)
    gang.delete()
    gangs.control(gangs.submit(size=3, priority=priority))
