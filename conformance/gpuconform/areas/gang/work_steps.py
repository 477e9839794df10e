"""The steps that submit work, which is a gang or some single pods, and that end it."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from gpuconform.areas.common.pods import is_gone, is_in_phase
from gpuconform.areas.common.steps import ClusterSteps, step
from gpuconform.areas.gang.conditions import GANG_LABEL
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import GATED, Gang, lift_gate
from gpuconform.areas.gang.quotas import MAIN_QUEUE
from gpuconform.areas.gang.shape import Role
from gpuconform.areas.gang.work import REFUSED_LABEL, WORK_LABEL, Work, is_gated, is_refused, works_of
from gpuconform.engine.world import World
from gpuconform.judge.conditions import all_of
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.objects import merge_patch, name_of, node_of, one_of

PRIORITIES = (10, 40, 70)
"""Below 100, from where some schedulers treat a pod as not preemptible."""
_ENDINGS = {"delete": None, "force": None, "succeed": "Succeeded", "fail": "Failed"}


@dataclass(frozen=True, kw_only=True)
class Order:
    """All that it takes to submit the same work again."""

    size: int
    quorum: int = 0
    """With 0, the pods are no gang."""
    present: int = 0
    priority: int
    preempts: bool = True
    limits: Mapping[str, int | str] = field(default_factory=dict)
    patch: Obj = field(default_factory=dict)
    stuck: bool = False
    gated: int = 0
    refused: int = 0
    stem: str = ""
    """What its objects are named after, if not after the work."""
    namespace: str = ""
    queue: str = MAIN_QUEUE
    within: str = ""
    launcher: bool = False
    local: str = ""
    """The node that has a volume for each pod."""
    provisioned: bool = False


@dataclass
class Submission:
    order: Order
    key: str
    """Its name in the history, which is new each time that the work is submitted."""
    create: Callable[[Obj], object]
    """Creates the next pod, with a patch."""
    gang: Gang | None
    count: int = 0
    has_ended: bool = False


class WorkSteps(ClusterSteps):
    refusal_rule: ClassVar[str]
    """What a miss is filed under while the Binding of another pod is refused for good."""
    reuse_rule: ClassVar[str] = ""
    """What a miss is filed under once names were used again, if that is less than a MUST."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._submissions: dict[str, Submission] = {}
        self._preempts = world.target.tables.claims(self.area, "preemption")
        self._hold = 0.0
        self._for_good = contextlib.ExitStack()
        """Never closed: a refusal goes with its namespace."""

    @step
    def end(self, work: str, how: str = "delete", *, pods: int = 0) -> None:
        """`delete` or `force` all of its pods, or only so many. Those that are bound can also `succeed` or `fail`."""
        submission, phase = self._submissions[work], _ENDINGS[one_of(how, *_ENDINGS)]
        if phase and not self._is_at_rest:
            self._rest()
        with self.world.frozen():
            record = self._work(work)
            chosen = sorted(record.bound if phase else record.live, key=lambda pod: (not node_of(pod), name_of(pod)))
        for pod in chosen[: pods or None]:
            if phase:
                self._finish(pod, phase, stuck=submission.order.stuck)
            else:
                self.world.stage.delete(pod, grace=0 if how == "force" else None)
        if not (pods or phase or submission.has_ended):
            submission.has_ended = True
            if gang := submission.gang:
                gang.members = []
                gang.delete()

    @step
    def replace(self, work: str) -> None:
        """Creates a new pod for each that the work lacks, as a controller would."""
        submission = self._submissions[work]
        with self.world.frozen():
            lacking = submission.order.size - len(self._work(work).live)
        for _ in range(0 if submission.has_ended else lacking):
            self._add_pod(submission)

    @step
    def again(self, work: str) -> None:
        """Begins with a check. Deletes the work by force, and at once submits it again under the same names."""
        if not self._is_at_rest:
            self._rest()
        world, old, serial = self.world, self._submissions[work], next(self._serial)
        with world.frozen():
            pods = list(self._work(work).pods.values())
        for pod in pods:
            world.stage.delete(pod, grace=0)
        self.end(work, "force")
        is_free = not pods or world.happens(all_of(*map(is_gone, pods)), deadline=self._patience)
        is_free = is_free and not (old.gang and self._has_objects(old.gang))  # a finalizer may keep a name taken
        order = old.order if is_free else replace(old.order, stem=self._take(f"again{serial}"))
        self._start(work, f"{work}.{serial}", order, reused=True)

    @step
    def namesake(self, name: str, *, of: str) -> None:
        """Work like another, whose objects have the same names in a namespace of their own."""
        namespace = self.world.stage.add_namespace(f"ns{next(self._serial)}")
        self._submit(name, replace(self._submissions[of].order, namespace=namespace))

    @step
    def ungate(self, work: str) -> None:
        """Lifts the user's scheduling gate from its pods."""
        with self.world.frozen():
            gated = list(filter(is_gated, self._work(work).pending))
        for pod in gated:
            with ignoring(404):
                lift_gate(self.world, pod)

    def _work(self, name: str) -> Work:
        return works_of(self.world.state)[self._submissions[name].key]

    def _submit(self, name: str, order: Order) -> None:
        self._start(name, self._take(name), order)

    def _start(self, name: str, key: str, order: Order, *, reused: bool = False) -> None:
        world, alone = self.world, not order.quorum
        order = replace(order, stem=order.stem or name, namespace=order.namespace or world.namespace)
        world.stage.journal.note(
            "work",
            name=key,
            quorum=order.quorum or 1,
            priority=order.priority * self._preempts,
            preempts=order.preempts,
            alone=alone,
            stuck=order.stuck,
            reused=reused,
            refusal_rule=self.refusal_rule,
            reuse_rule=self.reuse_rule,
            queue=order.queue,
            within=order.within,
            local=order.local and world.stage.name(order.local),
            provisioned=order.provisioned,
            text=f"{key} is " + ("single pods" if alone else f"a gang with a quorum of {order.quorum}"),
        )
        patch = merge_patch(order.patch, {"metadata": {"labels": {GANG_LABEL: order.stem, WORK_LABEL: key}}})
        submission = self._submissions[name] = self._declare(key, order, patch)
        for _ in range(order.present or order.size):
            self._add_pod(submission)

    def _declare(self, key: str, order: Order, patch: Obj) -> Submission:
        gangs = self.world.fixture(Gangs)
        if order.gated or order.refused:
            gangs.need_admission_by_binding()
        gang = gangs.declare(
            order.quorum or order.size,
            name=order.stem,
            namespace=order.namespace,
            alone=not order.quorum,
            limits=order.limits,
            patch=patch,
            priority=order.priority if self._preempts else None,
            preempts=order.preempts,
            short_timeout=gangs.claims("retry-after-timeout"),
            queue=order.queue,
            within=order.within,
            roles=self._roles(order),
        )
        if order.quorum and gang.shape.timeout:
            self._hold = max(self._hold, 2 * gang.shape.timeout + gangs.dialect.timeout.slack)
        return Submission(order, key, lambda more: gang.add(patch=more), gang)

    def _roles(self, order: Order) -> dict[str, Role]:
        return {}

    def _add_pod(self, submission: Submission) -> None:
        """Pods are named after the stem, and numbered from 0."""
        order, index = submission.order, submission.count
        name, patch = f"{order.stem}-{index}", dict[str, Obj]()
        submission.count += 1
        if order.stuck:
            self.world.kubelet.hold_in_init(name)
        if index < order.gated:
            patch |= GATED
        if index < order.refused:
            self._for_good.enter_context(self.world.refusals.refuse(POD.new(name, order.namespace), "bind"))
            patch["metadata"] = {"labels": {REFUSED_LABEL: "true"}}
        submission.create(patch)

    def _withdraw(self) -> None:
        for name in self._submissions:
            with self.world.frozen():
                work = self._work(name)
                waiting = [pod for pod in work.pending if not (work.alone and is_refused(pod))]
                is_all = len(waiting) == len(work.pods)
            if waiting and is_all:
                self.end(name)
            for pod in () if is_all else waiting:
                self.world.stage.delete(pod)

    def _finish(self, pod: Obj, phase: str, *, stuck: bool) -> None:
        if stuck:
            self.world.kubelet.wait_until_idle()
        else:
            self.world.given(is_in_phase(pod, "Running") | is_gone(pod))
        with ignoring(404):
            self.world.kubelet.finish(pod, phase)

    def _has_objects(self, gang: Gang) -> bool:
        dialect, api = self.world.fixture(Gangs).dialect, self.world.stage.api
        kinds = () if gang.shape.alone else filter(None, (dialect.group, dialect.companion))
        return any(api.get(each.of, gang.name, gang.shape.namespace * each.namespaced) for each in kinds)
