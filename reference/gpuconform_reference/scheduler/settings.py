"""What the command line decides."""

from dataclasses import dataclass, field

from gpuconform_reference.scheduler.cards.model import ShareDialect
from gpuconform_reference.scheduler.gang_dialects import GangDialect, Volcano


@dataclass(frozen=True)
class Settings:
    scheduler_name: str = "gpuconform-reference"
    gangs: GangDialect = field(default_factory=Volcano)
    shares: ShareDialect = field(default_factory=ShareDialect)
    dra: bool = False
    node_lock: bool = True
    lock_expiry: float = 300
    rollback_grace: float = 60

    @property
    def lock_key(self) -> str:
        return self.shares.lock_key if self.node_lock else ""
