"""What tells a scheduler of a node's cards and is not on the Node: an inventory object, or a ConfigMap of health."""

from collections.abc import Sequence

from gpuconform.areas.share.cards import Card
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj


class SideObjects:
    def __init__(self, world: World, dialect: ShareDialect) -> None:
        self._world, self._dialect = world, dialect
        self._health_maps: dict[str, Obj] = {}
        if dialect.inventory.object:
            world.stage.record(dialect.inventory.object.of)

    def write_inventory(self, node: str, cards: Sequence[Card]) -> None:
        stage = self._world.stage
        if (obj := self._dialect.inventory_object(node, cards)) is None:
            return
        with self._world.frozen():
            is_new = stage.state.get(stage.api.kind_of(obj), node) is None
        if is_new:
            stage.create(obj)
            self._world.sleep(self._world.timing.quiet)  # a real node lists its resources only after this is known
        else:
            stage.patch(obj, obj)
            self._let_time_stand_in()

    def _let_time_stand_in(self) -> None:
        """After a write to another kind than nodes and pods, which alone the probes vouch for."""
        self._world.stage.last_node_change = self._world.stage.last_write
        self._world.wait_for_quiet()

    def write_health_map(self, node: str, signal: Obj | None) -> None:
        stage, existing = self._world.stage, self._health_maps.get(node)
        if existing and signal:
            stage.patch(existing, {"data": signal["data"]})
        elif existing:
            stage.delete(self._health_maps.pop(node))
        elif signal:
            self._health_maps[node] = stage.create(signal)
            self._world.cleanup.callback(stage.api.delete, self._health_maps[node])  # it is outside our namespaces
        self._let_time_stand_in()
