"""What the steps for gangs have for real jobs: a launcher, volumes, and queues with quotas."""

from dataclasses import replace

from gpuconform.areas.common.steps import step
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.objects import mounting
from gpuconform.areas.gang.pod_steps import PodSteps
from gpuconform.areas.gang.quotas import MAIN_QUEUE
from gpuconform.areas.gang.shape import Role
from gpuconform.areas.gang.work import LAUNCHER, is_launcher, works_of
from gpuconform.areas.gang.work_steps import Order, Submission
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import NODE, VOLUME, Obj
from gpuconform_fixtures.faults.rules import Request


class JobSteps(PodSteps):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._fixture = world.fixture(Gangs)

    @step
    def quota(self, name: str, guarantee: int, *, limit: int | None = None) -> None:
        """A queue. The usual one is guaranteed the GPUs that are left. It begins and ends with a check."""
        self._rest()
        self._fixture.set_quota(self._take(name), guarantee, limit)
        self._come_to_rest()

    def _submit(self, name: str, order: Order) -> None:
        if unknown := {order.queue, order.local} - {MAIN_QUEUE, "", *self._names}:
            raise ValueError(f"there is no queue or node {min(unknown)!r}")
        if order.local or order.provisioned:
            self._fixture.need("volumes" if order.local else "provisioning")
        if order.within:
            self._fixture.need("topology")
        namespace = order.namespace or self._fixture.objects.queues.namespace_of(order.queue)
        super()._submit(name, replace(order, namespace=namespace))

    def _roles(self, order: Order) -> dict[str, Role]:
        if not order.launcher:
            return {}
        self._fixture.need("mixed-members")
        is_named, workers = self._fixture.claims("role-minimum"), order.size - 1
        gpus = int(order.limits[self.world.gpu_resource])
        return {LAUNCHER: Role(1, 0, 1 * is_named), "worker": Role(workers, gpus, workers * is_named)}

    def _declare(self, key: str, order: Order, patch: Obj) -> Submission:
        submission = super()._declare(key, order, patch)
        gang = submission.gang
        assert gang

        def create(more: Obj) -> None:
            with self.world.frozen():
                role = "worker" if any(map(is_launcher, works_of(self.world.state)[key].live)) else LAUNCHER
            spec = more.get("spec", {}) | self._new_volume(order)
            gang.add(patch=more | {"spec": spec}, of=role * order.launcher)

        return replace(submission, create=create)

    def _new_volume(self, order: Order) -> Obj:
        """What a pod's spec needs for one."""
        if not (order.local or order.provisioned):
            return {}
        volumes, name = self._fixture.volumes, f"{order.stem}-data{next(self._serial)}"
        if order.local:
            volumes.add_local(NODE.new(self.world.stage.name(order.local)), kind=order.local)
            volumes.claims(1, name=name, kind=order.local, namespace=order.namespace)
        else:
            volumes.provisioned_claims(1, name=name, namespace=order.namespace)
        return mounting(name)

    def _concerns(self, request: Request) -> bool:
        is_a_volume = request.resource == VOLUME.plural and request.name.startswith(f"{self.world.stage.id}-")
        return is_a_volume or super()._concerns(request)

    def _allowance(self, requirement: str) -> tuple[float, float]:
        (grace, extra), topology = super()._allowance(requirement), self._fixture.dialect.topology
        return grace, extra + (topology.lag if topology and requirement == "TOPO-01" else 0)
