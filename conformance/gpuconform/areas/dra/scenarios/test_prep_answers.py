"""What a DRA driver gives for a claim that it prepares."""

from gpuconform.areas.dra.driver.fixture import Driver
from gpuconform.areas.dra.reading import DeviceId
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World

SIMULATED = ["simulated-node"]


@requirement("PREP-03", cases={each: each for each in ("other-driver", "alternative", "two-requests")}, needs=SIMULATED)
def test_prepares_what_was_allocated(world: World, driver: Driver, case: str) -> None:
    driver.add_node(3)
    plain = driver.claim(2)
    world.given(driver.prepare(plain))
    world.expect(driver.is_exact(plain))
    namesake = driver.devices[0]._replace(driver="other.gpuconform.io")  # drivers name pools and devices alike
    requests: dict[str, dict[str, int | DeviceId]] = {
        "other-driver": {"other": namesake, "gpu": 1},
        "alternative": {"gpu/big": 1},
        "two-requests": {"first": 1, "second": 0},
    }
    claim = driver.allocate(driver.create(requests[case]))
    world.eventually(driver.prepare(claim))
    world.expect(driver.is_exact(claim))


@requirement("PREP-04", needs=SIMULATED)
def test_two_claims_have_a_card_each(world: World, driver: Driver) -> None:
    driver.add_node()
    first, second = driver.claim(0), driver.claim(1)
    world.given(driver.prepare(first))
    driver.expect_cdi(first, first=True)
    world.given(driver.prepare(second))
    driver.expect_cdi(second)
    driver.expect_cdi(first)
    world.given(driver.unprepare(first))
    driver.expect_cdi(second)


@requirement("PREP-04", needs=SIMULATED)
def test_one_claim_has_two_cards(world: World, driver: Driver) -> None:
    driver.add_node(3)
    claim = driver.allocate(driver.create({"first": 2, "second": 0}))
    world.given(driver.prepare(claim))
    driver.expect_cdi(claim, first=True)


@requirement("PREP-05", cases={"first-two-at-once": True, "last-two-at-once": False}, needs=SIMULATED)
def test_prepare_is_repeated(world: World, driver: Driver, case: bool) -> None:
    driver.add_node()
    claim = driver.claim(0)
    driver.catch_up()
    if not case:
        world.given(driver.prepare(claim))
    driver.try_prepare(claim, at_once=2)
    for _ in range(1 + case):  # both of the first two may have failed
        world.eventually(driver.prepare(claim))
    world.expect(driver.gave_the_same(claim))
    world.given(driver.unprepare(claim))
    driver.remove(claim)
    world.eventually(driver.prepare(driver.claim(0)))
