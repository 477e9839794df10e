"""The area's description."""

from gpuconform.areas.dra.driver.fixture import Driver
from gpuconform.areas.dra.driver.slices import is_for_a_node_of
from gpuconform.areas.dra.table import DraSection
from gpuconform.config.target import Target
from gpuconform.engine.area import Area
from gpuconform.engine.needs import ClusterNeeds
from gpuconform_clusters.node_roles import DRIVER


class DraArea(Area):
    name = "dra"
    title = "Dynamic Resource Allocation"
    position = 4
    table = DraSection
    roles = ("scheduler", "controller", DRIVER)
    role_of_family = {"DRA": "scheduler", "PREP": DRIVER}
    acts = ("dra-registered", "dra-answer")
    fixtures = (Driver,)

    def needs(self, target: Target) -> ClusterNeeds:
        return ClusterNeeds(owns=[is_for_a_node_of])


AREA = DraArea()
