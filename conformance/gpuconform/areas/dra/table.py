"""What the area adds to a target file."""

from gpuconform.areas.dra.driver.table import DriverSection


class DraSection(DriverSection):
    pass
