"""The claims that a DRA driver has to refuse, and those that it has to let go."""

from gpuconform.areas.dra.driver import answers
from gpuconform.areas.dra.driver.fixture import Driver
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World

SIMULATED = ["simulated-node"]


@requirement("PREP-06", cases={"bad-first": 1, "bad-last": -1}, needs=SIMULATED)
def test_one_claim_of_a_call_names_no_card(world: World, driver: Driver, case: int) -> None:
    driver.add_node()
    bad = driver.allocate(driver.create({"gpu": driver.devices[0]._replace(device="not-there-99")}, name="bad"))
    good = driver.claim(0, name="good")
    call = driver.try_prepare(*[bad, good][::case])
    world.expect(answers.has_an_entry_each() & driver.was_refused(bad, call, beside=[good]))
    world.control(driver.prepare(good))
    call = driver.try_prepare(*[bad, good][::case])  # as a kubelet repeats it, to a driver that now knows both
    world.expect(answers.has_an_entry_each() & driver.was_refused(bad, call, beside=[good]))


@requirement("PREP-07", cases={each: each for each in ("missing", "not-allocated", "another-uid")}, needs=SIMULATED)
def test_claim_cannot_be_trusted(world: World, driver: Driver, case: str) -> None:
    driver.add_node()
    doubtful = right = driver.create({"gpu": 0}, name="claim")
    if case != "not-allocated":
        driver.remove(driver.allocate(doubtful))
    if case == "another-uid":
        right = driver.claim(0, name="claim")
    driver.catch_up()
    world.expect(driver.was_refused(doubtful, driver.try_prepare(doubtful)))
    if case == "missing":
        right = driver.create({"gpu": 0}, name="claim")
    world.control(driver.prepare(right if case == "another-uid" else driver.allocate(right)))


@requirement("PREP-08", cases={each: each for each in ("claim-is-gone", "twice", "never-prepared")}, needs=SIMULATED)
def test_unprepare_succeeds(world: World, driver: Driver, case: str) -> None:
    driver.add_node()
    claim = driver.claim(0, name="claim")
    if case == "never-prepared":
        driver.catch_up()
    else:
        world.given(driver.prepare(claim))
    if case == "claim-is-gone":
        driver.remove(claim)
    for _ in range(2 if case == "twice" else 1):
        world.eventually(driver.unprepare(claim))
    if case != "claim-is-gone":
        driver.remove(claim)
    world.eventually(driver.prepare(driver.claim(0, name="claim")))


@requirement("PREP-09", needs=SIMULATED)
def test_card_is_allocated_twice(world: World, driver: Driver) -> None:
    _second_claim_is_refused(world, driver, restart=False)


@requirement("PREP-09", needs=[*SIMULATED, "restart"])
def test_card_is_allocated_again_after_a_restart(world: World, driver: Driver) -> None:
    if not driver.claims("restart"):
        world.unsupported("The target does not claim the feature restart.")
    _second_claim_is_refused(world, driver, restart=True)


def _second_claim_is_refused(world: World, driver: Driver, *, restart: bool) -> None:
    driver.add_node()
    first = driver.claim(0, name="first")
    world.given(driver.prepare(first))
    if restart:
        driver.restart()
        world.given(driver.is_registered, extra=world.timing.startup)
    second = driver.claim(0, name="second")
    driver.catch_up()
    world.expect(driver.was_refused(second, driver.try_prepare(second)))
    world.given(driver.unprepare(first))
    driver.remove(first)
    world.control(driver.prepare(second))
