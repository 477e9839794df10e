"""What the area adds to a target file, and the `licences` fixture."""

from gpuconform.areas.api import Fixture, Model, Seconds, Section
from gpuconform_licences.checks import LICENCE, granted


class LicenceSection(Section):
    slots: int = 1


class LicenceTiming(Model):
    grant_delay: Seconds = 5


class Licences(Fixture):
    fixture_name = area = "licences"
    role = "licence-server"

    def __init__(self, world):
        super().__init__(world)
        self.slots = world.target.tables[LicenceSection].slots
        world.stage.record(LICENCE)

    def first_probe(self):
        self.request("first")
        return granted(1)

    def request(self, name):
        return self.world.stage.create(LICENCE.new(name, self.world.namespace))

    def expect_granted(self, count):
        self.world.eventually(granted(count), extra=self.world.timing.grant_delay, requirement="LIC-01")
