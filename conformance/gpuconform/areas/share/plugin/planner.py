"""The plans for a device plugin: those that `sweep` repeats, and how `explore` makes up others."""

from collections.abc import Collection, Iterator

from gpuconform.areas.common.drills import shuffled
from gpuconform.areas.common.faults import FAULT
from gpuconform.areas.common.planner import BASIC_FAULTS, Made, Move, NodePlanner, without_defaults
from gpuconform.areas.share.plugin.fixture import Plugin
from gpuconform.areas.share.plugin.steps import PluginSteps
from gpuconform.areas.share.table import ShareSection
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Step, Sweep, do

_UNEVEN_MIB = (23028, 46068, 81559)
_SWEEPS = (
    Sweep(
        "plugin-starts",
        "HAND-01",
        [
            FAULT,
            do.node("n1"),
            do.pod("a", 4, card=1),
        ],
    ),
    Sweep(
        "handshake",
        "HAND-03",
        [
            *(do.node("n1"), FAULT, do.pod("a", 4, card=1, slow=True)),
            *(do.stray("b", 4), do.pod("c", 4)),
        ],
    ),
    Sweep(
        "two-containers",
        "HAND-17",
        [
            *(do.node("n1"), FAULT, do.pod("a", 3, 5, card=1)),
            *(do.end("a"), do.pod("b", 5)),
        ],
    ),
)


class PluginPlanner(NodePlanner):
    name, steps, fixture = "plugin", PluginSteps, Plugin
    home, families = "HAND-03", ("HAND",)
    makers = ("node", "pod", "stray")
    sweeps = _SWEEPS
    has_faults_at_any_time = False

    def __init__(self, pick: Pick, target: Target) -> None:
        super().__init__(pick, target)
        self._cards = self.number(1, 4)
        self._free = [16] * self._cards
        self._pods: dict[str, tuple[int, int]] = {}

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        return list(BASIC_FAULTS)

    @classmethod
    def usable(cls, step: Step, made: Collection[str]) -> Step | None:
        """Nothing can come before the node but a fault that waits for a write."""
        return super().usable(step, made) if made or step.verb == "node" or step.keywords.get("at") else None

    @classmethod
    def drills(cls, pick: Pick, target: Target) -> Iterator[list[Step]]:
        """A pod of each number of containers, on cards that are no whole number of units."""
        several = target.tables.claims("share", "multi-container") and target.tables[ShareSection].memory
        pods = [
            do.pod(f"p{card + 1}", *(pick(range(1, 6)) for _ in range(containers)), card=card)
            for card, containers in enumerate(shuffled(pick, (1, 2, 3) if several else (1, 1)))
        ]
        yield [do.node("n1", 3, mib=pick(_UNEVEN_MIB)), *pods]

    def opening(self) -> list[Made]:
        return [do.node("n1", self._cards, mib=self.pick((16384, *_UNEVEN_MIB)))]

    def pod(self) -> Step | None:
        def claims(feature: str) -> bool:
            return self.target.tables.claims("share", feature)

        section, card = self.target.tables[ShareSection], self.number(0, self._cards - 1)
        sizes = [self.number(1, 7) for _ in range(self.pick((1, 1, 2, 3)) if claims("multi-container") else 1)]
        init = claims("init-container") and self.chance(20) and self.number(1, 7)
        needed = sum(sizes) + init if section.memory else 16
        if needed > self._free[card] or not (section.memory or (len(sizes), init) == (1, 0)):
            return None
        name = self.new_name("p")
        self._free[card] -= needed
        self._pods[name] = card, needed
        return Step("pod", (name, *sizes), without_defaults(card=card, init=init, slow=self.chance(25)))

    def end(self) -> Step | None:
        if not self._pods:
            return None
        name = self.pick(list(self._pods))
        card, size = self._pods.pop(name)
        self._free[card] += size
        return Step("end", (name,))

    def stray(self) -> Step | None:
        size = self.pick([size for _, size in self._pods.values() if size < 8] or [1])
        return Step("stray", (self.new_name("s"), size)) if max(self._free) >= size else None

    def usual_moves(self) -> list[Move]:
        return [self.pod, self.pod]

    def other_moves(self) -> list[Move]:
        return [self.end, self.stray]

    def writes(self) -> list[str]:
        return ["update pods", "update pods", *["update nodes"] * self.target.tables.claims("share", "node-lock")]
