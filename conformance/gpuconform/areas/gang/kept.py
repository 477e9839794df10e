"""A dialect's objects that outlast a gang, such as queues. They are kept in step with the scenario."""

from gpuconform.areas.gang.spellings import KeptTemplate
from gpuconform.engine.world import World
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import CRD, RUN_LABEL, Kind, Obj
from gpuconform_fixtures.objects import has_fields, labels_of, name_of, namespace_of

_POLL = 0.05


class KeptObjects:
    def __init__(self, world: World) -> None:
        self._world = world
        self._written: dict[tuple[Kind, str, str], Obj] = {}

    def keep(self, template: KeptTemplate, obj: Obj) -> None:
        """Creates it, or makes it so."""
        key = template.of, namespace_of(obj), name_of(obj)
        if key not in self._written:
            self._create(template, obj)
        elif self._written[key] != obj:
            self._world.stage.patch(obj, _change(self._written[key], obj))
        self._written[key] = obj

    def _create(self, template: KeptTemplate, obj: Obj) -> None:
        stage, name, namespace = self._world.stage, name_of(obj), namespace_of(obj)
        if not (namespace or name).startswith(stage.id) and stage.api.get(template.of, name, namespace):
            self._world.not_run(f"It has to create the {template.kind} {name}, and the cluster has one of its own.")
        created = stage.create(obj)
        if namespace and namespace not in stage.namespaces:
            stage.before_teardown.callback(stage.api.delete, created)
        if "status" in obj.keys() - created.keys() and not stage.cluster.has_controllers:
            with ignoring(404):  # its CRD has no status at all. Elsewhere, the vendor's controller writes it
                created = stage.patch(obj, {"status": obj["status"]}, "status")
        if template.ready and not has_fields(created, template.ready):
            self._await_ready(template, name, namespace)

    def _await_ready(self, template: KeptTemplate, name: str, namespace: str) -> None:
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


def _change(old: Obj, new: Obj) -> Obj:
    """The merge patch that also takes away what only `old` has."""
    both = (key for key in new if isinstance(new[key], dict) and isinstance(old.get(key), dict))
    return dict.fromkeys(old) | new | {key: _change(old[key], new[key]) for key in both}
