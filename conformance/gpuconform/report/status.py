"""From the results of scenarios to one verdict for each requirement, and to the exit status."""

import collections
import os
from collections.abc import Iterable, Mapping, Sequence

from gpuconform.config.options import Options
from gpuconform.config.requirements import Requirement
from gpuconform.config.waivers import Waiver
from gpuconform.engine.registry import requirements
from gpuconform.judge.results import Attempt, Result, ScenarioResult, waivers_of
from gpuconform.judge.verdicts import Verdict, worst
from gpuconform.report.model import Report


def concluded(
    facts: Report,
    scenarios: Sequence[ScenarioResult],
    own: Mapping[str, Requirement],
    expected: Mapping[str, str],
    options: Options,
    *,
    cut_short: bool,
) -> Report:
    """`facts` with the results of these scenarios, and with what follows from those for the run as a whole."""
    results = results_of(scenarios, own, expected, options)
    musts = (scenario for each in results if each.level == "MUST" for scenario in each.scenarios)
    complete = facts.whole_suite and not any(each.beyond_cluster for each in musts)
    status = exit_status(results, cut_short=cut_short)
    conclusions = {
        "results": results,
        "complete": complete,
        "conformant": complete and status == 0 and all(each.verdict != Verdict.EXPECTED_FAILURE for each in results),
        "stale_expected_failures": [key for key in expected if facts.command == "run" and _is_stale(key, scenarios)],
        "exit_status": status,
    }
    return facts.model_copy(update=conclusions)


def _is_stale(key: str, scenarios: Sequence[ScenarioResult]) -> bool:
    """The expected failure did not happen, although its scenarios ran to the end. One that never began has no name."""
    waiver = Waiver.parse(key)
    if waiver is None or any(each.requirement == waiver.home and not each.name for each in scenarios):
        return False
    for scenario in scenarios:
        findings = (finding for each in scenario.tries for finding in each.findings)
        if any(waivers_of(each, [key], scenario.requirement, scenario.name) for each in findings):
            return False
    verdicts = {each.tries[-1].verdict for each in scenarios if waiver.names(each.requirement, each.name)}
    return verdicts - {Verdict.UNSUPPORTED} == {Verdict.PASSED}


def results_of(
    scenarios: Iterable[ScenarioResult], own: Mapping[str, Requirement], expected: Mapping[str, str], options: Options
) -> list[Result]:
    """A requirement takes the worst verdict of its scenarios, and fails for a finding against it in any scenario."""
    scenarios, rounds = list(scenarios), collections.defaultdict[int, list[ScenarioResult]](list)
    for scenario in scenarios:
        rounds[scenario.round].append(scenario)
    counts = collections.defaultdict[str, collections.Counter[Verdict]](collections.Counter)
    for result in (each for n in rounds if n for each in _results_of(rounds[n], own, expected, options)):
        counts[result.requirement][result.verdict] += 1
    results = _results_of(scenarios, own, expected, options)
    return [each.model_copy(update={"rounds": dict(counts[each.requirement])}) for each in results]


def _results_of(
    scenarios: Iterable[ScenarioResult], own: Mapping[str, Requirement], expected: Mapping[str, str], options: Options
) -> list[Result]:
    known = {**requirements(), **own}
    candidates: dict[str, list[Result]] = collections.defaultdict(list)
    ran: dict[str, list[ScenarioResult]] = collections.defaultdict(list)
    for scenario in scenarios:
        ran[scenario.requirement].append(scenario)
        last = scenario.tries[-1]
        for each in scenario.tries:
            for finding in each.findings:
                id_, waivers = finding.requirement, waivers_of(finding, expected, scenario.requirement, scenario.name)
                is_elsewhere = id_ != scenario.requirement and not finding.scenario
                message = finding.message + f" (In a scenario of {scenario.requirement}.)" * is_elsewhere
                message += f" Waived: {expected[waivers[0]]}" if waivers and expected[waivers[0]] else ""
                verdict = Verdict.EXPECTED_FAILURE if waivers else Verdict.FAILED
                cause = scenario.model_copy(update={"requirement": id_}) if finding.scenario else scenario
                result = _result(known.get(id_) or known[scenario.requirement], verdict, message, cause, each, options)
                candidates[id_].append(result.model_copy(update={"requirement": id_, "finding": finding}))
        if last.verdict != Verdict.FAILED:
            requirement = known[scenario.requirement]
            candidates[requirement.id].append(_result(requirement, last.verdict, last.message, scenario, last, options))
    return [_chosen(candidates[id_], ran[id_]) for id_ in dict.fromkeys((*known, *candidates)) if id_ in candidates]


def exit_status(results: list[Result], *, cut_short: bool = False) -> int:
    if any(each.fails_the_run for each in results):
        return 1
    is_open = any(each.leaves_the_run_open for each in results)
    return 3 if is_open or cut_short or not any(each.is_judged for each in results) else 0


def _result(
    requirement: Requirement, verdict: Verdict, message: str, scenario: ScenarioResult, tried: Attempt, options: Options
) -> Result:
    own = options.scenarios or ([os.path.relpath(scenario.file)] if scenario.file else [])
    more = [word for path in own for word in ("--scenarios", path)]
    return Result(
        requirement=requirement.id,
        level=requirement.level,
        area=requirement.area,
        feature=requirement.feature,
        summary=requirement.summary,
        verdict=verdict,
        message=message,
        history=tried.history,
        scenario=scenario.name,
        repeat=scenario.repeat or options.repeat("run", *more, "--only", scenario.requirement),
    )


def _chosen(candidates: list[Result], scenarios: list[ScenarioResult]) -> Result:
    """Among equally bad ones, what decides the exit status comes first, and then a requirement's own scenario."""
    verdict = worst(each.verdict for each in candidates)
    own = {each.history: scenario for scenario in scenarios for each in scenario.tries}

    def rank(result: Result) -> tuple[bool, bool, bool, str]:
        scenario = own.get(result.history)
        return not result.crashed, scenario is None, bool(scenario and scenario.beyond_cluster), result.history

    telling = min((each for each in candidates if each.verdict == verdict), key=rank)
    return telling.model_copy(update={"scenarios": sorted(scenarios, key=lambda each: each.name)})
