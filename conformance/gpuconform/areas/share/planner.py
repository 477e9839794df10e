"""The plans for shares: those that `sweep` repeats, and how `explore` makes up others."""

from collections.abc import Iterator

from gpuconform.areas.common.drills import Event
from gpuconform.areas.common.faults import FAULT
from gpuconform.areas.common.planner import Move, without_defaults
from gpuconform.areas.gang.public import PRIORITIES, PodPlanner
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.fixture import Shares
from gpuconform.areas.share.steps import ShareSteps
from gpuconform.engine.plans import Step, Sweep, do

_SWEEPS = (
    Sweep(
        "shares",
        "SHARE-01",
        [
            do.node("n1", 11, 11),
            *(FAULT, do.pods("a", 7, count=2), do.check()),
            *(do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "share-preemption",
        "SHARE-30",
        [
            *(do.node("n1", 11), do.pods("low", 7)),
            *(FAULT, do.pods("a", 6, priority=PRIORITIES[-1]), do.check()),
            *(do.top_up(), do.restart()),
        ],
    ),
)


class SharePlanner(PodPlanner):
    name, steps, fixture = "shares", ShareSteps, Shares
    home, families = "SHARE-01", ("SHARE",)
    sweeps = _SWEEPS
    restart_rule = ShareSteps.restart_rule

    @classmethod
    def simpler(cls, step: Step) -> Iterator[Step]:
        """A gang needs its `share`, and the numbers of `sick` are names of cards."""
        for each in super().simpler(step):
            if step.verb != "sick" and ("share" in each.keywords) == ("share" in step.keywords):
                yield each

    def node_size(self) -> list[int]:
        dialect, count = self.target.tables[ShareDialect], self.number(1, 3)
        sizes = (7, 11, 13, 16, 23, 45)
        if dialect.lists_cards and self.chance(50):
            return [self.pick(sizes) for _ in range(count)]
        return [self.pick(sizes)] * count

    def pod_states(self) -> list[str]:
        return ["stuck", "gated", *["refused"] * self.claims("api-faults")]

    def pods(self) -> Step:
        name = self.work("p")
        sizes = [self.number(1, 13), *[self.number(1, 5)] * (self.claims("multi-container") and self.chance(20))]
        count = self.pick((1, 1, 2, 3, 7 if sizes[0] < 4 else 1))
        keywords = without_defaults(
            count=count > 1 and count,
            sidecar=self.claims("init-container") and self.chance(10) and self.number(1, 5),
            init=self.claims("init-container") and self.chance(10) and self.number(1, 13),
            priority=self.priority(),
            on=self.chance(10) and self.pick(self.nodes),
            **self.state(count),
        )
        return Step("pods", (name, *sizes), keywords)

    def urgent_pod(self) -> Step:
        return do.pods(self.work("p"), self.number(1, 7), priority=PRIORITIES[-1])

    def whole(self) -> Step:
        return Step("whole", (self.work("w"), self.number(1, 2)), without_defaults(count=self.pick((0, 2))))

    def gang(self) -> Step:
        name = self.work("g")
        return Step(
            "gang", (name, self.number(2, 3)), without_defaults(share=self.number(1, 11), priority=self.priority())
        )

    def sick(self) -> Step:
        return Step("sick", (self.pick(self.nodes), *self.pick(([], [0], [1], [0, 1], [0, 2]))))

    def usual_moves(self) -> list[Move]:
        return [self.pods, self.pods, self.pods, self.end]

    def other_moves(self) -> list[Move]:
        dialect = self.target.tables[ShareDialect]
        return [
            *super().other_moves(),
            *self.node_moves(),
            *[self.whole]
            * (self.claims("whole-card") and bool(dialect.resources.cards) and dialect.decision.whole_cards),
            *[self.gang] * (self.claims("gang") and self.target.tables.claims("gang")),
            *[self.sick] * (self.claims("health") and bool(dialect.health)),
        ]

    def writes(self) -> list[str]:
        locks = ["update nodes"] * self.claims("node-lock")
        return ["bind pods", "bind pods", "update pods", *locks, *["delete pods"] * self._has_priorities]

    def events(self) -> list[Event]:
        has_health = self.claims("health") and bool(self.target.tables[ShareDialect].health)
        sickness: list[Event] = [
            lambda node, _: [do.sick(node, 0)],
            lambda node, _: [do.sick(node, 0), do.check(), do.sick(node)],
        ]
        return [*super().events(), *self.node_events(), *sickness * has_health]

    def nearly_full(self, node: str, work: str) -> tuple[Step, Step]:
        size = self.pick((7, 11, 13, 16))
        return do.node(node, size), do.pods(work, size - self.number(1, 3), on=node)

    def roomy(self, node: str) -> tuple[Step, Step]:
        size = self.pick((11, 13, 23))
        return do.node(node, size, size), do.pods(self.work("p"), self.number(4, size // 2), count=3)
