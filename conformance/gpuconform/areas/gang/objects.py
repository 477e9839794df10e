"""Turns what a gang declares into the objects and pod fields of the target's dialect."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuconform.areas.common.templates import fill
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.queues import Queues
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import merge_patch, namespace_of, requests_of

MAIN_QUEUE = "queue"


@dataclass(frozen=True, kw_only=True)
class Shape:
    """All that a gang declares, but for its name."""

    quorum: int
    namespace: str
    limits: Mapping[str, int | str]
    patch: Obj = field(default_factory=dict)
    priority_class: str | None = None
    queue: str = MAIN_QUEUE
    timeout: float = 0
    alone: bool = False
    """The pods are no gang, and are only counted together."""


class GangObjects:
    def __init__(self, world: World, dialect: GangDialect) -> None:
        self.world = world
        self.dialect = dialect
        self.queues = Queues(world, dialect)
        self._serial = itertools.count(1)

    def lone_pod(self, pod: Obj, queue: str = MAIN_QUEUE) -> Obj:
        """A pod of no gang, with what this dialect needs to schedule it."""
        if not (self.dialect.lone or self.dialect.lone_pods_need_group):
            return pod
        name, priority_class = f"lone{next(self._serial)}", pod["spec"].get("priorityClassName")
        shape = Shape(quorum=1, namespace=namespace_of(pod), limits={}, priority_class=priority_class, queue=queue)
        if self.dialect.lone_pods_need_group:
            self.create_group(name, shape, pod)
            pod = merge_patch(pod, self.membership(name, shape, pod))
        return merge_patch(pod, fill(self.dialect.lone, self._values(name, shape, pod)))

    def membership(self, name: str, shape: Shape, pod: Obj) -> Obj:
        """The fields that make a pod a member."""
        fields: Obj = fill(self.dialect.member, self._values(name, shape, pod))
        return fields

    def group_object(self, name: str, shape: Shape, pod: Obj) -> Obj | None:
        return self.dialect.group.render(name, self._values(name, shape, pod)) if self.dialect.group else None

    def create_group(self, name: str, shape: Shape, pod: Obj) -> Obj | None:
        group = self.group_object(name, shape, pod)
        return group and self.world.stage.create(group)

    def delete_companion(self, namespace: str, name: str) -> None:
        kind = self.dialect.companion
        if kind and (companion := self.world.stage.api.get(kind.of, name, namespace)):
            self.world.stage.delete(companion)

    def _values(self, name: str, shape: Shape, pod: Obj) -> Obj:
        spec = pod["spec"]
        return self.queues.use(shape.queue, shape.namespace) | {
            "gang": name,
            "quorum": shape.quorum,
            "timeout": math.ceil(shape.timeout) or None,
            "priority-class": shape.priority_class,
            "requests": _requests(pod),
            "node-selector": spec.get("nodeSelector", {}),
            "tolerations": spec.get("tolerations", []),
        }


def _requests(pod: Obj) -> dict[str, str]:
    """The pod's whole size, with its other containers and its overhead."""
    amounts = {name: amount for name, amount in requests_of(pod).items() if name != "pods"}
    return {name: f"{amount}m" if amount % 1000 else str(amount // 1000) for name, amount in amounts.items()}
