"""Runs the suite with every feature claimed, and then what did not pass with fewer, until a target file fits.

A claim changes other scenarios too, so a failure counts only once it has shown under the features that are proposed.
"""

import dataclasses
from collections.abc import Callable, Sequence

from gpuconform.advice.fit import Feature, Standing, causes, standings, still_needed, waivers_for
from gpuconform.config.area import AreaConfig
from gpuconform.config.options import Options
from gpuconform.config.requirements import CORE
from gpuconform.config.target import Target
from gpuconform.engine.registry import requirements
from gpuconform.engine.workers import first_workers
from gpuconform.judge.results import Result, ScenarioResult
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.earlier import not_passed
from gpuconform.report.model import Report
from gpuconform.report.status import results_of
from gpuconform_clusters.errors import StartError

_MOST_RUNS = 8
_ROUNDS = 5
"""A pass after a failure may be luck, so it has to come so many times more."""


class Detection:
    def __init__(self, options: Options, target: Target, run: Callable[[Options, str], Report]) -> None:
        """`run` gets the options, and a sentence that says what the run is for."""
        self.claimed: set[Feature] = {(area.name, each) for area in target.areas for each in _testable(area, target)}
        self.standings: dict[Feature, Standing] = {}
        """Of a feature that is not claimed in the end, as it was last tried."""
        self.waivers = dict(target.file.expected_failures)
        self.unsteady: set[str] = set()
        """The requirements that failed under other claims, and passed every time under these."""
        self._options, self._target, self._run = options, target, run
        self._latest: dict[str, list[ScenarioResult]] = {}

    def carry_out(self) -> None:
        self._try(self._options, "Trying every feature")
        tried, failed = set(self._latest), self._failed
        own = {(name, each) for name, table in self._target.tables.sections.items() for each in table.features}
        self.claimed = {each for each in self.claimed if each in self.standings or each in own}
        self._narrow_down()
        if recovered := self._recovered(failed):
            self._try_again(sorted(recovered), f"Trying what failed only at first, {_ROUNDS} times more", _ROUNDS)
            self._narrow_down()
        self.waivers = still_needed(self.waivers, self._scenarios, tried)
        self.unsteady = self._recovered(failed)

    def _narrow_down(self) -> None:
        for _ in range(_MOST_RUNS):
            if dropped := self._to_drop():
                self.claimed -= dropped
                self.waivers = dict(self._target.file.expected_failures)
                self._latest = {id_: each for id_, each in self._latest.items() if self._is_claimed(id_)}
                again, why = not_passed(self.results), "Trying what did not pass, with fewer features"
            elif more := waivers_for(self._scenarios, self.waivers):
                self.waivers |= more
                again, why = self._unresolved, "Trying what a failure cut short, with that failure expected"
            else:
                break
            if again:
                self._try_again(again, why)

    def _recovered(self, failed: set[tuple[str, str]]) -> set[str]:
        return {home for home, _ in failed - self._failed if self._is_claimed(home)}

    @property
    def results(self) -> list[Result]:
        """As a run with the proposed tables would have them."""
        return results_of(self._scenarios, {}, self.waivers, self._options)

    @property
    def _scenarios(self) -> list[ScenarioResult]:
        return [scenario for each in self._latest.values() for scenario in each]

    @property
    def _failed(self) -> set[tuple[str, str]]:
        """The requirement of a scenario, and one that broke in it."""
        return {(scenario.requirement, finding.requirement) for scenario, finding in causes(self._scenarios)}

    @property
    def _unresolved(self) -> list[str]:
        open_ = (Verdict.FAILED, Verdict.INCONCLUSIVE)
        return [each.requirement for each in self.results if each.verdict in open_ and each.requirement in self._latest]

    def _is_claimed(self, id_: str) -> bool:
        requirement = requirements()[id_]
        return requirement.needs_feature == CORE or (requirement.area, requirement.feature) in self.claimed

    def _to_drop(self) -> set[Feature]:
        """Those that do not work at all go first, since their claim may be why another only half works."""
        tried = {each: self.standings[each] for each in self.claimed & self.standings.keys()}
        dead = {each for each, standing in tried.items() if not standing.passed}
        return dead or {each for each, standing in tried.items() if not standing.is_worth_claiming}

    def _try_again(self, ids: Sequence[str], why: str, rounds: int = 1) -> None:
        """What fails mostly waits out a deadline, so even one scenario repays a worker's start."""
        options = dataclasses.replace(self._options, only=",".join(ids), rounds=rounds)
        if options.workers is None and not options.has_one_worker:
            scenarios = rounds * sum(len(self._latest.get(id_, ())) for id_ in ids)
            options = dataclasses.replace(options, workers=first_workers(scenarios, per_core=3))
        self._try(options, why)

    def _try(self, options: Options, why: str) -> None:
        areas, own = self._target.tables.sections, self._target.file.expected_failures
        settings = [f"{area}.features={','.join(sorted(f for a, f in self.claimed if a == area))}" for area in areas]
        settings += [f"expected-failures.{key}=" for key in self.waivers if key not in own]
        report = self._run(dataclasses.replace(options, settings=(*options.settings, *settings)), why)
        if report.interrupted:
            raise KeyboardInterrupt
        if report.problem:
            raise StartError(report.problem)
        self._latest |= {each.requirement: each.scenarios for each in report.results if each.scenarios}
        self.standings |= standings(each for each in self.results if self._is_claimed(each.requirement))


def _testable(area: AreaConfig, target: Target) -> set[str]:
    return area.features - (area.unspelt_features(target.tables[area.dialect]).keys() if area.dialect else set())
