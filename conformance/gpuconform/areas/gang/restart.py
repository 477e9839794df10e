"""The twins of waiting gangs and pods, for the step `restart`."""

from dataclasses import replace

from gpuconform.areas.common.pods import is_bound, is_evicted
from gpuconform.areas.common.restart import RestartSteps
from gpuconform.areas.gang.work import Work, is_launcher, is_refused, may_lose_pods, works_of
from gpuconform.areas.gang.work_steps import WorkSteps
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


class WorkRestartSteps(WorkSteps, RestartSteps):
    def _submit_twins(self) -> dict[str, str]:
        """None while a refusal lasts."""
        world = self.world
        with world.frozen():
            pending = [pod for work in works_of(world.state).values() for pod in work.pending]
            if any(map(is_refused, pending)):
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

    def _end_twin(self, twin: str) -> None:
        self.end(twin, "force")

    def _wait_out(self, moves: Condition) -> None:
        world = self.world
        if not world.happens(moves, deadline=world.timing.deadline + world.timing.inventory_lag):
            with world.frozen():
                hold = self._hold * any(each.pending and not each.alone for each in works_of(world.state).values())
            world.need_wait(hold, "two timeouts of a gang")
            world.happens(moves, deadline=hold)


def _size_of_twin(work: Work) -> int:
    """None is like a gang that has had bound members, or has a launcher, or like pods that a volume ties down."""
    if work.provisioned or any(map(is_launcher, work.pods.values())):
        return 0
    if work.alone:
        return min(len(work.ready), 1)
    return len(work.ready) if not work.had_bound and len(work.ready) >= work.quorum else 0
