"""The scenarios that `sweep` repeats. `FAULT` marks where the fault is armed; it lasts until the next check.

They are small, since every write costs several runs, and their room is tight, so that a wrong account shows.
"""

from dataclasses import dataclass

from gpuconform.search.plans import Plan, Step, do
from gpuconform.steps.faults import LISTEN
from gpuconform.steps.pods import PRIORITIES

FAULT = do.fault(LISTEN)
HIGH = PRIORITIES[-1]


@dataclass(frozen=True)
class Sweep:
    name: str
    requirement: str
    plan: Plan

    def with_fault(self, fault: Step) -> Plan:
        return self.plan.of(fault if each == FAULT else each for each in self.plan.steps)


def _sweep(name: str, requirement: str, area: str, *steps: Step) -> Sweep:
    return Sweep(name, requirement, Plan(area, steps))


SWEEPS = [
    _sweep(
        "gang",
        "TXN-15",
        "gangs",
        *(do.node("n1", 2), do.node("n2", 1)),
        *(FAULT, do.gang("a", 3), do.check()),
        *(do.replace("a"), do.top_up()),
    ),
    _sweep(
        "rival-gangs",
        "GANG-06",
        "gangs",
        *(do.node("n1", 3), do.pods("held", 3), do.gang("a", 2), do.gang("b", 2)),
        *(FAULT, do.end("held"), do.check()),
        *(do.end("a"), do.replace("b")),
    ),
    _sweep(
        "preemption",
        "TXN-18",
        "gangs",
        *(do.node("n1", 2), do.pods("low", 2)),
        *(FAULT, do.gang("a", 2, priority=HIGH), do.check()),
        do.replace("a"),
    ),
    _sweep(
        "victim-gang",
        "TXN-11",
        "gangs",
        *(do.node("n1", 3), do.gang("low", 3)),
        *(FAULT, do.pods("a", priority=HIGH)),
    ),
    _sweep(
        "shares",
        "SHARE-01",
        "shares",
        do.node("n1", 11, 11),
        *(FAULT, do.pods("a", 7, count=2), do.check()),
        do.top_up(),
    ),
    _sweep(
        "share-preemption",
        "SHARE-30",
        "shares",
        *(do.node("n1", 11), do.pods("low", 7)),
        *(FAULT, do.pods("a", 6, priority=HIGH), do.check()),
        do.top_up(),
    ),
    _sweep(
        "set-moves",
        "SET-04",
        "claims",
        *(do.node("n1", 2), do.claim("a"), do.claim("b"), do.vm("vm", "a", "b"), do.check()),
        *(do.node("n2", 2), do.node("n3", 1), FAULT, do.remove("n1")),
    ),
    _sweep(
        "set-is-rebound",
        "SET-08",
        "claims",
        *(do.node("n1", 2), do.claim("a"), do.claim("b"), do.vm("vm", "a", "b"), do.check()),
        *(do.remove("n1"), FAULT, do.node("n2", 2), do.claim("c")),
    ),
    _sweep(
        "start",
        "GATE-02",
        "claims",
        *(do.node("n1", 1), do.claim("a"), do.vm("vm", "a", template=1), do.check()),
        *(do.node("n2", 2), FAULT, do.start("vm"), do.check()),
        do.stop("vm"),
    ),
    _sweep("plugin-starts", "HAND-01", "plugin", FAULT, do.node("n1"), do.pod("a", 4, card=1)),
    _sweep(
        "handshake",
        "HAND-03",
        "plugin",
        *(do.node("n1"), FAULT, do.pod("a", 4, card=1, slow=True)),
        *(do.stray("b", 4), do.pod("c", 4)),
    ),
    _sweep(
        "two-containers",
        "HAND-17",
        "plugin",
        *(do.node("n1"), FAULT, do.pod("a", 3, 5, card=1)),
        *(do.end("a"), do.pod("b", 5)),
    ),
]
