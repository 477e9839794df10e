"""Real cards are no round number of GiB, and a share is no whole percent of one."""

from gpuconform import requirement
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import Shares, are_bound, are_decided
from gpuconform.engine.world import World


def awkward_card(shares: Shares) -> tuple[int, int]:
    """Its size in the dialect's units, and their MiB. A coarse unit takes a larger card to be under a percent of it."""
    shares.need_sharing(3)
    unit = shares.dialect.resources.unit_mib
    return shares.nearest(46_068 if unit <= 256 else 143_771) // unit, unit


@requirement("SHARE-44")
def test_three_shares_just_over_a_third_do_not_fit_a_card(world: World, shares: Shares) -> None:
    size, unit = awkward_card(shares)
    node = shares.add_node(size, size, unit=unit)
    world.settle()
    pods = shares.submit_each(*[Ask((size // 3 + 1) * unit)] * 5)
    with world.never(node.is_overcommitted | are_bound(pods)):
        world.given(are_decided(pods, 4))
    waiting = next(pod for pod in pods if not world.holds(are_bound([pod])))
    shares.add_node(size, unit=unit)
    shares.control(waiting)


@requirement("SHARE-45")
def test_three_odd_shares_fill_a_card_exactly(world: World, shares: Shares) -> None:
    size, unit = awkward_card(shares)
    shares.add_node(size, unit=unit)
    world.settle()
    first, second = size * 3 // 13, size * 5 // 11
    world.eventually(
        are_bound(shares.submit_each(*(Ask(each * unit) for each in (first, second, size - first - second))))
    )
