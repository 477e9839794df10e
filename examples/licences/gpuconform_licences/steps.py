"""What `explore` does with licences."""

from gpuconform.areas.api import Planner, Steps, do, step
from gpuconform_licences.fixture import Licences


class LicenceSteps(Steps):
    def __init__(self, world):
        super().__init__(world)
        self._licences = world.fixture(Licences)
        self._existing = {}

    @step
    def request(self, name):
        self._existing[name] = self._licences.request(name)

    @step
    def give_back(self, name):
        self.world.stage.delete(self._existing.pop(name))

    def _come_to_rest(self):
        self._licences.expect_granted(min(len(self._existing), self._licences.slots))


class LicencePlanner(Planner):
    name, steps, fixture = "licences", LicenceSteps, Licences
    home, families = "LIC-01", ("LIC",)
    makers = ("request",)

    def write(self):
        names = [f"job{n}" for n in range(self.pick((3, 4, 5)))]
        return [*map(do.request, names), do.check(), do.give_back(self.pick(names))]
