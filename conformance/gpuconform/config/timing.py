"""The time-outs of the kit. Each area may add keys of its own."""

import math
from typing import Annotated

from pydantic import Field

from gpuconform.config.files import M, Model, Seconds

Positive = Annotated[Seconds, Field(gt=0)]


class Timing(Model):
    deadline: Positive = Field(default=20, description="How long after the last progress something may take.")
    cap: Positive = Field(default=120, description="The longest wait while progress goes on; never below the deadline.")
    quiet: Positive = Field(
        default=0.4, description="How long nothing has to progress before `never` ends. A slow probe stretches it."
    )
    startup: Seconds = Field(
        default=0, description="How long a process may take to be ready and to serve a probe; at least the deadline."
    )
    stall: Positive = Field(default=1, description="A silence of the kit's heartbeat that excuses a missed deadline.")
    kit: Positive = Field(default=120, description="How long the cluster may take over the kit's own work.")
    install: Positive = Field(default=300, description="How long an install step may take.")
    blocked_probe: Positive = Field(
        default=3, description="How long a probe is waited for behind a strict queue, before time stands in for it."
    )
    inventory_lag: Seconds = Field(
        default=0, description="How late a part of the scheduler sees that a node has changed."
    )
    new_node_lag: Seconds | None = Field(
        default=None, description="How late it sees a new node. By default, `inventory-lag` up to 1 s."
    )
    max_wait: Seconds | None = Field(
        default=None, description="If set, a scenario that would wait out a longer grace or timeout is `not-run`."
    )

    def of(self, model: type[M]) -> M:
        """The same, as the model of the keys that an area adds."""
        assert isinstance(self, model)
        return self

    @property
    def first_contact(self) -> float:
        return max(self.startup, self.deadline)

    @property
    def until_a_node_is_known(self) -> float:
        return min(self.inventory_lag, 1) if self.new_node_lag is None else self.new_node_lag

    @property
    def longest_wait(self) -> float:
        return math.inf if self.max_wait is None else self.max_wait

    @property
    def bearable_wait(self) -> float:
        """The longest timeout that is waited out where no verdict depends on it, as before a control's fallback."""
        return 60 if self.max_wait is None else self.max_wait
