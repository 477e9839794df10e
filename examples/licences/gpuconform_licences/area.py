"""The area's description."""

from gpuconform.areas.api import Area, ClusterNeeds, LaneState, minimal_crd
from gpuconform_licences.checks import LICENCE, holders, no_slot_is_given_twice
from gpuconform_licences.fixture import Licences, LicenceSection, LicenceTiming
from gpuconform_licences.steps import LicencePlanner


class LicenceArea(Area):
    name = "licences"
    title = "Floating licences"
    table = LicenceSection
    timing = LicenceTiming
    roles = ("licence-server",)
    invariants = (no_slot_is_given_twice,)
    status_fields = ("slot",)
    fixtures = (Licences,)
    planners = (LicencePlanner,)
    starter_processes = ('[[process]]\nrole = "licence-server"\ncommand = ["bin/<name>"]\n',)

    def needs(self, target):
        return ClusterNeeds(crds=[minimal_crd(LICENCE)])

    def lanes(self, view):
        used, slots = len(holders(view)), view.tables[LicenceSection].slots
        yield LaneState("licence slots", "over" if used > slots else "used", f"{used} of {slots} taken")


AREA = LicenceArea()
