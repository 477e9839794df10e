"""One gang, or a set of single pods, as a scenario holds it: what can be done to it, and conditions on it."""

import itertools
from dataclasses import replace

from gpuconform.areas.common.pods import is_in_phase
from gpuconform.areas.gang import conditions as checks
from gpuconform.areas.gang import domains
from gpuconform.areas.gang.objects import GangObjects
from gpuconform.areas.gang.shape import Shape
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition, all_of
from gpuconform_clusters.api import STRATEGIC
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import merge_patch, one_of, uid_of

_GATE = "gpuconform.io/users-gate"
GATED = {"spec": {"schedulingGates": [{"name": _GATE}]}}
"""A patch that gives a pod a scheduling gate of its user's."""


def lift_gate(world: World, pod: Obj) -> None:
    """Of a pod that was created with `GATED`."""
    patch = {"spec": {"schedulingGates": [{"name": _GATE, "$patch": "delete"}]}}
    world.stage.patch(pod, patch, content_type=STRATEGIC)


class Gang:
    """What `gangs.submit`, `declare` and `singles` return. Names with `is_` and `has_` are conditions."""

    def __init__(self, objects: GangObjects, name: str, shape: Shape) -> None:
        self.name = name
        """`gang1`, `gang2` and so on, unless one was given. Its pods are `NAME-0`, `NAME-1` and so on."""
        self.shape = shape
        self.members: list[Obj] = []
        """Its pods as they were created, less those that the kit has deleted."""
        self.group: Obj | None = None
        """Its group object as it was created, such as a PodGroup. None in a dialect that has none."""
        self._objects = objects
        self._world = objects.world
        self._serial = itertools.count()
        self._who = (shape.namespace, name)

    @property
    def namespace(self) -> str:
        """That of its pods and its group object."""
        return self.shape.namespace

    @property
    def is_admitted(self) -> Condition:
        """Its quorum is bound, or in a dialect with a gate, let through."""
        return self.has_admitted(self.shape.quorum)

    @property
    def is_running(self) -> Condition:
        """Every member runs."""
        return all_of(*(is_in_phase(pod, "Running") for pod in self.members))

    @property
    def has_admitted_member(self) -> Condition:
        """Now or earlier: a member that was admitted and then deleted still counts."""
        return checks.has_admitted_member(*self._who, 0 if self.shape.alone else self.shape.quorum)

    @property
    def has_evicted_member(self) -> Condition:
        """The implementation has deleted a member."""
        return self.has_evicted(1)

    @property
    def is_removed(self) -> Condition:
        """It was begun, and no member is bound now: each was deleted, or failed."""
        was_begun = self.has_evicted_member
        return (was_begun if self._objects.dialect.gate else was_begun | self.has_admitted_member) & ~self.has_bound(1)

    @property
    def has_nominated_member(self) -> Condition:
        """A member has a `nominatedNodeName`."""
        return checks.has_nominated_member(*self._who)

    @property
    def shows_waiting(self) -> Condition:
        return checks.shows(*self._who, "waiting")

    @property
    def shows_admitted(self) -> Condition:
        return checks.shows(*self._who, "admitted")

    def has_admitted(self, count: int, *, of: str = "") -> Condition:
        """At least so many live members are admitted, or so many `of` one role or subgroup."""
        if of:
            return checks.part_has_admitted(*self._who, one_of(of, *dict.fromkeys(self.shape.parts)), count)
        return checks.has_admitted(*self._who, count)

    def has_bound(self, count: int) -> Condition:
        """The same as `has_admitted`, except in a dialect that admits by lifting a gate."""
        return checks.has_bound(*self._who, count)

    def has_evicted(self, count: int) -> Condition:
        """The implementation has deleted at least so many members."""
        return checks.has_evicted(*self._who, count)

    def has_begun_subgroups(self, count: int) -> Condition:
        """At least so many subgroups have an admitted member."""
        return checks.has_begun_subgroups(*self._who, count)

    def is_within(self, level: str) -> Condition:
        """Its quorum is bound, and all bound members are in one `rack`, or one `block`."""
        return self.has_bound(self.shape.quorum) & ~self.spans(level)

    def spans(self, level: str) -> Condition:
        """Live members are bound in more than one."""
        return domains.spans(*self._who, one_of(level, *domains.LEVELS))

    def has_subgroups_within(self, level: str) -> Condition:
        """As `is_within`, for each subgroup by itself."""
        return self.has_bound(self.shape.quorum) & ~domains.subgroup_spans(*self._who, one_of(level, *domains.LEVELS))

    def member(self, index: int) -> Obj:
        """The pod that will be, or was, created at this place, before the dialect has had its say."""
        return self._objects.pod(self.name, self.shape, index)

    def create_group(self) -> None:
        self.group = self._objects.create_group(self.name, self.shape, self.member(0))

    def add(
        self, count: int = 1, *, patch: Obj | None = None, quorum: int = 0, wait: bool = True, of: str = ""
    ) -> list[Obj]:
        """Creates more members, `of` one role or subgroup. With `quorum`, they declare another size than the gang's."""
        added = []
        for index in itertools.islice(self._serial, count):
            pod = merge_patch(self._objects.pod(self.name, self.shape, index, of), patch or {})
            if self.shape.alone:
                pod = self._objects.lone_pod(pod, self.shape.queue)
            else:
                pod = merge_patch(pod, self._objects.membership(self.name, self._sized(quorum), pod))
            added.append(self._world.stage.create(pod, wait=wait))
        self.members += added
        return added

    def replace_evicted(self) -> int:
        """Creates a new pod for each that the implementation has deleted, as a controller would. Returns how many."""
        with self._world.frozen():
            staying = [pod for pod in self.members if not self._world.state.is_evicted(uid_of(pod))]
        lost, self.members = len(self.members) - len(staying), staying
        return len(self.add(lost))

    def resize(self, quorum: int) -> None:
        """Changes the minimum wherever the dialect declares it."""
        old, self.shape, sample = self.shape, self._sized(quorum), self.member(0)
        if self.group:
            self._world.stage.patch(self.group, self._objects.group_object(self.name, self.shape, sample) or {})
        before, after = (self._objects.membership(self.name, shape, sample) for shape in (old, self.shape))
        for pod in self.members if before != after else ():
            self._world.stage.patch(pod, after)

    def delete_member(self, pod: Obj, *, grace: int | None = None) -> None:
        """With `grace=0`, it does not wait for the kubelet."""
        self._world.stage.delete(pod, grace=grace)
        self.members = [each for each in self.members if uid_of(each) != uid_of(pod)]

    def delete(self) -> None:
        """Deletes the members, and what the kit or the implementation made for the gang."""
        for pod in self.members:
            self.delete_member(pod)
        self.delete_group()
        self._objects.delete_companion(*self._who)

    def delete_group(self) -> None:
        if self.group:
            self._world.stage.delete(self.group)
        self.group = None

    def _sized(self, quorum: int) -> Shape:
        return replace(self.shape, quorum=quorum or self.shape.quorum)
