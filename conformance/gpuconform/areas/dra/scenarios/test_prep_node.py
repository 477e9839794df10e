"""A DRA driver's standing on its node: its registration, its slices, and what it remembers."""

from gpuconform.areas.dra.driver import answers
from gpuconform.areas.dra.driver.fixture import Driver
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World

SIMULATED = ["simulated-node"]
REPUBLISH = 60
"""Kubernetes' library for drivers waits 30 s after a deletion, and believes in a slice that it has made for 60 s."""


@requirement("PREP-01", needs=SIMULATED)
def test_driver_registers_with_each_kubelet(world: World, driver: Driver) -> None:
    driver.start()
    driver.learn_devices()
    for card in (0, 1):
        if card:
            driver.restart_kubelet()
        world.eventually(driver.is_registered, extra=0 if card else world.timing.startup)
        prepared = driver.prepare(driver.claim(card))
        world.eventually(answers.serves(driver.last_call))
        world.control(prepared, extra=REPUBLISH * card)  # a driver may look the device up in its slices


@requirement("PREP-02", cases={"two-cards": 2, "three-cards": 3}, needs=SIMULATED)
def test_driver_publishes_its_cards(world: World, driver: Driver, case: int) -> None:
    driver.start(case)
    driver.await_slices()
    world.at_rest(driver.publishes_each_card)


@requirement("PREP-02", needs=SIMULATED)
def test_slices_are_deleted(world: World, driver: Driver) -> None:
    driver.start()
    driver.await_slices()
    world.at_rest(driver.publishes_each_card)
    driver.learn_devices()
    driver.node.delete_slices()
    world.eventually(driver.publishes_each_card, extra=REPUBLISH)
    world.at_rest(driver.publishes_each_card & driver.keeps_names)


@requirement("PREP-10", cases={"slices-stay": False, "slices-are-lost": True}, needs=[*SIMULATED, "restart"])
def test_driver_is_killed(world: World, driver: Driver, case: bool) -> None:
    driver.add_node()
    claim = driver.claim(0)
    world.given(driver.prepare(claim))
    if driver.claims("cdi"):
        driver.expect_cdi(claim, first=True)
    driver.restart(slices_are_lost=case)
    world.eventually(driver.is_registered, extra=world.timing.startup)
    world.at_rest(driver.keeps_names)
    if driver.claims("cdi"):  # a container that restarts is given the old ids, with no new call
        driver.expect_cdi(claim)
    world.eventually(driver.prepare(claim))
    world.expect(driver.gave_the_same(claim))
    world.eventually(driver.unprepare(claim))
    driver.remove(claim)
    world.control(driver.prepare(driver.claim(0)))
