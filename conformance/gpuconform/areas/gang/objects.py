"""Turns what a gang declares into the objects and pod fields of the target's dialect."""

import itertools
import math
from collections.abc import Iterator

from gpuconform.areas.common.templates import fill
from gpuconform.areas.gang.conditions import GANG_LABEL, PART_LABEL
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.domains import LEVELS, WITHIN_LABEL
from gpuconform.areas.gang.queues import Queues
from gpuconform.areas.gang.quotas import MAIN_QUEUE, QUEUE_LABEL
from gpuconform.areas.gang.shape import Shape
from gpuconform.areas.gang.spellings import Roles, Subgroups, Topology
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import PROBE_LABEL, is_probe, labels_of, merge_patch, namespace_of, one_of, requests_of

_Layer = tuple[Roles | Subgroups | Topology, Obj]
"""A spelling that a gang uses, and the further values that its templates have."""


class GangObjects:
    def __init__(self, world: World, dialect: GangDialect) -> None:
        self.world = world
        self.dialect = dialect
        self.queues = Queues(world, dialect)
        self._serial = itertools.count(1)

    def pod(self, name: str, shape: Shape, index: int, part: str = "") -> Obj:
        """A member, before the dialect has had its say. `part` is its role or subgroup, if not that of its place."""
        part = part or (shape.parts[index % len(shape.parts)] if shape.parts else "")
        labels = {GANG_LABEL: name, PART_LABEL: part or None, QUEUE_LABEL: shape.queue != MAIN_QUEUE and shape.queue}
        labels[WITHIN_LABEL] = shape.level
        metadata = {"namespace": shape.namespace, "labels": {key: value for key, value in labels.items() if value}}
        spec: Obj = {"priorityClassName": shape.priority_class}
        if shape.claims:
            spec |= mounting(shape.claims[index % len(shape.claims)])
        patch, limits = merge_patch({"metadata": metadata, "spec": spec}, shape.patch), shape.limits
        if shape.roles:
            role = shape.roles[one_of(part, *shape.roles)]
            patch, limits = merge_patch(patch, role.patch), {self.world.gpu_resource: role.gpus} if role.gpus else {}
        return self.world.pod(f"{name}-{index}", limits, patch=patch)

    def lone_pod(self, pod: Obj, queue: str = MAIN_QUEUE) -> Obj:
        """A pod of no gang, with what this dialect needs to schedule it."""
        if not (self.dialect.lone or self.dialect.lone_pods_need_group or self.queues.spelling):
            return pod
        name = self.world.stage.name(f"lone{next(self._serial)}")  # the last scenario's probe may still have its group
        priority_class = pod["spec"].get("priorityClassName")
        shape = Shape(quorum=1, namespace=namespace_of(pod), limits={}, priority_class=priority_class, queue=queue)
        if self.dialect.lone_pods_need_group:
            self.create_group(name, shape, pod)
            pod = merge_patch(pod, self.membership(name, shape, pod))
        return merge_patch(pod, fill(self._in_its_queue(self.dialect.lone), self._values(name, shape, pod)))

    def membership(self, name: str, shape: Shape, pod: Obj) -> Obj:
        """The fields that make a pod a member."""
        values = self._values(name, shape, pod)
        fields: Obj = fill(self._in_its_queue(self.dialect.member), values)
        for spelling, more in self._layers(name, shape, pod):
            fields = _laid_over(fields, spelling.member, values | more)
        return fields

    def group_object(self, name: str, shape: Shape, pod: Obj) -> Obj | None:
        if not self.dialect.group:
            return None
        values = self._values(name, shape, pod)
        group = self.dialect.group.render(name, values)
        for spelling, more in self._layers(name, shape, pod):
            group = _laid_over(group, spelling.group, values | more)
        return group

    def create_group(self, name: str, shape: Shape, pod: Obj) -> Obj | None:
        group = self.group_object(name, shape, pod)
        if group and is_probe(pod):  # or it would count as a write of the scenario, and call for another settle
            group = merge_patch(group, {"metadata": {"labels": {PROBE_LABEL: "true"}}})
        return group and self.world.stage.create(group)

    def delete_companion(self, namespace: str, name: str) -> None:
        kind = self.dialect.companion
        if kind and (companion := self.world.stage.api.get(kind.of, name, namespace)):
            self.world.stage.delete(companion)

    def _in_its_queue(self, template: Obj) -> Obj:
        return merge_patch(template, self.queues.spelling.member) if self.queues.spelling else template

    def _layers(self, name: str, shape: Shape, pod: Obj) -> Iterator[_Layer]:
        dialect, part = self.dialect, labels_of(pod).get(PART_LABEL, "")
        minimums = {key: role.minimum or role.size for key, role in shape.roles.items()}
        must_name_roles = dialect.declares_one_shape or any(role.minimum for role in shape.roles.values())
        if dialect.roles and shape.roles and must_name_roles:
            own = {role: {"role": role, "minimum": minimum} for role, minimum in minimums.items()}
            entries = [self._entry(dialect.roles, name, shape, role, values) for role, values in own.items()]
            yield dialect.roles, own[part] | {"entries": entries, "minimums": minimums}
        if dialect.subgroups and (parts := shape.subgroups):
            every = {"size": parts.size, "needed": parts.needed, "constraint": self._constraint(parts.within)}
            entries = [self._entry(dialect.subgroups, name, shape, n, every | {"subgroup": n}) for n in parts.names]
            yield dialect.subgroups, every | {"subgroup": part, "entries": entries}
        if dialect.topology and shape.within:
            yield dialect.topology, {"constraint": self._constraint(shape.within)}

    def _entry(self, spelling: Roles | Subgroups, name: str, shape: Shape, part: str, more: Obj) -> object:
        return fill(spelling.entry, self._values(name, shape, self.pod(name, shape, 0, part)) | more)

    def _constraint(self, level: str) -> object:
        if not (level and self.dialect.topology):
            return None
        values = {"level": level, "level-label": LEVELS[level], "tier": list(LEVELS).index(level) + 1}
        return fill(self.dialect.topology.constraint, {"scenario": self.world.stage.id, **values})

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


def mounting(claim: str) -> Obj:
    """The part of a pod's spec that names a claim."""
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def _laid_over(obj: Obj, template: Obj, values: Obj) -> Obj:
    """A key that the template sets to the empty string is taken away."""
    return merge_patch(merge_patch(obj, _emptied(template)), fill(template, values))


def _emptied(template: Obj) -> Obj:
    tables = {key: inner for key, value in template.items() if isinstance(value, dict) and (inner := _emptied(value))}
    return tables | {key: None for key, value in template.items() if value == ""}


def _requests(pod: Obj) -> dict[str, str]:
    """The pod's whole size, with its other containers and its overhead."""
    amounts = {name: amount for name, amount in requests_of(pod).items() if name != "pods"}
    return {name: f"{amount}m" if amount % 1000 else str(amount // 1000) for name, amount in amounts.items()}
