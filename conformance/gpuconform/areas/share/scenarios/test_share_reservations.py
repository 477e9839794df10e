"""Where a pod of the scheduler's holds a card for a group of shares, it comes before them and goes with the last."""

from gpuconform import is_bound, requirement
from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import Ask
from gpuconform.areas.share.fixture import CardNode, Shares
from gpuconform.areas.share.reservations import Reservations
from gpuconform.areas.share.scenarios.test_share_release import DELETIONS, EXITS, Ending
from gpuconform.engine.world import World
from gpuconform_fixtures.objects import name_of, uid_of


@requirement("SHARE-39")
def test_share_is_bound_only_when_its_card_is_reserved(world: World, shares: Shares) -> None:
    node = shares.add_node(16, 16)
    world.settle()
    with world.fixture(Reservations).withheld(node.name):
        pod = shares.submit(10)
        with world.never(is_bound(pod)):
            world.given(checks.reservation_made(node.name))
    world.fixture(Reservations).follow_grant(pod)
    world.control(is_bound(pod))
    world.eventually(checks.granted_as_reserved(uid_of(pod), name_of(pod)))


@requirement("SHARE-40", cases={"deleted": DELETIONS["graceful"], "finished": EXITS["succeeded"]})
def test_reservation_ends_with_its_last_share(world: World, shares: Shares, case: Ending) -> None:
    node = shares.add_node(16)
    world.settle()
    pods = shares.hold(*[6] * (2 if shares.can_share() else 1))
    world.given(checks.reservation_made(node.name))
    for pod in pods:
        case(shares, pod)
    card_is_whole_again(world, shares, node)


@requirement("SHARE-40")
def test_reservation_for_a_pod_that_was_never_bound_ends(world: World, shares: Shares) -> None:
    node = shares.add_node(16)
    world.settle()
    unsent = shares.pod(10)
    with world.refusing(unsent, "bind") as fault:
        pod = world.submit(unsent)
        fault.await_hit()
        world.given(checks.reservation_made(node.name))
        shares.remove(pod)
    card_is_whole_again(world, shares, node)


def card_is_whole_again(world: World, shares: Shares, node: CardNode) -> None:
    """A scheduler may not count its own reservation, and then the kubelet would turn the pod away."""
    world.eventually(checks.no_reservation_left(node.name))
    world.settle()
    world.eventually(is_bound(shares.submit(Ask())))
