"""Gang dialects: templates of the objects and pod fields that declare a gang, and the signs that report on one."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from gpuconform.areas.common.templates import ObjectKind, Template, knowing
from gpuconform.areas.gang.spellings import GANG_VALUES, QUEUE_VALUES, QueueTemplate, Quotas, Roles, Subgroups, Topology
from gpuconform.config.area import Controllers
from gpuconform.config.files import Model, Seconds, merged
from gpuconform.config.shapes import well_shaped

PodFields = Annotated[dict[str, Any], knowing(GANG_VALUES), AfterValidator(well_shaped)]


class Sign(Model):
    """Something that shows how a gang stands."""

    on: Literal["group", "companion", "member", "event"]
    has: dict[str, Any] = Field(min_length=1, description="Fields of the object. A list has to have each entry given.")


class Signs(Model):
    """Any one sign of a list is enough."""

    waiting: tuple[Sign, ...] = ()
    admitted: tuple[Sign, ...] = ()


class Timeout(Model):
    """How long one attempt at a gang may hold room."""

    usual: Seconds = Field(default=0, description="Declared for most gangs, or the implementation's fixed one.")
    short: Seconds = Field(default=0, description="Declared where a scenario waits it out; 0 for the usual one.")
    slack: Seconds = Field(default=0, description="How much later it may fire.")

    def outlasted(self, timeout: float) -> float:
        """When a gang's timeout has surely taken effect."""
        return timeout and timeout + self.slack

    def hold(self, timeout: float) -> float:
        """The time for an attempt that holds room to time out, and for the next one."""
        return self.outlasted(2 * timeout)


class GangDialect(Model):
    member: PodFields = Field(default={}, description="Fields of each member.")
    group: Annotated[Template, knowing(GANG_VALUES)] | None = Field(default=None, description="Made for each gang.")
    queue: dict[str, Annotated[QueueTemplate, knowing(QUEUE_VALUES)]] = Field(
        default={}, description="The objects that make up a queue, in the order in which they are created."
    )
    companion: ObjectKind | None = Field(
        default=None, description="What the implementation makes under a gang's name. It is deleted with the gang."
    )
    lone: PodFields = Field(default={}, description="Fields of other pods.")
    lone_pods_need_group: bool = Field(default=False, description="Every other pod is declared as a gang of one.")
    gate: str = Field(default="", description="A member is admitted when this scheduling gate is gone, not when bound.")
    needs_traffic: bool = Field(default=False, description="Gangs are looked at only when another pod passes.")
    controllers: Controllers = ()
    timeout: Timeout = Timeout()
    signs: Signs = Signs()
    roles: Roles | None = None
    subgroups: Subgroups | None = None
    topology: Topology | None = None
    quotas: Quotas | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete_queue_objects(cls, data: Any) -> Any:
        """Under `topology` and `quotas`, a file gives only what differs from the plain object."""
        for table in ("topology", "quotas"):
            match data:
                case {"queue": dict(plain)} if isinstance(spelling := data.get(table), dict):
                    changed = spelling["queue"] if isinstance(spelling.get("queue"), dict) else {}
                    inherited = {name: plain[name] for name in changed if name in plain}
                    data = merged({table: {"queue": inherited}}, data)
        return data

    @property
    def kinds(self) -> list[ObjectKind]:
        kinds = (*self.queue.values(), self.group, self.companion)
        return list({each.of: each for each in kinds if each}.values())

    @property
    def has_quotas(self) -> bool:
        return "{quota}" in json.dumps([each.body for each in self.queue.values()])

    def _gang_uses(self, placeholder: str) -> bool:
        return placeholder in json.dumps([self.member, self.group.body if self.group else {}])

    @property
    def declares_timeout(self) -> bool:
        return self._gang_uses("{timeout}")

    @property
    def declares_one_shape(self) -> bool:
        """A gang says once what each of its members needs."""
        return self._gang_uses("{requests}")

    @property
    def has_queues(self) -> bool:
        return self._gang_uses("{queue}")
