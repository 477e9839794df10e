"""What tells a scheduler of a node's cards and is not on the Node: an inventory object, or a ConfigMap of health."""

from collections.abc import Mapping, Sequence

from gpuconform.areas.share.cards import Card
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of


class SideObjects:
    def __init__(self, world: World, dialect: ShareDialect) -> None:
        self._world, self._dialect = world, dialect
        self._health_maps: dict[str, Obj] = {}
        if dialect.inventory.object:
            world.stage.record(dialect.inventory.object.of)

    def add_node(self, name: str, labels: Mapping[str, str], cards: Sequence[Card]) -> Obj:
        """As on a real node: it registers, its agent writes the object anew, and only then does it list their sums.

        A scheduler may drop an object whose node it does not know, and may ignore a node's cards until it has one.
        """
        world, published = self._world, self._dialect.publish(cards)
        if (obj := self._dialect.inventory_object(world.stage.name(name), cards)) is None:
            return world.nodes.add(name=name, labels=labels, patch=published)
        with world.frozen():
            earlier = world.state.get(world.stage.api.kind_of(obj), name_of(obj))
        if earlier:
            world.stage.delete(earlier)
        node = world.nodes.add(name=name, labels=labels, patch={"metadata": published["metadata"]})
        world.sleep(world.timing.quiet)
        world.stage.create(obj)
        world.sleep(world.timing.quiet)
        return world.nodes.set_resources(node, published["status"]["capacity"])

    def write_inventory(self, node: str, cards: Sequence[Card]) -> None:
        if obj := self._dialect.inventory_object(node, cards):
            self._world.stage.patch(obj, obj)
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
