"""Licences come, and there are not enough slots for all."""

from gpuconform import requirement
from gpuconform_licences.checks import granted


@requirement("LIC-01")
def test_licence_gets_a_free_slot(licences):
    licences.request("job")
    licences.expect_granted(1)


@requirement("LIC-02")
def test_one_licence_too_many_waits(world, licences):
    held = [licences.request(f"job{n}") for n in range(licences.slots)]
    world.given(granted(licences.slots))
    with world.never(granted(licences.slots + 1)):
        licences.request("extra")
        world.sleep(world.timing.grant_delay)
    world.stage.delete(held[0])
    world.control(granted(licences.slots))
