"""Which features and expected failures fit some results. Pure functions."""

import collections
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from gpuconform.config.requirements import CORE
from gpuconform.config.waivers import Waiver
from gpuconform.engine.registry import requirements
from gpuconform.judge.evidence import shortened
from gpuconform.judge.results import Result, ScenarioResult, waivers_of
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.report.text import one_line
from gpuconform_clusters.kinds import RUN_NAME

Feature = tuple[str, str]
"""An area, and a name."""
_PREFIX = re.compile(rf"{RUN_NAME.pattern}-\d+-")
_MOST_PLACES = 3
"""An invariant that breaks in the scenarios of more requirements is waived everywhere."""


@dataclass(frozen=True)
class Standing:
    """The results of one feature's requirements."""

    results: list[Result]

    @property
    def passed(self) -> list[str]:
        return [each.requirement for each in self.results if each.verdict == Verdict.PASSED]

    @property
    def others(self) -> list[str]:
        return [each.requirement for each in self.results if each.verdict != Verdict.PASSED]

    @property
    def is_worth_claiming(self) -> bool:
        """A program that lacks a feature keeps many of its safety rules, so something has to have happened too."""
        deeds = [each.requirement for each in self.results if requirements()[each.requirement].kind == "liveness"]
        has_acted = not deeds or any(each in self.passed for each in deeds)
        is_open = any(each.leaves_the_run_open for each in self.results)  # no waiver covers that
        return has_acted and not is_open and len(self.passed) >= len(self.others)

    def __str__(self) -> str:
        if not self.others:
            return f"works: {len(self.passed)} of {len(self.results)} passed"
        word = "half works" if self.passed else "does not work"
        verdicts = collections.defaultdict[Verdict, list[str]](list)
        for each in (each for each in self.results if each.verdict != Verdict.PASSED):
            verdicts[Verdict.FAILED if each.verdict == Verdict.EXPECTED_FAILURE else each.verdict].append(
                each.requirement
            )
        told = "; ".join(f"{verdict}: {', '.join(ids)}" for verdict, ids in verdicts.items())
        return f"{word}: {len(self.passed)} of {len(self.results)} passed; {told}"


def standings(results: Iterable[Result]) -> dict[Feature, Standing]:
    """Of each feature for which something could be tried."""
    found = collections.defaultdict[Feature, list[Result]](list)
    for result in results:
        requirement = requirements()[result.requirement]
        is_beyond = all(each.beyond_cluster for each in result.scenarios) and result.verdict == Verdict.NOT_RUN
        if requirement.needs_feature != CORE and result.verdict != Verdict.UNSUPPORTED and not is_beyond:
            found[requirement.area, requirement.feature].append(result)
    return {feature: Standing(each) for feature, each in found.items()}


def waivers_for(scenarios: Collection[ScenarioResult], known: Collection[str]) -> dict[str, str]:
    """The further keys of `[expected-failures]` that these results call for, each with what was seen."""
    places = collections.defaultdict[tuple[str, bool], dict[str, Finding]](dict)
    for scenario, finding in causes(scenarios):
        if not waivers_of(finding, known, scenario.requirement, scenario.name):
            is_elsewhere = finding.kind == "invariant" and finding.requirement != scenario.requirement
            places[finding.requirement, finding.kind == "crash"].setdefault(
                scenario.requirement * is_elsewhere, finding
            )
    keys: dict[str, str] = {}
    for (id_, crash), found in places.items():
        if "" in found or len(found) > _MOST_PLACES:
            found = {"": found.get("") or next(iter(found.values()))}
        keys |= {str(Waiver(id_, within, "", crash)): _reason(finding) for within, finding in found.items()}
    return keys


def still_needed(
    waivers: Mapping[str, str], scenarios: Collection[ScenarioResult], tried: Collection[str]
) -> dict[str, str]:
    """Without those of the `tried` requirements that cover nothing."""
    used = {
        key for each, finding in causes(scenarios) for key in waivers_of(finding, waivers, each.requirement, each.name)
    }
    return {
        key: why
        for key, why in waivers.items()
        if key in used or not ((parsed := Waiver.parse(key)) and parsed.home in tried)
    }


def causes(scenarios: Iterable[ScenarioResult]) -> Iterator[tuple[ScenarioResult, Finding]]:
    """A stored scenario fails along with the rule that it shows to be broken, and a waiver of that rule covers it."""
    for scenario in scenarios:
        for tried in scenario.tries:
            for n, finding in enumerate(tried.findings):
                if not (n and finding.message.endswith(tried.findings[n - 1].message)):
                    yield scenario, finding


def _reason(finding: Finding) -> str:
    return shortened(one_line(_PREFIX.sub("", finding.message.partition("\n")[0].partition(" The end of ")[0])), 200)
