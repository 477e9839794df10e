"""The step `restart`, and its rule: a restart at rest changes nothing. It needs no model of what should be placed.

Work may wait because it is backing off, or has been given up, and a restart may end both. So each piece of waiting work
gets a fresh twin first. What is placed after the restart counts only if the twins were left waiting too.
"""

from gpuconform.areas.common.steps import ClusterSteps, step
from gpuconform.engine.registry import requirements
from gpuconform.judge.conditions import Condition


class RestartSteps(ClusterSteps):
    @step
    def restart(self) -> None:
        """Begins and ends with a check. Does nothing unless the target claims the requirement about restarts."""
        world = self.world
        self._rest()
        if world.target.why_unsupported(requirements()[self.restart_rule]):
            return
        with world.frozen():
            has_recovered = not any(each.get("unclaimed") for each in world.state.notes("fault"))
        twins = self._submit_twins() if has_recovered else {}
        if twins:
            moves, stays = self._anything_moves(twins), self._still_waits(twins)
            self._leave_waiting(moves)
        self.fault("kill")
        world.stage.drain()
        is_judged = twins and not world.holds(moves)
        self._rest()
        if is_judged and self.is_hasty:
            self.needs_patience |= not world.holds(stays)
        elif is_judged:
            world.expect(stays, requirement=self.restart_rule)
        for twin in twins.values():
            self._end_twin(twin)
        if twins and world.holds(moves):  # then their end has freed room
            self._come_to_rest()

    def _leave_waiting(self, moves: Condition) -> None:
        """For as long as the work could be expected to take, unless the steps are hasty."""
        self._settle()
        if self.is_hasty:
            self.world.wait_for_quiet()
        else:
            self._wait_out(moves)

    def _wait_out(self, moves: Condition) -> None:
        self.world.happens(moves)

    def _submit_twins(self) -> dict[str, str]:
        """The name of each twin, by that of the work which it copies."""
        raise NotImplementedError

    def _anything_moves(self, twins: dict[str, str]) -> Condition:
        """A twin may be placed already."""
        raise NotImplementedError

    def _still_waits(self, twins: dict[str, str]) -> Condition:
        raise NotImplementedError

    def _end_twin(self, twin: str) -> None:
        raise NotImplementedError
