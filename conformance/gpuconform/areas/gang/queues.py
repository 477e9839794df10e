"""A scenario's queues, in the dialect's objects. They share the scenario's GPUs equally."""

from gpuconform.areas.common.templates import fill
from gpuconform.areas.gang.dialect import GangDialect, QueueTemplate
from gpuconform.engine.world import World
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import CRD, NODE, RUN_LABEL, Kind, Obj
from gpuconform_fixtures.objects import allocatable_of, has_fields, labels_of

_POLL = 0.05


class Queues:
    def __init__(self, world: World, dialect: GangDialect) -> None:
        self._world = world
        self._has_quotas = dialect.has_quotas
        self._templates = list(dialect.queue.values())
        self._namespaces: dict[str, set[str]] = {}
        self._written: dict[tuple[Kind, str, str], Obj] = {}

    def use(self, queue: str, namespace: str) -> Obj:
        """Makes sure that pods of the namespace can use the queue. Returns what templates may say of it."""
        self._namespaces.setdefault(queue, set()).add(namespace)
        self.update()
        return self._values(queue, namespace, self._gpus())

    def update(self) -> None:
        """Creates the objects that are missing, and keeps quotas in step with the nodes."""
        gpus = self._gpus()
        for queue, namespaces in self._namespaces.items():
            for namespace in namespaces:
                values = self._values(queue, namespace, gpus)
                for template in self._templates:
                    name = fill(template.name, values)
                    key = template.of, namespace * template.namespaced, name
                    is_new = key not in self._written
                    self._write(key, template.render(name, values))
                    if is_new and template.ready:
                        self._await_ready(template, name, key[1])

    def _write(self, key: tuple[Kind, str, str], obj: Obj) -> None:
        stage = self._world.stage
        if key not in self._written:
            is_status_dropped = "status" in obj.keys() - stage.create(obj).keys()
            if is_status_dropped and not stage.cluster.has_controllers:  # elsewhere the vendor's controller writes it
                with ignoring(404):  # its CRD has no status at all
                    stage.patch(obj, {"status": obj["status"]}, "status")
        elif self._written[key] != obj:
            stage.patch(obj, obj)
        self._written[key] = obj

    def _await_ready(self, template: QueueTemplate, name: str, namespace: str) -> None:
        """A scheduler may well work with no controller for the kind. Then only a worker's first one is waited for."""
        world, kind = self._world, template.of
        api, never_ready = world.stage.api, world.harness.never_ready

        def is_ready() -> bool:
            return has_fields(api.get(kind, name, namespace), template.ready)

        if kind in never_ready or is_ready():
            return
        if RUN_LABEL not in labels_of(api.get(CRD, kind.key) or {"metadata": {}}):  # the kit's own CRD has none
            end = world.stage.journal.now() + world.timing.first_contact
            while world.stage.journal.now() < end:
                world.sleep(_POLL)
                if is_ready():
                    world.sleep(world.timing.quiet)  # a webhook reads it from a cache
                    return
            world.stage.cluster.notes.append(
                f"A {kind.kind} did not get {template.ready} within {world.timing.first_contact:g} s, as the dialect's "
                "`ready` asks. Is its controller running? No other was waited for."
            )
        never_ready.add(kind)

    def _gpus(self) -> int:
        if not self._has_quotas:
            return 0  # counting them for every pod would slow a large benchmark
        with self._world.frozen():
            nodes = self._world.state.all(NODE)
        return int(sum(allocatable_of(node).get(self._world.gpu_resource, 0) for node in nodes))

    def _values(self, queue: str, namespace: str, gpus: int) -> Obj:
        share, odd = divmod(gpus, len(self._namespaces))
        return {
            "scenario": self._world.stage.id,
            "namespace": namespace,
            "queue": self._world.stage.name(queue),
            "resource": self._world.gpu_resource,
            "quota": share + (list(self._namespaces).index(queue) < odd),
        }
