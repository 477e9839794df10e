"""The generated scenarios that are stored with an area, and are a part of every run."""

from dataclasses import dataclass
from pathlib import Path

from gpuconform.config.files import read_toml
from gpuconform.config.waivers import Waiver
from gpuconform.engine.plans import Plan, Planner, Step
from gpuconform.engine.registry import requirements
from gpuconform.engine.world import World


@dataclass(frozen=True)
class Stored:
    plan: Plan
    features: list[str]
    """Those that it uses, each as `AREA.FEATURE`."""

    def run(self, world: World) -> None:
        """A MUST that is broken fails both itself and the scenario's requirement. A SHOULD fails only itself."""
        for area, _, feature in (each.partition(".") for each in self.features):
            if not world.target.tables.claims(area, feature):
                world.unsupported(f"The target does not claim the feature {feature} of [{area}].")
        shoulds = {id_ for id_, each in requirements().items() if each.level != "MUST"}
        waived = _waived(world)
        world.stage.journal.note("umbrella", exempt=sorted(shoulds | waived), text="every MUST has to hold")
        steps = self.plan.planner.steps(world)
        steps.levels = ("MUST",)  # a missed deadline ends the scenario
        steps.waived = waived
        with steps:
            self.plan.play(steps)


def read_corpus(planner: type[Planner], path: Path) -> dict[str, Stored]:
    """By the name of each case."""
    return {
        name: Stored(Plan(planner, tuple(map(Step.parse, table["steps"].splitlines()))), table["features"])
        for name, table in read_toml(path).items()
    }


def _waived(world: World) -> set[str]:
    header = world.state.header
    return {
        waiver.requirement
        for waiver in filter(None, map(Waiver.parse, world.target.file.expected_failures))
        if not waiver.crash
        if not (waiver.within or waiver.case) or waiver.names(header["requirement"], header["scenario"])
    }
