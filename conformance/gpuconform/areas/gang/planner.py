"""The plans for gangs: those that `sweep` repeats, and how `explore` makes up others."""

from collections.abc import Collection
from typing import Any

from gpuconform.areas.common.drills import Event, on_node
from gpuconform.areas.common.faults import CHANGES, FAULT
from gpuconform.areas.common.planner import Made, Move, NodePlanner, without_defaults
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.job_plan import JobPlan
from gpuconform.areas.gang.pod_planner import PodPlanner
from gpuconform.areas.gang.steps import GangSteps
from gpuconform.areas.gang.work_steps import PRIORITIES
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Step, Sweep, do

_UNITS = {"cpu": 1170, "memory": 3907}
"""Where one of these is scarce, pods ask for multiples of this."""
_SWEEPS = (
    Sweep(
        "gang",
        "TXN-15",
        [
            *(do.node("n1", 2), do.node("n2", 1)),
            *(FAULT, do.gang("a", 3), do.check()),
            *(do.replace("a"), do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "rival-gangs",
        "GANG-06",
        [
            *(do.node("n1", 3), do.pods("held", 3), do.check(), do.gang("a", 2), do.gang("b", 2)),
            *(FAULT, do.end("held"), do.check()),
            *(do.end("a"), do.replace("b"), do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "preemption",
        "TXN-18",
        [
            *(do.node("n1", 2), do.pods("low", 2)),
            *(FAULT, do.gang("a", 2, priority=PRIORITIES[-1]), do.check()),
            *(do.replace("a"), do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "victim-gang",
        "TXN-11",
        [
            *(do.node("n1", 3), do.gang("low", 3)),
            *(FAULT, do.pods("a", priority=PRIORITIES[-1])),
            *(do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "volumes",
        "VOL-01",
        [
            do.node("n1", 3),
            *(FAULT, do.gang("a", 2, local="n1"), do.check()),
            *(do.replace("a"), do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "provisioning",
        "VOL-06",
        [
            do.node("n1", 3),
            *(FAULT, do.gang("a", 2, provisioned=True), do.check()),
            *(do.replace("a"), do.top_up(), do.restart()),
        ],
    ),
    Sweep(
        "quota-reclaim",
        "QUOTA-07",
        [
            *(do.node("n1", 3), do.quota("lender", 2), do.quota("borrower", 1), do.pods("held", 3, queue="borrower")),
            *(FAULT, do.gang("a", 2, queue="lender"), do.check()),
            *(do.replace("a"), do.top_up(), do.restart()),
        ],
    ),
)


class GangPlanner(PodPlanner):
    name, steps, fixture = "gangs", GangSteps, Gangs
    home, families = "GANG-03", ("GANG", "TXN", "ROLE", "VOL", "TOPO", "QUOTA")
    makers = (*PodPlanner.makers, "quota")
    sweeps = _SWEEPS
    turns = 2
    restart_rule = GangSteps.restart_rule

    def __init__(self, pick: Pick, target: Target) -> None:
        """A quota counts no nodes. So without `node-fit` there is one node, or else every pod asks for one GPU."""
        super().__init__(pick, target)
        self._follows_nodes = self.claims("node-fit")
        self._has_sizes = self._follows_nodes or self.chance(60)
        if self._has_sizes and not self._follows_nodes:
            self.most_nodes = 1
        self._containers = [each for each in ("second", "sidecar", "init") if self._has_sizes and self.chance(20)]
        self._scarce = self.pick(list(_UNITS)) if self._follows_nodes and self.chance(20) else ""
        self._job = JobPlan(self)

    @classmethod
    def usable(cls, step: Step, made: Collection[str]) -> Step | None:
        named = (step.keywords[key] for key in ("queue", "local") if key in step.keywords)
        return super().usable(step, made) if all(each in made for each in named) else None

    def opening(self) -> list[Made]:
        nodes = NodePlanner.opening(self)
        return [*nodes, self._job.quotas(nodes), *self.first_work()]

    def namesake(self) -> Step | None:
        """Where a quota is that of a namespace, a second one would double it."""
        return None if self._job.queues else super().namesake()

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        """A quota counts no nodes, so only a scheduler that fits pods to them can be asked to follow their changes."""
        follows_nodes = target.tables.claims("gang", "node-fit")
        return [each for each in super().faults(target) if follows_nodes or each not in CHANGES]

    def node_size(self) -> list[int]:
        return [self.number(1, 7)]

    def node_traits(self) -> dict[str, Any]:
        """Room for a number of units: exactly, with a little to spare, or very nearly for one more."""
        if not self._scarce:
            return self._job.node_traits()
        unit = _UNITS[self._scarce]
        return {self._scarce: unit * self.number(2, 5) + self.pick((0, 50, unit - 10))} | self._job.node_traits()

    def pod_states(self) -> list[str]:
        """A quota is taken by a pod that is gated or refused too."""
        binds = self.claims("node-fit") and not self.target.tables[GangDialect].gate
        return ["stuck", *["gated", "refused"] * binds]

    def traits(self, size: int, gpus: tuple[int, ...]) -> dict[str, Any]:
        traits: dict[str, Any] = {"gpus": self.pick(gpus) * self._has_sizes}
        traits |= {each: self.pick((1, 1, 2, 3)) for each in self._containers if self.chance(60)}
        if self._scarce:
            traits[self._scarce] = _UNITS[self._scarce] * self.pick((1, 1, 2))
            traits["overhead"] = _UNITS["cpu"] * (self._scarce == "cpu" and self.chance(40))
        return traits | self.state(size) | self._job.traits()

    def gang(self) -> Step:
        size = self.pick((2, 2, 3, 3, 4, 5, 7))
        name = self.work("g")
        keywords = without_defaults(
            **self.traits(size, (0, 0, 0, 2, 3)),
            quorum=self.claims("min-member") and self.chance(25) and self.number(1, size - 1),
            present=self.claims("member-quorum") and self.chance(15) and self.number(1, size - 1),
            priority=self.priority(),
        )
        if self.claims("preemption-policy") and keywords.get("priority") == PRIORITIES[-1] and self.chance(25):
            keywords["preempts"] = False
        return Step("gang", (name, size), keywords | self._job.gang_traits(keywords))

    def pods(self) -> Step:
        name, count = self.work("p"), self.number(1, 3)
        keywords = without_defaults(
            **self.traits(count, (0, 0, 2, 3, 5)),
            priority=self.priority(),
            on=self.claims("node-fit") and self.chance(15) and self.pick(self.nodes),
        )
        return Step("pods", (name, count), keywords)

    def urgent_pod(self) -> Step:
        return do.pods(self.work("p"), priority=PRIORITIES[-1])

    def resize(self) -> Step:
        """Mostly to a few, since a node that grows is much like a new one."""
        return Step("resize", (self.pick(self.nodes), self.pick((0, 1, 1, 2, 3, 7))))

    def usual_moves(self) -> list[Move]:
        return [self.gang, self.gang, self.pods, self.end]

    def other_moves(self) -> list[Move]:
        closures = (
            self.on_node("cordon"),
            self.pick((self.on_node("taint", "reopen"), self.for_a_while("cordon", "reopen"))),
        )
        return [*super().other_moves(), *[*self.node_moves(), self.resize, *closures] * self._follows_nodes]

    def round_trips(self) -> list[tuple[str, str]]:
        return [*super().round_trips(), self.pick((("cordon", "reopen"), ("taint", "reopen")))] * self._follows_nodes

    def writes(self) -> list[str]:
        admits = "bind pods" if self.claims("node-fit") else self.pick(("bind pods", "update pods"))
        return [admits, admits, *["delete pods"] * self._has_priorities, *self._job.writes()]

    def events(self) -> list[Event]:
        closures = [on_node(verb, *undoing) for verb in ("cordon", "taint") for undoing in ((), ("reopen",))]
        resizes = [_resized_to(1), _resized_to(7)]
        return [*super().events(), *[*self.node_events(), *closures, *resizes] * self._follows_nodes]

    def nearly_full(self, node: str, work: str) -> tuple[Step, Step]:
        if not self._follows_nodes:
            return do.node(node, 2), do.pods(work)
        gpus = self.pick((1, 2, 3, 5))
        return do.node(node, gpus + 1), do.pods(work, gpus=gpus, on=node)

    def roomy(self, node: str) -> tuple[Step, Step]:
        size, gpus = self.number(2, 3), self.number(2, 3) if self._follows_nodes else 1
        return do.node(node, size * gpus + 1), do.gang(self.work("g"), size, gpus=gpus)


def _resized_to(gpus: int) -> Event:
    return lambda node, _: [do.resize(node, gpus)]
