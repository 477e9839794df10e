"""A scenario's racks and blocks, in the dialect's objects."""

from collections.abc import Iterable

from gpuconform.areas.common.templates import fill
from gpuconform.areas.gang.domains import LEVELS
from gpuconform.areas.gang.kept import KeptObjects
from gpuconform.areas.gang.spellings import Topology
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj


class Racks:
    def __init__(self, world: World, spelling: Topology) -> None:
        self._world = world
        self._spelling = spelling
        self._kept = KeptObjects(world)
        self._parts: dict[str, dict[str, set[str]]] = {"rack": {}, "block": {}, "scenario": {}}
        """For each level, what each of its domains consists of."""
        self._known = 0.0
        world.before_probes.append(self.await_known)

    @property
    def is_empty(self) -> bool:
        return not self._parts["rack"]

    def await_known(self) -> None:
        """No probe shows that a scheduler has read the layout again."""
        self._world.sleep(self._known - self._world.stage.journal.now())

    def labels(self, rack: str, block: str) -> dict[str, str]:
        return {LEVELS["rack"]: self._world.stage.name(rack), LEVELS["block"]: self._world.stage.name(block)}

    def add(self, nodes: Iterable[str], rack: str, block: str) -> None:
        """Tells the implementation of nodes that have those labels."""
        stage = self._world.stage
        rack, block = stage.name(rack), stage.name(block)
        if any(rack in racks for other, racks in self._parts["block"].items() if other != block):
            raise ValueError(f"the rack {rack} is in another block")
        self._parts["rack"].setdefault(rack, set()).update(nodes)
        self._parts["block"].setdefault(block, set()).add(rack)
        self._parts["scenario"].setdefault(stage.name("topology"), set()).add(block)
        values = {"scenario": stage.id, "namespace": self._world.namespace}
        values |= {f"{level}-label": label for level, label in LEVELS.items()}
        for template in self._spelling.layout.values():
            for domain, parts in self._parts[template.each].items():
                own: Obj = values | {"domain": domain, "part": None, "entries": None}
                own["entries"] = [fill(template.entry, own | {"part": part}) for part in sorted(parts)]
                self._kept.keep(template, template.render(fill(template.name, own), own))
        self._known = stage.journal.now() + self._spelling.lag
