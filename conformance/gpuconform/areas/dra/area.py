"""The area's description."""

from gpuconform.areas.dra.table import DraSection
from gpuconform.engine.area import Area


class DraArea(Area):
    name = "dra"
    title = "Dynamic Resource Allocation"
    position = 4
    table = DraSection
    roles = ("scheduler", "controller")
    role_of_family = {"DRA": "scheduler"}


AREA = DraArea()
