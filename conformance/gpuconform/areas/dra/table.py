"""What the area adds to a target file."""

from pydantic import Field

from gpuconform.areas.dra.driver.table import DriverSection


class DraSection(DriverSection):
    queue_label: str = Field(
        default="", description="The label by which a claim has to name the queue that the gang dialect gives its pods."
    )
