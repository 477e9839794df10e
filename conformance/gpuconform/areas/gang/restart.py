"""The step `restart`, and its rule: a restart at rest changes nothing. It needs no model of what should be placed.

Work may wait because it is backing off, or has been given up, and a restart may end both. So each piece of waiting work
gets a fresh twin first. What is placed after the restart counts only if the twins were left waiting too.
"""

from dataclasses import replace

from gpuconform.areas.common.pods import is_bound, is_evicted
from gpuconform.areas.common.steps import step
from gpuconform.areas.gang.work import Work, is_refused, may_lose_pods, works_of
from gpuconform.areas.gang.work_steps import WorkSteps
from gpuconform.engine.registry import requirements
from gpuconform.judge.conditions import Condition, Seen, any_of, condition, seen
from gpuconform.judge.view import View
from gpuconform_fixtures.objects import name_of, node_of, uid_of


@condition("what was left waiting still waits after the restart", name="pod-steps/still-waits")
def still_waits(view: View, waiting: list[str], fragile: list[str]) -> Seen:
    """A scheduler may remove the `fragile` pods for their own sake, and then use their room."""
    placed = [pod for pod in map(view.latest, waiting) if pod and node_of(pod)]
    if not placed or any(map(view.is_evicted, fragile)):
        return seen(True, "nothing that waited was placed")
    text = (
        f"pod {name_of(placed[0])} was bound to {node_of(placed[0])} once the scheduler was restarted, though before "
        "that the work and a fresh copy of it were both left waiting"
    )
    return seen(False, text, *placed, node_of(placed[0]))


class RestartSteps(WorkSteps):
    @step
    def restart(self) -> None:
        """Begins and ends with a check. Does nothing unless the target claims the requirement about restarts."""
        world = self.world
        self._rest()
        if world.target.why_unsupported(requirements()[self.restart_rule]):
            return
        twins = self._submit_twins()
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
            self.end(twin, "force")
        if twins and world.holds(moves):  # then their end has freed room
            self._come_to_rest()

    def _submit_twins(self) -> dict[str, str]:
        """By work. None while a refusal lasts, or after a fault from which the target has not claimed to recover."""
        world = self.world
        with world.frozen():
            pending = [pod for work in works_of(world.state).values() for pod in work.pending]
            if any(map(is_refused, pending)) or any(each.get("unclaimed") for each in world.state.notes("fault")):
                return {}
            sizes = {name: size for name in self._submissions if (size := _size_of_twin(self._work(name)))}
        if sizes and world.probes_may_block:  # in a strict queue, a twin has to be alone to have its turn
            sizes = dict([min(sizes.items())])
            for pod in pending:
                world.stage.delete(pod, grace=0)
        twins = {name: f"twin{next(self._serial)}" for name in sizes}
        for name, twin in twins.items():
            order = self._submissions[name].order
            self._submit(twin, replace(order, size=sizes[name], present=0, gated=0, refused=0, stem=""))
        return twins

    def _anything_moves(self, twins: dict[str, str]) -> Condition:
        """A twin may be bound already."""
        with self.world.frozen():
            works = works_of(self.world.state).values()
            return any_of(
                *(is_bound(pod) for twin in twins.values() for pod in self._work(twin).pods.values()),
                *(is_bound(pod) for work in works for pod in work.pending),
                *(is_evicted(pod) for work in works for pod in work.bound),
            )

    def _still_waits(self, twins: dict[str, str]) -> Condition:
        state = self.world.state
        with self.world.frozen():
            waiting = [pod for name in (*twins, *twins.values()) for pod in self._work(name).pending]
            fragile = [pod for work in works_of(state).values() if may_lose_pods(state, work) for pod in work.bound]
        return still_waits(list(map(uid_of, waiting)), list(map(uid_of, fragile)))

    def _leave_waiting(self, moves: Condition) -> None:
        """For as long as the work could be expected to take, unless the steps are hasty."""
        world = self.world
        self._settle()
        if self.is_hasty:
            world.wait_for_quiet()
        elif not world.happens(moves, deadline=world.timing.deadline + world.timing.inventory_lag):
            with world.frozen():
                hold = self._hold * any(each.pending and not each.alone for each in works_of(world.state).values())
            world.need_wait(hold, "two timeouts of a gang")
            world.happens(moves, deadline=hold)


def _size_of_twin(work: Work) -> int:
    """None is like a gang that has had bound members."""
    if work.alone:
        return min(len(work.ready), 1)
    return len(work.ready) if not work.had_bound and len(work.ready) >= work.quorum else 0
