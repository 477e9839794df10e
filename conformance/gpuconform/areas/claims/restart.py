"""The twins of waiting orders and of Lost sets, for the step `restart`."""

from gpuconform.areas.claims import conditions, step_rules
from gpuconform.areas.claims.conditions import held_on, status_of
from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.common.restart import RestartSteps
from gpuconform.judge.conditions import Condition, Seen, any_of, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of


@condition("what was left waiting still waits after the restart", name="claim-steps/still-waits")
def still_waits(view: View, waiting: list[str], held: dict[str, str]) -> Seen:
    """A grace may end at any time, and then a claim that was `held` leaves room for another."""
    known = step_rules.claims_of(view)
    placed = [known[name] for name in waiting if held_on(known.get(name))]
    if not placed or any(held_on(known.get(name)) != node for name, node in held.items()):
        return seen(True, "nothing that waited was placed")
    text = (
        f"claim {name_of(placed[0])} was placed on {held_on(placed[0])} once the controller was restarted, though "
        "before that it and a fresh order of the same size were both left waiting"
    )
    return seen(False, text, *placed, held_on(placed[0]))


class ClaimRestartSteps(RestartSteps):
    _fixture: Claims

    def _submit_twins(self) -> dict[str, str]:
        """A set's twin is one order of the set's size. One that admission denies has been left waiting too."""
        with self.world.frozen():
            sizes = {name_of(each[0]): step_rules.units(each) for each in _waiting(self.world.state)}
        twins = {name: self._take(f"twin{next(self._serial)}") for name in sizes}
        for name, twin in twins.items():
            self._announce_change("sets")
            self._fixture.order(twin, sizes[name])
        return twins

    def _anything_moves(self, twins: dict[str, str]) -> Condition:
        return any_of(*(conditions.held(self.world.namespace, name) for name in (*twins, *twins.values())))

    def _still_waits(self, twins: dict[str, str]) -> Condition:
        with self.world.frozen():
            known = step_rules.claims_of(self.world.state)
        held = {name: node for name, claim in known.items() if (node := held_on(claim))}
        return still_waits([*twins, *twins.values()], held)

    def _end_twin(self, twin: str) -> None:
        with self.world.frozen():
            obj = step_rules.claims_of(self.world.state).get(twin)
        if obj:
            self._announce_change("sets")
            self.world.stage.delete(obj)


def _waiting(view: View) -> list[list[Obj]]:
    """A rejected node may be tried again when its time is up, so a claim that lists one is left out."""
    orders = [[claim] for claim in step_rules.orders_of(view)]
    lost = [each for each in step_rules.sets_of(view) if not any(map(held_on, each))]
    return [each for each in orders + lost if not any(status_of(claim).get("rejectedNodes") for claim in each)]
