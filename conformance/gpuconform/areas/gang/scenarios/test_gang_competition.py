"""Gangs that compete for room, and what a waiting gang may keep from others."""

from collections.abc import Callable

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import Gang
from gpuconform.engine.world import World


def two_gangs_with_room_for_one(world: World, gangs: Gangs) -> tuple[Gang, Gang]:
    gangs.add_room([3, 2])
    world.settle()
    first, second = gangs.declare(4), gangs.declare(4)
    for gang in (first, second) * 4:
        gang.add()
    return first, second


def room_is_freed_at_once(world: World, gangs: Gangs, end: Callable[[Gang], None]) -> None:
    """A hold that only timed out was not freed by `end`, so the next gang has to be admitted before that."""
    gangs.add_room([2, 1])
    world.settle()
    waiting = gangs.declare(4, long_timeout=True)
    may_hold = world.within(waiting.shape.timeout, "the waiting gang's timeout")
    waiting.add(4)
    gangs.let_it_try()
    end(waiting)
    world.settle()
    world.eventually(gangs.submit(size=3).is_admitted)
    if waiting.shape.timeout:
        world.given(may_hold)


@requirement("GANG-05")
def test_competing_gangs_never_both_have_admitted_members(world: World, gangs: Gangs) -> None:
    first, second = two_gangs_with_room_for_one(world, gangs)
    with world.never(first.has_admitted(1) & second.has_admitted(1)):
        world.happens(first.has_admitted(1) | second.has_admitted(1))
    winner, loser = (second, first) if world.holds(second.has_admitted(1)) else (first, second)
    winner.delete()
    gangs.control(loser)


@requirement("GANG-06")
def test_competing_gangs_are_admitted_in_turn(world: World, gangs: Gangs) -> None:
    first, second = two_gangs_with_room_for_one(world, gangs)
    gangs.eventually(first.is_admitted | second.is_admitted)
    winner, loser = (first, second) if world.holds(first.is_admitted) else (second, first)
    gangs.let_it_try()
    winner.delete()
    gangs.eventually(loser.is_admitted)


@requirement("GANG-08")
def test_deleting_a_waiting_gang_frees_its_room(world: World, gangs: Gangs) -> None:
    room_is_freed_at_once(world, gangs, Gang.delete)


@requirement("GANG-09")
def test_gang_that_cannot_fit_does_not_block_a_small_pod(world: World, gangs: Gangs) -> None:
    world.need_no_strict_queue()
    gangs.add_room([2, 1])
    world.settle()
    gangs.submit(size=4, short_timeout=True)
    gangs.let_it_try()
    gangs.eventually(gangs.singles(1).is_admitted)


@requirement("GANG-25")
def test_waiting_gang_that_loses_a_member_gives_up_its_room(world: World, gangs: Gangs) -> None:
    room_is_freed_at_once(world, gangs, lambda waiting: waiting.delete_member(waiting.members[-1]))
