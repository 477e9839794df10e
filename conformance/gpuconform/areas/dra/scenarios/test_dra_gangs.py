"""Gangs whose members have claims. Each gets its own from a template, as a job's pods do."""

from gpuconform import requirement
from gpuconform.areas.dra.conditions import any_allocated
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.gang.public import Gangs
from gpuconform.engine.world import World


@requirement("DRA-21")
def test_gang_with_devices_for_all_but_one_keeps_none(world: World, dra: Dra, gangs: Gangs) -> None:
    dra.add_node(1)
    dra.add_node(1)
    member = dra.using(dra.claim(template=True))
    world.settle()
    gang = gangs.submit(size=3, limits={}, patch=member)
    with world.never(gang.has_bound(1)):
        dra.await_claims(gang.members)
        world.settle()
        world.at_rest(~any_allocated(), extra=gangs.bearable_hold)
    gang.delete()
    world.settle()
    gangs.eventually(gangs.submit(size=2, limits={}, patch=member).has_bound(2))


@requirement("DRA-22")
def test_two_gangs_contend_for_three_devices(world: World, dra: Dra, gangs: Gangs) -> None:
    for _ in range(3):
        dra.add_node(1)
    member = dra.using(dra.claim(template=True))
    world.settle()
    a, b = (gangs.declare(2, limits={}, patch=member) for _ in range(2))
    with world.never(a.has_bound(1) & b.has_bound(1)):
        for gang in (a, b, a, b):
            gang.add()
        dra.await_claims([*a.members, *b.members])
        gangs.eventually(a.has_bound(2) | b.has_bound(2))
    winner, loser = (a, b) if world.holds(a.has_bound(2)) else (b, a)
    winner.delete()
    gangs.control(loser, bound=True)
