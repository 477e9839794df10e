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
        """Runs at each `check`, and at the end."""
        self._licences.expect_granted(min(len(self._existing), self._licences.slots))
        self.world.wait_for_quiet()  # or a wrong grant could come after the history has ended


class LicencePlanner(Planner):
    name, steps, fixture = "licences", LicenceSteps, Licences
    home = "LIC-01"  # the requirement under which a plan that passes is reported
    families = ("LIC",)  # `--only` chooses this planner by any id with these letters
    makers = ("request",)  # shrinking drops a step whose first argument none of these has made

    def write(self):
        names = [f"job{n}" for n in range(self.pick((3, 4, 5)))]
        return [*map(do.request, names), do.check(), do.give_back(self.pick(names))]
