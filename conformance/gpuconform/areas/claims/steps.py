"""Steps for a claim controller: orders, the VMs that name them, and what befalls their nodes."""

from typing import Any

from gpuconform.areas.claims import step_rules
from gpuconform.areas.claims.conditions import held_on, vmi_of
from gpuconform.areas.claims.fixture import IDLE_RECHECK, Claims
from gpuconform.areas.claims.objects import Claim, Start, Template, Vm
from gpuconform.areas.claims.restart import ClaimRestartSteps
from gpuconform.areas.common.faults import Fault
from gpuconform.areas.common.steps import step
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import is_terminating, name_of, phase_of, uid_of


class ClaimSteps(ClaimRestartSteps):
    """For a claim controller. It also has `check`, `fault`, `restart` and the steps that cordon and remove nodes."""

    area = "claims"
    role = "controller"
    restart_rule = "SET-20"
    expected = step_rules.EXPECTED

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._fixture = world.fixture(Claims)
        self._sizes: dict[str, int] = {}
        self._claims: dict[str, Claim] = {}
        self._vms: dict[str, Vm] = {}
        self._starts: dict[str, Start] = {}
        self._states: dict[str, str] = {}

    @step
    def node(self, name: str, units: int) -> None:
        """With so many units of the one class."""
        self._sizes[name] = units
        self._nodes[name] = self._fixture.node(units, name=self._take(name))

    @step
    def resize(self, node: str, units: int) -> None:
        """The node has so many units from now on."""
        self._change(node, lambda obj: self._fixture.resize(obj, units))

    @step
    def down(self, node: str) -> None:
        """The node has not been Ready for far longer than the grace."""
        self._change(node, self._fixture.take_down)

    @step
    def up(self, node: str) -> None:
        """The node is Ready again."""
        self._change(node, lambda obj: self.world.nodes.set_ready(obj, True))

    @step
    def claim(self, name: str, count: int = 1) -> None:
        """An order. Admission may deny it."""
        self._announce_change("sets")
        self._claims[name] = self._fixture.order(self._take(name), count)

    @step
    def delete(self, claim: str) -> None:
        """Does nothing to a claim that a VMI has."""
        with self.world.frozen():
            obj = step_rules.claims_of(self.world.state).get(self._claims[claim].name)
        if obj and not vmi_of(obj):
            self._announce_change("sets")
            self.world.stage.delete(obj)

    @step
    def vm(self, name: str, *claims: str, template: int = 0) -> None:
        """A stopped VM that names these claims and, with `template`, asks for one of so many units to be made."""
        entries: list[Claim | Template] = [self._claims[each] for each in claims]
        self._announce_change("sets")
        self._vms[name] = self._fixture.vm(
            *entries, *([Template(self._fixture.gpu, template)] if template else []), name=self._take(name)
        )
        self._note(name, "defined")

    @step
    def start(self, vm: str) -> None:
        """Begins with a check, and does nothing unless the VM's claims are placed and free. A released pod is run."""
        if not self._is_at_rest:
            self._rest()
        with self.world.frozen():
            known = step_rules.claims_of(self.world.state)
            named = [known.get(each.name) for each in self._vms[vm].references if each.name]
        if self._states[vm] in ("defined", "stopped") and all(map(_is_free, named)):
            self._announce_change("sets")
            if old := self._starts.get(vm):
                self._fixture.kubevirt.remove(old)
            self._starts[vm] = self._fixture.start(self._vms[vm])
            self._note(vm, "starting")

    @step
    def stop(self, vm: str) -> None:
        """The VMI succeeds, and its pod goes."""
        if self._states[vm] in ("starting", "running"):
            self._announce_change("sets")
            self._note(vm, "stopped")
            with ignoring(404):  # the controller may delete a pinned VMI whose node it has to leave
                self._fixture.kubevirt.end(self._starts[vm], "Succeeded")

    def _note(self, name: str, state: str) -> None:
        vm, start = self._vms[name], self._starts.get(name)
        self._states[name] = state
        self.world.stage.journal.note(
            "vm",
            name=name,
            state=state,
            claims=[each.name for each in vm.references if each.name],
            templates={claim.name: claim.count for claim in vm.claims if claim.name not in self._claims},
            **({"vmi": uid_of(start.vmi), "pod": uid_of(start.pod)} if start else {}),
            text=f"{name} is {state}",
        )

    def _begin(self) -> None:
        self.world.stage.journal.note("steps", resource=self._fixture.gpu.resource, text="steps for claims begin")
        self.world.settle()

    def _after_judging(self) -> None:
        """Plays the scheduler for each pod that is released onto the node of its claims."""
        world = self.world
        for name in [name for name, state in self._states.items() if state == "starting"]:
            start = self._starts[name]
            with world.frozen():
                pod, known = world.state.latest(uid_of(start.pod)), step_rules.claims_of(world.state)
                alive = pod and not (world.holds(start.vmi_is_deleted) or world.holds(start.pod_is_deleted))
                node = step_rules.pinned_node(world.state, pod) if pod and alive else ""
            if node and all(held_on(known.get(claim.name)) == node for claim in self._vms[name].claims):
                self._fixture.kubevirt.run(start, node)
                self._settle()  # the controller has to know that the VMI is scheduled before its node is changed
                self._note(name, "running")

    def _facts_at_rest(self) -> dict[str, Any]:
        return {"sets": step_rules.sets_at_rest(self.world.state)}

    def _turn_under_denial(self, fault: Fault) -> None:
        self._fixture.take_turn()

    def _rule(self, requirement: str, what: str) -> Condition:
        return step_rules.owes_nothing(requirement, what)

    def _allowance(self, requirement: str) -> tuple[float, float]:
        return (self._fixture.timing.lost_capacity_grace, IDLE_RECHECK) if requirement == "NODE-03" else (0, 0)

    def _fill(self, node: str) -> list[Obj]:
        with self.world.frozen():
            free = step_rules.free_units(self.world.state, name_of(self._nodes[node]))
        pod = self.world.pod(f"filler-{next(self._serial)}", {self._fixture.gpu.resource: free})
        return [self.world.plant(pod, self._nodes[node])] if free > 0 else []

    def _add_like(self, node: str, name: str) -> None:
        self.node(name, self._sizes[node])


def _is_free(claim: Obj | None) -> bool:
    return claim is not None and phase_of(claim) in ("Bound", "Lost") and not (vmi_of(claim) or is_terminating(claim))
