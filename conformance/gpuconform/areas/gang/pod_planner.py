"""What the generated plans for all schedulers share: work that comes, ends and is replaced."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from gpuconform.areas.common.drills import Event, deal, on_node, on_work
from gpuconform.areas.common.faults import STORM
from gpuconform.areas.common.planner import BASIC_FAULTS, Made, Move, NodePlanner, without_defaults
from gpuconform.areas.gang.work_steps import PRIORITIES
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Step, do


class PodPlanner(NodePlanner):
    makers: ClassVar[tuple[str, ...]] = ("node", "gang", "pods", "whole", "namesake")

    def __init__(self, pick: Pick, target: Target) -> None:
        super().__init__(pick, target)
        self.works: list[str] = []
        self._has_priorities = self.claims("preemption") and self.chance(50)
        self._gated: list[str] = []
        self._deleted: set[str] = set()
        self._states = [each for each in self.pod_states() if self.chance(15)]

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        """A storm stands for three faults at every write, so it comes up more often."""
        return [*super().faults(target), *[STORM] * 3]

    @classmethod
    def drills(cls, pick: Pick, target: Target) -> Iterator[list[Step]]:
        for fault, events in deal(cls, pick, target, cls(pick, target).events(), most=4):
            yield cls(pick, target).drill(fault, events)

    @classmethod
    def kinds(cls, step: Step) -> set[str]:
        kinds = super().kinds(step) - {"share="}
        return {f"end:{(*step.args, 'delete')[1]}" if each == "end" else each for each in kinds}

    @classmethod
    def simpler(cls, step: Step) -> Iterator[Step]:
        """A gang keeps two members, and its size stays while another number depends on it."""
        for each in super().simpler(step):
            is_smaller = each.args != step.args
            if not (
                is_smaller and step.verb == "gang" and (each.args[1] < 2 or {"quorum", "present"} & {*step.keywords})
            ):
                yield each

    def claims(self, feature: str) -> bool:
        return self.target.tables.claims(self.fixture.area, feature)

    def work(self, letter: str) -> str:
        self.works.append(self.new_name(letter))
        return self.works[-1]

    @property
    def _existing(self) -> list[str]:
        return [each for each in self.works if each not in self._deleted]

    def priority(self) -> int:
        """Later work tends to be more urgent, or there would be little to preempt."""
        return self.pick((0, *PRIORITIES[1 : len(self.works)])) if self._has_priorities else 0

    def pod_states(self) -> list[str]:
        """Those of `stuck`, `gated` and `refused` that the target is given."""
        raise NotImplementedError

    def state(self, size: int) -> dict[str, int]:
        """For the latest work, of so many pods."""
        if not (self._states and self.chance(50)):
            return {}
        state = self.pick(self._states)
        self._gated += self.works[-1:] * (state == "gated")
        return {state: state == "stuck" or self.pick((1, 1, size))}

    def end(self) -> Step | None:
        if not self._existing:
            return None
        work, pods = self.pick(self._existing), self.pick((0, 0, 1))
        how = self.pick(([], ["force"], ["succeed"], ["fail"]))
        if not pods and how in ([], ["force"]):
            self._deleted.add(work)
        return Step("end", (work, *how), without_defaults(pods=pods))

    def on_work(self, verb: str) -> Move:
        return lambda: Step(verb, (self.pick(self._existing),)) if self._existing else None

    def namesake(self) -> Step | None:
        """Whether gangs of one name are told apart is a part of the feature `member-quorum`."""
        tells_apart = self.target.tables.claims("gang", "member-quorum")
        if not (others := [each for each in self._existing if tells_apart or not each.startswith("g")]):
            return None
        other = self.pick(others)
        return do.namesake(self.work(other[0]), of=other)

    def ungate(self) -> list[Step]:
        return [do.check(), do.ungate(self._gated.pop(0))] if self._gated else []

    def opening(self) -> list[Made]:
        return [*super().opening(), *self.first_work()]

    def first_work(self) -> list[Made]:
        return [self.pick(self.usual_moves()[:-1])() for _ in range(self.number(0, 2))]

    def other_moves(self) -> list[Move]:
        names = self.pick((self.on_work("again"), self.on_work("again"), self.namesake))
        return [self.end, self.on_work("replace"), do.linger, self.node, names]

    def node_moves(self) -> list[Move]:
        """For a target that follows what becomes of nodes."""
        outage = self.pick((self.for_a_while("down", "up"),) * 3 + (self.on_node("down", "down", "up"),))
        absence = self.pick((self.on_node("remove"), self.on_node("rejoin"), self.for_a_while("remove", "rejoin")))
        return [outage, absence]

    def urgent_pod(self) -> Step:
        raise NotImplementedError

    def squeeze(self) -> list[Step]:
        """The nodes are mostly full by now, so this is where a fault meets an eviction."""
        if not self.kinds_of_fault:
            return [do.check(), self.urgent_pod()]
        at_the_eviction = do.fault(self.pick(BASIC_FAULTS), at="delete pods")
        return [self.pick((do.fault(STORM), do.fault(STORM), at_the_eviction)), self.urgent_pod()]

    def closing(self) -> list[Step]:
        return [
            *(self.ungate() if self.chance(70) else ()),
            *[do.top_up(**without_defaults(alone=self.chance(60)))] * self.chance(85),
            *(self.squeeze() if self.claims("preemption") and self.chance(30) else ()),
        ]

    def drill(self, fault: list[Step], events: Sequence[Event]) -> list[Step]:
        """The fault and each event have a node and work of their own, so that none hides what another did."""
        places = [(f"n{n}", self.work("p")) for n in range(2, len(events) + 2)]
        node, work = self.roomy("n1")
        is_squeezed = fault == [do.fault(STORM)] and self.claims("preemption")
        return [
            node,
            *(step for place in places for step in self.nearly_full(*place)),
            *(fault or [do.check()]),
            *(work, do.check()),
            *(step for event, place in zip(events, places, strict=True) for step in event(*place)),
            do.top_up(),
            *[*fault, self.urgent_pod()] * is_squeezed,
        ]

    def events(self) -> list[Event]:
        return [*(on_work("end", how) for how in ("delete", "force", "succeed", "fail")), on_work("again")]

    def node_events(self) -> list[Event]:
        """For a target that follows what becomes of nodes."""
        verbs = "down", "down up", "remove", "remove rejoin", "rejoin"
        return [on_node(*each.split()) for each in verbs]

    def nearly_full(self, node: str, work: str) -> tuple[Step, Step]:
        """A node, and work that leaves a little of it free."""
        raise NotImplementedError

    def roomy(self, node: str) -> tuple[Step, Step]:
        """A node, and several pods that fit there and on none that is nearly full."""
        raise NotImplementedError
