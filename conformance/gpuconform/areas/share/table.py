"""What the area adds to a target file."""

from pydantic import Field

from gpuconform.config.area import DialectSection
from gpuconform.config.files import Seconds


class ShareSection(DialectSection):
    memory: bool = Field(default=True, description="False for an implementation that gives out whole cards only.")
    max_pods_per_card: int | None = Field(default=None, ge=1, description="The most containers that share one card.")
    memory_ratio: float = Field(default=1.0, gt=0, le=100, description="A card's published size over its real size.")
    failover: Seconds = Field(default=30, description="How long a standby replica may take to become the leader.")
