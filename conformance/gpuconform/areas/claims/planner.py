"""The plans for claims: those that `sweep` repeats, and how `explore` makes up others."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.steps import ClaimSteps
from gpuconform.areas.common.drills import deal, shuffled
from gpuconform.areas.common.faults import FAULT
from gpuconform.areas.common.planner import Made, Move, NodePlanner, without_defaults
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Step, Sweep, do

_LARGEST = 9
_SWEEPS = (
    Sweep(
        "set-moves",
        "SET-04",
        [
            *(do.node("n1", 2), do.claim("a"), do.claim("b"), do.vm("vm", "a", "b"), do.check()),
            *(do.node("n2", 2), do.node("n3", 1), FAULT, do.remove("n1"), do.restart()),
        ],
    ),
    Sweep(
        "set-is-rebound",
        "SET-08",
        [
            *(do.node("n1", 2), do.claim("a"), do.claim("b"), do.vm("vm", "a", "b"), do.check()),
            *(do.remove("n1"), FAULT, do.node("n2", 2), do.claim("c"), do.restart()),
        ],
    ),
    Sweep(
        "start",
        "GATE-02",
        [
            *(do.node("n1", 1), do.claim("a"), do.vm("vm", "a", template=1), do.check()),
            *(do.node("n2", 2), FAULT, do.start("vm"), do.check()),
            do.stop("vm"),
        ],
    ),
)


class ClaimPlanner(NodePlanner):
    name, steps, fixture = "claims", ClaimSteps, Claims
    home, families = "SET-13", ("SET", "CAP", "ORD", "NODE", "ATT", "DEL", "GATE")
    makers = ("node", "claim", "vm")
    sweeps = _SWEEPS
    restart_rule = ClaimSteps.restart_rule

    def __init__(self, pick: Pick, target: Target) -> None:
        super().__init__(pick, target)
        self._claims: list[str] = []
        self._vms: list[str] = []
        self._counts = [self.pick((1, 1, 2, 3)) for _ in range(self.number(2, 3))]

    @classmethod
    def usable(cls, step: Step, made: Collection[str]) -> Step | None:
        """A VM stays, with those of its claims that exist, as long as it asks for anything."""
        if step.verb != "vm":
            return super().usable(step, made)
        claims = [name for name in step.args[1:] if name in made]
        return replace(step, args=(step.args[0], *claims)) if claims or step.keywords else None

    @classmethod
    def simpler(cls, step: Step) -> Iterator[Step]:
        yield from super().simpler(step)
        for name in step.args[1:] if step.verb == "vm" else ():
            yield replace(step, args=tuple(each for each in step.args if each != name))

    @classmethod
    def drills(cls, pick: Pick, target: Target) -> Iterator[list[Step]]:
        """A set of unequal claims loses its node, and just fits another."""
        for fault, losses in deal(cls, pick, target, [do.remove("n1"), do.down("n1"), do.resize("n1", 2)], most=1):
            writer, counts = cls(pick, target), shuffled(pick, (1, 2, 3))[: pick((2, 3))]
            yield [
                *(do.node("n1", sum(counts)), *map(writer.claim, counts), do.vm("vm", *writer._claims), do.check()),
                *(do.node("n2", sum(counts)), *(fault or [do.check()]), *losses),
                *writer.closing(),
            ]

    def node_size(self) -> list[int]:
        """Often just enough for the first set, or just too little."""
        return [self.pick((*[sum(self._counts)] * 3, sum(self._counts) - 1, self.number(1, 7), _LARGEST))]

    def opening(self) -> list[Made]:
        return [*super().opening(), *map(self.claim, self._counts), self.vm(self._claims)]

    def closing(self) -> list[Step]:
        """An order that fits, which a controller that has stopped listening does not serve, and one that never can."""
        return [do.check(), do.node("spare", 1), self.claim(1), self.claim(_LARGEST + 1)]

    def claim(self, count: int = 0) -> Step:
        self._claims.append(self.new_name("c"))
        count = count or self.pick((1, 1, 2, 3))
        return Step("claim", (self._claims[-1], *[count] * (count > 1)))

    def vm(self, claims: Sequence[str] = ()) -> Step:
        named = claims or sorted({self.pick(self._claims) for _ in range(self.number(1, 3))})
        self._vms.append(self.new_name("vm"))
        return Step("vm", (self._vms[-1], *named), without_defaults(template=self.chance(20) and self.number(1, 2)))

    def usual_moves(self) -> list[Move]:
        return [self.claim, self.node, self.on_node("remove", "down")]

    def other_moves(self) -> list[Move]:
        return [
            self.vm,
            self.on_node("cordon", "cordon", "taint", "reopen"),
            self.on_node("up"),
            self.on_node("rejoin"),
            self.for_a_while(*self.pick((("down", "up"), ("remove", "rejoin")))),
            lambda: Step("resize", (self.pick(self.nodes), self.number(0, 7))),
            lambda: Step("delete", (self.pick(self._claims),)),
            lambda: Step("start", (self.pick(self._vms),)),
            lambda: Step(self.pick(("start", "stop")), (self.pick(self._vms),)),
        ]

    def writes(self) -> list[str]:
        dialect = self.target.tables[ClaimsDialect]
        return [*[f"update {dialect.claim_kind.plural}/status"] * 4, "update pods"]
