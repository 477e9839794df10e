"""What the area adds to a target file."""

from pydantic import Field

from gpuconform.config.area import DialectSection
from gpuconform.config.files import Model, Seconds


class ClaimsSection(DialectSection):
    """It has no keys beyond the usual ones."""


class ClaimsTiming(Model):
    lost_capacity_grace: Seconds = Field(default=300, description="Claims: when a down or short node counts as lost.")
    attachment_grace: Seconds = Field(default=120, description="Claims: when an attachment with no VMI is cleared.")
    node_rejection: Seconds = Field(default=600, description="Claims: how long a node that refused a pod is avoided.")
