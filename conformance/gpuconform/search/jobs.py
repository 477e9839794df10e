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
    def steps(world: World) -> None:
        if any(each.verb == "fault" for each in job.plan.steps):
            world.harness.require_restart()  # harm that shows only later must not be blamed on the next plan
        with job.plan.planner.steps(world) as do:
            if job.short_deadline and world.probes:
                _shorten_deadline(world)
            for each in job.plan.steps:
                getattr(do, each.verb)(*each.args, **each.keywords)

    steps.__name__ = job.name
    scenario = Scenario(requirements()[job.requirement], steps, proxy=job.proxy)
    return [runner.run_once(scenario)] if job.short_deadline else runner.run(scenario)


def _shorten_deadline(world: World) -> None:
    start = world.stage.journal.now()
    world.settle()
    short = max(_SHORT_DEADLINE, 4 * (world.stage.journal.now() - start))
    limits = {"deadline": min(short, world.timing.deadline), "startup": world.timing.first_contact}
    world.timing = world.timing.model_copy(update=limits)
