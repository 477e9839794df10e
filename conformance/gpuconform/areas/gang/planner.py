"""The plans for gangs: those that `sweep` repeats, and how `explore` makes up others."""

from gpuconform.areas.common.faults import CHANGES, FAULT
from gpuconform.areas.common.planner import Move, without_defaults
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.pod_planner import PodPlanner
from gpuconform.areas.gang.pod_steps import PRIORITIES
from gpuconform.areas.gang.steps import GangSteps
from gpuconform.config.target import Target
from gpuconform.engine.plans import Step, Sweep, do

_SWEEPS = (
    Sweep(
        "gang",
        "TXN-15",
        [
            *(do.node("n1", 2), do.node("n2", 1)),
            *(FAULT, do.gang("a", 3), do.check()),
            *(do.replace("a"), do.top_up()),
        ],
    ),
    Sweep(
        "rival-gangs",
        "GANG-06",
        [
            *(do.node("n1", 3), do.pods("held", 3), do.check(), do.gang("a", 2), do.gang("b", 2)),
            *(FAULT, do.end("held"), do.check()),
            *(do.end("a"), do.replace("b")),
        ],
    ),
    Sweep(
        "preemption",
        "TXN-18",
        [
            *(do.node("n1", 2), do.pods("low", 2)),
            *(FAULT, do.gang("a", 2, priority=PRIORITIES[-1]), do.check()),
            do.replace("a"),
        ],
    ),
    Sweep(
        "victim-gang",
        "TXN-11",
        [
            *(do.node("n1", 3), do.gang("low", 3)),
            *(FAULT, do.pods("a", priority=PRIORITIES[-1])),
        ],
    ),
)


class GangPlanner(PodPlanner):
    name, steps, fixture = "gangs", GangSteps, Gangs
    home, families = "GANG-03", ("GANG", "TXN")
    sweeps = _SWEEPS

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        """A quota counts no nodes, so only a scheduler that fits pods to them can be asked to follow their changes."""
        follows_nodes = target.tables.claims("gang", "node-fit")
        return [each for each in super().faults(target) if follows_nodes or each not in CHANGES]

    def node_size(self) -> list[int]:
        return [self.number(1, 7)]

    def gang(self) -> Step:
        size = self.pick((2, 2, 3, 3, 4, 5, 7))
        name = self.work("g")
        keywords = without_defaults(
            gpus=self.pick((0, 0, 0, 2, 3)),
            quorum=self.claims("min-member") and self.chance(25) and self.number(1, size - 1),
            present=self.claims("member-quorum") and self.chance(15) and self.number(1, size - 1),
            priority=self.priority(),
        )
        if self.claims("preemption-policy") and keywords.get("priority") == PRIORITIES[-1] and self.chance(25):
            keywords["preempts"] = False
        return Step("gang", (name, size), keywords)

    def pods(self) -> Step:
        name = self.work("p")
        keywords = without_defaults(
            gpus=self.pick((0, 0, 2, 3, 5)),
            priority=self.priority(),
            on=self.claims("node-fit") and self.chance(15) and self.pick(self.nodes),
        )
        return Step("pods", (name, self.number(1, 3)), keywords)

    def resize(self) -> Step:
        return Step("resize", (self.pick(self.nodes), self.number(0, 7)))

    def usual_moves(self) -> list[Move]:
        return [self.gang, self.gang, self.pods, self.end]

    def other_moves(self) -> list[Move]:
        if not self.claims("node-fit"):  # a quota counts no nodes
            return [self.end, self.replace, do.linger, self.node]
        return [*super().other_moves(), self.resize, self.on_node("cordon", "taint", "reopen")]

    def writes(self) -> list[str]:
        admits = "bind pods" if self.claims("node-fit") else self.pick(("bind pods", "update pods"))
        return [admits, admits, *["delete pods"] * self._has_priorities]
