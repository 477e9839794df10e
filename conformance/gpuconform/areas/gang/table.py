"""What the area adds to a target file."""

from pydantic import Field

from gpuconform.config.area import DialectSection
from gpuconform.config.files import Model, Seconds


class GangSection(DialectSection):
    resource: str = Field(default="nvidia.com/gpu", description="What each member asks for.")
    strict_queue: bool = Field(default=False, description="A waiting gang blocks what is behind it, probes too.")


class GangTiming(Model):
    rollback_grace: Seconds = Field(default=60, description="Gangs: when a half-bound gang is rolled back.")
