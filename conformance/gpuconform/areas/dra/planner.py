"""The plans for ResourceClaims: those that `sweep` repeats, and how `explore` makes up others."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from gpuconform.areas.common.drills import deal
from gpuconform.areas.common.faults import FAULT, PAIRS, STORM
from gpuconform.areas.common.planner import Made, Move, NodePlanner, without_defaults
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.kinds import CLAIM
from gpuconform.areas.dra.steps import DraSteps
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Step, Sweep, do

_STATUS = f"update {CLAIM.plural}/status"
_SWEEPS = (
    Sweep(
        "one-device",
        "DRA-18",
        [
            *(do.node("n1", 1), do.claim("a"), do.claim("b"), FAULT, do.pod("p", "a"), do.pod("q", "b")),
            *(do.check(), do.end("p")),
        ],
    ),
    Sweep(
        "two-claims",
        "DRA-18",
        [
            *(do.node("n1", 2), do.node("n2", 2), do.claim("a"), do.claim("b"), do.claim("c", 2)),
            *(FAULT, do.pod("p", "a", "b"), do.check(), do.pod("q", "c")),
        ],
    ),
)


class DraPlanner(NodePlanner):
    name, steps, fixture = "dra", DraSteps, Dra
    home, families = "DRA-01", ("DRA",)
    makers = ("node", "claim", "pod")
    sweeps = _SWEEPS

    def __init__(self, pick: Pick, target: Target) -> None:
        super().__init__(pick, target)
        self._unused: list[str] = []
        self._used: list[str] = []
        self._pods: list[str] = []
        self._has_cards = target.tables.claims("dra", "partitions") and self.chance(40)

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        return [*(each for each in super().faults(target) if each != "fill"), STORM]

    @classmethod
    def usable(cls, step: Step, made: Collection[str]) -> Step | None:
        """A pod stays, with those of its claims that exist, as long as it has one."""
        if step.verb != "pod":
            return super().usable(step, made)
        claims = [name for name in step.args[1:] if name in made]
        return replace(step, args=(step.args[0], *claims)) if claims else None

    @classmethod
    def drills(cls, pick: Pick, target: Target) -> Iterator[list[Step]]:
        """Three pods contend for two devices, whose claims the scheduler knows before the fault."""
        opening = [do.node("n1", 2), do.claim("a"), do.claim("b"), do.claim("c")]
        pods = [do.pod("p", "a"), do.pod("q", "b"), do.pod("r", "c"), do.check()]
        if cls.has_proxy(target):
            yield [*opening, do.fault(PAIRS[0], at=_STATUS), *pods]
        events = [do.republish("n1"), do.rejoin("n1"), *(do.end("p", how) for how in ("delete", "succeed", "fail"))]
        for fault, dealt in deal(cls, pick, target, events, most=2):
            yield [*opening, *(fault or [do.check()]), *pods, *dealt]

    def node_size(self) -> list[int]:
        return [self.pick((1, 1, 2, 2, 3, 4))]

    def node_traits(self) -> dict[str, int]:
        return without_defaults(big=self.pick((0, 0, 1)), cards=self._has_cards and self.number(0, 2))

    def opening(self) -> list[Made]:
        return [*super().opening(), *(self.claim() for _ in range(self.number(1, 4))), self.pod()]

    def claim(self) -> Step:
        self._unused.append(name := self.new_name("c"))
        count, part = self.pick((1, 1, 1, 2, 3)), self.pick(("", "half", "quarter")) if self._has_cards else ""
        keywords = without_defaults(big=not part and self.chance(15), part=part, template=self.chance(25))
        return Step("claim", (name, *[count] * (count > 1)), keywords)

    def pod(self) -> list[Step]:
        """With claims that were made earlier where there are any, and now and then with another pod's."""
        count = self.pick((1, 1, 2))
        made = [self.claim() for _ in range(count - len(self._unused))]
        claims, self._unused = self._unused[:count], self._unused[count:]
        if self._used and self.target.tables.claims("dra", "shared-claims") and self.chance(20):
            claims[-1] = self.pick(self._used)
        self._used += claims
        self._pods.append(self.new_name("p"))
        return [*made, Step("pod", (self._pods[-1], *claims))]

    def usual_moves(self) -> list[Move]:
        return [self.pod, lambda: [*self.pod(), *self.pod()]]

    def other_moves(self) -> list[Move]:
        return [
            self.claim,
            self.node,
            lambda: Step("end", (self.pick(self._pods),)),
            lambda: Step("end", (self.pick(self._pods), self.pick(("succeed", "fail")))),
            self.on_node("republish"),
            self.on_node("cordon", "taint", "reopen"),
            self.on_node("remove", "rejoin"),
        ]

    def writes(self) -> list[str]:
        return [_STATUS, _STATUS, f"update {CLAIM.plural}", "bind pods"]
