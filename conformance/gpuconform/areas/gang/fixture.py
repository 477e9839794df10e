"""The `gangs` fixture: declares gangs in the target's dialect, and waits in ways that allow for how it behaves."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpuconform.areas.common.probes import ROOM, GpuPath
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.gang import Gang
from gpuconform.areas.gang.jobs import Jobs
from gpuconform.areas.gang.quotas import MAIN_QUEUE
from gpuconform.areas.gang.shape import Role, Shape, Subgroups
from gpuconform.areas.gang.table import GangSection, GangTiming
from gpuconform.config.target import Target
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.kinds import EVENT, Obj

_LONG_TIMEOUT = 100
"""The most that every known scheduler takes as it is declared."""


def short_timeout_of(target: Target) -> float:
    """How long it takes to outlast the timeout of a gang that is declared with `short_timeout`."""
    timeouts = target.tables[GangDialect].timeout
    return timeouts.outlasted(timeouts.short or timeouts.usual)


def rollback_grace_of(target: Target) -> float:
    """How long a gang may stay half bound before it is removed. Zero for a target that claims no rollback."""
    return target.timing.of(GangTiming).rollback_grace if target.tables.claims("gang", "rollback") else 0


class Gangs(Jobs):
    """Declares gangs in the target's dialect, and waits in ways that allow for how it behaves."""

    fixture_name = "gangs"
    area = "gang"
    sample_requirement = "GANG-01"
    probe_may_stay = True

    def __init__(self, world: World) -> None:
        super().__init__(world)
        section, dialect = world.target.tables[GangSection], self.dialect
        self._serial = itertools.count(1)
        self._longest_timeout = 0.0
        self._need_built_in_kinds()
        world.probes_may_block = section.strict_queue
        if dialect.needs_traffic:
            world.traffic.append(self._probes.send_traffic)
        if dialect.companion:
            world.stage.record(dialect.companion.of)

    def first_probe(self) -> Condition:
        return self._probes.send_first()

    def sample_work(self, count: int) -> Callable[[], Condition]:
        self.add_room([2] * count)
        return lambda: self.submit(size=2).has_bound(2)

    @property
    def main_queue(self) -> str:
        """The name in the cluster of the queue that pods are in unless they name another."""
        return str(self.objects.queues.use(MAIN_QUEUE, self.world.namespace)["queue"])

    def add_room(self, gpus: Sequence[int], **more: Any) -> list[Obj]:
        """As `world.add_nodes`, and raises the quota with it where the dialect has one."""
        self._offer_gpu_probes()
        nodes = self.world.add_nodes(gpus=gpus, **more)
        self.objects.queues.update()
        return nodes

    def set_gpus(self, node: Obj, gpus: int) -> None:
        """The node has so many from now on, and the quota follows."""
        self.world.nodes.set_resources(node, {self.world.gpu_resource: gpus})
        self.objects.queues.update()

    def add_node(self, allocatable: Mapping[str, int | str], capacity: Mapping[str, int | str] = {}) -> Obj:
        """With these amounts, and ample GPUs if it names none. Its capacity is the same unless it is given."""
        status = {"allocatable": allocatable, "capacity": {**allocatable, **capacity}}
        amounts = {key: {name: str(amount) for name, amount in each.items()} for key, each in status.items()}
        return self.add_room([16], patch={"status": amounts})[0]

    def add_ample_room(self, gpus: Sequence[int]) -> list[Obj]:
        """For a scenario in which no pod ever waits for room, so that probes can ask for GPUs too."""
        self._offer_gpu_probes(is_harmless=True)
        return self.add_room(gpus)

    def declare(
        self,
        quorum: int,
        *,
        gpus: int = 1,
        limits: Mapping[str, int | str] | None = None,
        patch: Obj | None = None,
        priority: int | None = None,
        preempts: bool = True,
        queue: str = MAIN_QUEUE,
        name: str = "",
        namespace: str = "",
        short_timeout: bool = False,
        long_timeout: bool = False,
        group: bool = True,
        alone: bool = False,
        roles: Mapping[str, Role] = {},
        subgroups: Subgroups | None = None,
        within: str = "",
        claims: Sequence[str] = (),
    ) -> Gang:
        """A gang with no members yet. Each will ask for `gpus`, or else for `limits`, and get `patch`.

        `within` is `rack` or `block`, if all have to be in one. The members take the `claims` in turn, so with fewer
        claims than members they share.
        """
        world, timeouts = self.world, self.dialect.timeout
        timeout = (short_timeout and timeouts.short) or timeouts.usual
        if long_timeout and self.dialect.declares_timeout:
            timeout = max(timeout, _LONG_TIMEOUT, 3 * world.timing.deadline)
        self._offer_gpu_probes()
        shape = Shape(
            quorum=quorum,
            namespace=namespace or self.objects.queues.namespace_of(queue),
            limits={world.gpu_resource: gpus} if limits is None else limits,
            patch=patch or {},
            priority_class=None if priority is None else world.priority_class(priority, preempts=preempts),
            queue=queue,
            timeout=timeout,
            alone=alone,
            roles=roles,
            subgroups=subgroups,
            within=within,
            claims=claims,
        )
        self._prepare_for(shape)
        return self._new(name, shape, group=group)

    def submit(self, *, size: int, quorum: int = 0, wait: bool = True, **shape: Any) -> Gang:
        """Declares a gang, creates `size` members, and returns it. It takes the keywords of `declare` too."""
        gang = self.declare(quorum or size, **shape)
        gang.add(size, wait=wait)
        return gang

    def submit_roles(self, roles: Mapping[str, Role], **shape: Any) -> Gang:
        """Takes a [`Role`](jobs.md#in-your-own-scenarios) for each name, and creates its members role after role."""
        size, quorum = sum(each.size for each in roles.values()), sum(r.minimum or r.size for r in roles.values())
        return self.submit(size=size, quorum=quorum, roles=roles, **shape)

    def submit_subgroups(self, subgroups: Subgroups, **shape: Any) -> Gang:
        """Takes [`Subgroups`](jobs.md#in-your-own-scenarios), and creates a member of each in turn."""
        size, quorum = subgroups.count * subgroups.size, subgroups.needed * subgroups.size
        return self.submit(size=size, quorum=quorum, subgroups=subgroups, **shape)

    def singles(self, count: int, *, name: str = "", **shape: Any) -> Gang:
        """Pods of no gang, which the conditions of the result count together."""
        return self.submit(size=count, alone=True, name=name or f"singles{next(self._serial)}", **shape)

    def running(self, *gangs: Gang) -> None:
        """Waits until all of their members are bound, and the implementation has seen them start."""
        for gang in gangs:
            self.world.given(gang.has_bound(len(gang.members)), extra=self.bearable_hold)
        for gang in gangs:
            self.world.given(gang.is_running)
        self.world.settle()

    def let_it_try(self) -> None:
        """Returns when the implementation has had its turn at everything submitted, and has gone quiet."""
        self.world.settle()
        self.world.wait_for_quiet()

    def keep_waiting(self, pods: Gang) -> None:
        """Fails if one of them is bound, and then deletes them. A control has to follow."""
        with self.world.never(pods.has_bound(1)):
            self.world.settle()
        pods.delete()

    def need_admission_by_binding(self) -> None:
        """One that admits by a gate promises quota, and leaves the pods to a scheduler that knows nothing of that."""
        if self.dialect.gate:
            self.world.unsupported("The gang dialect admits by lifting a gate, which promises quota and not a bind.")

    def need_unlike_members(self) -> None:
        if self.dialect.declares_one_shape:
            self.world.unsupported("The gang dialect declares one size for all members, so none can differ.")

    def need_timeout(self) -> None:
        if not short_timeout_of(self.world.target):
            self.world.unsupported("The gang dialect has no `timeout`, so none can run out. Declare yours there.")

    def outlast_timeout(self, gang: Gang, *, at_least: float = 0) -> None:
        """Call it when the gang's first attempt has begun."""
        seconds = max(self.dialect.timeout.outlasted(gang.shape.timeout), at_least)
        self.world.need_wait(seconds, "the gang's timeout")
        self.world.outlast(seconds, "the gang's timeout")

    @property
    def rollback_grace(self) -> float:
        return rollback_grace_of(self.world.target)

    def control(self, gang: Gang, *, bound: bool = False) -> Gang:
        """Shows that the gang was only waiting. One that is not woken, or was given up, is submitted afresh.

        With `bound`, a lifted gate is not enough. Returns the gang that started.
        """
        tried = [gang]

        def has_started(which: Gang) -> Condition:
            return which.has_bound(which.shape.quorum) if bound else which.is_admitted

        def afresh() -> Condition:
            gang.delete()
            fresh = self._new(f"{gang.name}-retry", gang.shape)
            tried.append(fresh)
            fresh.add(len(gang.shape.parts) or gang.shape.quorum)
            return has_started(fresh)

        self.world.control(has_started(gang), extra=self.bearable_hold, fallback=afresh)
        return tried[-1]

    def control_with_a_new_pod(self) -> None:
        """For a scenario that leaves nothing waiting."""
        self.add_room([1])
        self.world.settle()
        self.control(self.singles(1))

    def eventually(self, condition: Condition, *, extra: float = 0) -> None:
        """As `world.eventually`, with time for an attempt that holds room to time out, and for the next one."""
        deadline = self.world.timing.deadline + extra
        if self._hold > self.world.timing.longest_wait and not self.world.happens(condition, deadline=deadline):
            self.world.need_wait(self._hold, "two timeouts of a gang")
        self.world.eventually(condition, extra=self._hold + extra)

    def record_signs(self) -> None:
        """Puts what the dialect reports on into the history. Call it before a gang is declared."""
        signs = self.dialect.signs
        if not signs.waiting:
            self.world.not_run("The gang dialect has no [signs] of a waiting gang.")
        if any(sign.on == "event" for sign in signs.waiting + signs.admitted):
            self.world.stage.record(EVENT)
        if self.dialect.group:
            self.world.stage.record(self.dialect.group.of)

    def _offer_gpu_probes(self, *, is_harmless: bool = False) -> None:
        """Where room is short, theirs would disturb a scheduler that looks at a total or a quota, and not at nodes.

        So there they are used only for one that claims to look at nodes, and that is slower at GPU pods than at others.
        """
        is_needed = self.claims("node-fit") and self.world.harness.gpu_pace.get(self.fixture_name)
        if (is_harmless or is_needed) and not self.dialect.has_quotas:
            resource = self.world.gpu_resource
            self._probes.offer(Gangs, GpuPath({resource: 1}, functools.partial(self.world.nodes.add, {resource: ROOM})))

    @property
    def _hold(self) -> float:
        return self.dialect.timeout.hold(self._longest_timeout)

    @property
    def bearable_hold(self) -> float:
        """What to add to a wait for a gang's admission that can fail nobody."""
        return self._hold if self._hold <= self.world.timing.bearable_wait else 0

    def _new(self, name: str, shape: Shape, *, group: bool = True) -> Gang:
        gang = Gang(self.objects, name or f"gang{next(self._serial)}", shape)
        if not shape.alone:
            self._longest_timeout = max(self._longest_timeout, shape.timeout)
            if group:
                gang.create_group()
        return gang

    def _need_built_in_kinds(self) -> None:
        for each in self.dialect.kinds:
            try:
                if each.built_in:
                    self.world.stage.api.kind_of(each.of.new(""))
            except ApiError as error:
                if error.status != 404:
                    raise
                self.world.not_run(
                    f"The cluster does not serve {each.kind} in {each.api_version}. Under [cluster], name a Kubernetes "
                    "version that has it, and switch it on in runtime-config and feature-gates."
                )
