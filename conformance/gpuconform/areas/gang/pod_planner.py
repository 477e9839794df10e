"""What the generated plans for all schedulers share: work that comes, ends and is replaced."""

from collections.abc import Iterator

from gpuconform.areas.common.planner import Move, NodePlanner, without_defaults
from gpuconform.areas.gang.pod_steps import PRIORITIES
from gpuconform.config.target import Target
from gpuconform.engine.plans import Pick, Step, do


class PodPlanner(NodePlanner):
    makers = ("node", "gang", "pods", "whole")

    def __init__(self, pick: Pick, target: Target) -> None:
        super().__init__(pick, target)
        self.works: list[str] = []
        self._has_priorities = self.claims("preemption") and self.chance(50)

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

    def priority(self) -> int:
        """Later work tends to be more urgent, or there would be little to preempt."""
        return self.pick((0, *PRIORITIES[1 : len(self.works)])) if self._has_priorities else 0

    def end(self) -> Step | None:
        if not self.works:
            return None
        how = self.pick(([], ["force"], ["succeed"], ["fail"]))
        return Step("end", (self.pick(self.works), *how), without_defaults(pods=self.pick((0, 0, 1))))

    def replace(self) -> Step | None:
        return Step("replace", (self.pick(self.works),)) if self.works else None

    def opening(self) -> list[Step | None]:
        return [*super().opening(), *(self.pick(self.usual_moves()[:-1])() for _ in range(self.number(0, 2)))]

    def other_moves(self) -> list[Move]:
        return [self.end, self.replace, do.linger, self.node, self.on_node("remove")]

    def closing(self) -> list[Step]:
        return [do.top_up()] if self.chance(80) else []
