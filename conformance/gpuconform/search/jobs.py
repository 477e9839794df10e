"""One plan, as it is sent to a worker and run there."""

from dataclasses import dataclass

from gpuconform.engine.plans import Plan
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform.engine.world import World
from gpuconform.judge.results import Attempt

_SHORT_DEADLINE = 2


@dataclass(frozen=True)
class Job:
    plan: Plan
    requirement: str
    name: str
    proxy: bool
    short_deadline: bool = False
    """Such a job only guides the shrinking. It accuses nobody, and is never repeated."""


def run_job(runner: ScenarioRunner, job: Job) -> list[Attempt]:
    """Steps are hasty first, and are run again only if that has raised a suspicion."""
    suspicions: list[bool] = []

    def steps(world: World) -> None:
        if _may_leave_harm(job.plan, world):  # harm that shows only later must not be blamed on the next plan
            world.harness.require_restart(job.plan.planner.fixture.role)
        do = job.plan.planner.steps(world)
        do.is_hasty = not (job.short_deadline or any(suspicions))
        with do:
            if job.short_deadline and world.probes:
                _shorten_deadline(world)
            job.plan.play(do)
        suspicions.append(getattr(do, "needs_patience", False))

    steps.__name__ = job.name
    scenario = Scenario(requirements()[job.requirement], steps, proxy=job.proxy)
    if job.short_deadline:
        return [runner.run_once(scenario)]
    tries = runner.run(scenario)
    return runner.run(scenario) if any(suspicions) and not any(each.findings for each in tries) else tries


def _may_leave_harm(plan: Plan, world: World) -> bool:
    verbs = [each.verb for each in plan.steps]
    is_wiped = verbs[-1:] == ["restart"] and not world.target.why_unsupported(requirements()[plan.planner.restart_rule])
    return "fault" in verbs and not is_wiped


def _shorten_deadline(world: World) -> None:
    start = world.stage.journal.now()
    world.settle()
    short = max(_SHORT_DEADLINE, 4 * (world.stage.journal.now() - start))
    limits = {"deadline": min(short, world.timing.deadline), "startup": world.timing.first_contact}
    world.timing = world.timing.model_copy(update=limits)
