"""A gang of shares is placed by cards: three members of 10 fit a node's 32, but not its two cards of 16."""

from gpuconform import requirement
from gpuconform.areas.gang.public import Gang, Gangs
from gpuconform.areas.share.fixture import Shares, are_bound
from gpuconform.engine.world import World


def gang_that_fits_only_the_total(world: World, shares: Shares, gangs: Gangs) -> Gang:
    shares.add_node(16, 16)
    world.settle()
    return gangs.submit(size=3, limits=shares.dialect.limits(shares.ask(10)))


@requirement("SHARE-32")
def test_gang_that_fits_the_total_but_not_the_cards_waits(world: World, shares: Shares, gangs: Gangs) -> None:
    gang = gang_that_fits_only_the_total(world, shares, gangs)
    with world.never(gang.has_admitted_member):
        world.settle()
    shares.add_node(16, 16, 16)
    world.control(gang.is_admitted)


@requirement("SHARE-34", cases={"waiting": False, "deleted": True})
def test_discarded_gang_leaves_every_card_free(world: World, shares: Shares, gangs: Gangs, case: bool) -> None:
    if world.probes_may_block and not case:
        world.unsupported("In a strict queue, a waiting gang holds up the pods behind it.")
    gang = gang_that_fits_only_the_total(world, shares, gangs)
    world.settle()
    world.wait_for_quiet()
    world.given(~gang.has_admitted_member)
    if case:
        shares.remove(*gang.members)
        world.settle()
    world.eventually(are_bound(shares.submit_each(16, 16)))
