"""From the results of scenarios to one verdict for each requirement, and to the exit status."""

import collections
import datetime
import os
import time
from collections.abc import Iterable, Mapping

from gpuconform import __version__
from gpuconform.judge.verdicts import Verdict, worst
from gpuconform.options import Options
from gpuconform.report.folder import prepare_folder, write_report
from gpuconform.report.model import Implementation, Report, Result, ScenarioResult, Try
from gpuconform.requirements import Requirement, requirements
from gpuconform.scenario import catalogue
from gpuconform.target.model import Target


def results_of(
    scenarios: Iterable[ScenarioResult], own: Mapping[str, Requirement], expected: Mapping[str, str], options: Options
) -> list[Result]:
    """A requirement takes the worst verdict of its scenarios, and fails for a finding against it in any scenario."""
    known = {**requirements(), **own}
    candidates: dict[str, list[Result]] = collections.defaultdict(list)
    ran: dict[str, list[ScenarioResult]] = collections.defaultdict(list)
    for scenario in scenarios:
        ran[scenario.requirement].append(scenario)
        last = scenario.tries[-1]
        for each in scenario.tries:
            for finding in each.findings:
                id_ = finding.requirement
                why = expected.get(id_, expected.get(f"{id_}@{scenario.requirement}"))
                message = finding.message
                message += f" (In a scenario of {scenario.requirement}.)" if id_ != scenario.requirement else ""
                message += f" Expected: {why}" if why else ""
                verdict = Verdict.FAILED if why is None else Verdict.EXPECTED_FAILURE
                result = _result(
                    known.get(id_) or known[scenario.requirement], verdict, message, scenario, each, options
                )
                candidates[id_].append(result.model_copy(update={"requirement": id_, "finding": finding}))
        if last.verdict != Verdict.FAILED:
            requirement = known[scenario.requirement]
            candidates[requirement.id].append(_result(requirement, last.verdict, last.message, scenario, last, options))
    return [_chosen(candidates[id_], ran[id_]) for id_ in dict.fromkeys((*known, *candidates)) if id_ in candidates]


def _result(
    requirement: Requirement, verdict: Verdict, message: str, scenario: ScenarioResult, tried: Try, options: Options
) -> Result:
    more = ["--scenarios", os.path.relpath(scenario.file)] if scenario.file else []
    return Result(
        requirement=requirement.id,
        level=requirement.level,
        area=requirement.area,
        feature=requirement.feature,
        summary=requirement.summary,
        verdict=verdict,
        message=message,
        history=tried.history,
        repeat=scenario.repeat or options.repeat("run", *more, "--only", scenario.requirement),
    )


def _chosen(candidates: list[Result], scenarios: list[ScenarioResult]) -> Result:
    """Among equally bad ones, a requirement's own scenario tells the story best."""
    verdict = worst(each.verdict for each in candidates)
    own = {each.history for scenario in scenarios for each in scenario.tries}
    telling = min(
        (each for each in candidates if each.verdict == verdict), key=lambda r: (r.history not in own, r.history)
    )
    return telling.model_copy(update={"scenarios": sorted(scenarios, key=lambda each: each.name)})


def exit_status(results: list[Result], *, cut_short: bool = False) -> int:
    musts = {each.verdict for each in results if each.level == "MUST"}
    if Verdict.FAILED in musts:
        return 1
    ran = any(each.verdict in (Verdict.PASSED, Verdict.FAILED, Verdict.EXPECTED_FAILURE) for each in results)
    return 3 if Verdict.INCONCLUSIVE in musts or not ran or cut_short else 0


class ReportBuilder:
    """Making one prepares the report's folder, and raises BadInput if that cannot be used."""

    def __init__(self, command: str, options: Options, target: Target) -> None:
        self.problem = ""
        self.kubernetes = ""
        self._command = command
        self._options = options
        self._target = target
        self._started = time.time()
        self._scenarios: list[ScenarioResult] = []
        self._own: dict[str, Requirement] = {}
        self._awaited = collections.Counter[str]()
        prepare_folder(options.out)

    def expect(self, ids: Iterable[str]) -> None:
        """One id for each scenario that is to run. Any that has not by the end is `not-run`."""
        self._awaited.update(ids)

    def add(self, scenario: ScenarioResult, requirement: Requirement) -> None:
        self._scenarios.append(scenario)
        self._own[requirement.id] = requirement
        self._awaited[requirement.id] -= 1

    def write(self, *, interrupted: bool = False) -> Report:
        file, missing = self._target.file, +self._awaited
        own = {id_: Requirement(id_, "MUST", "core", "", "", "") for id_ in missing} | requirements() | self._own
        results = results_of(
            [*self._scenarios, *(self._never_ran(own[id_]) for id_ in missing)],
            own,
            file.expected_failures,
            self._options,
        )
        verdicts = {each.requirement: each.verdict for each in results}
        cut_short = interrupted or bool(missing) or bool(self.problem)
        complete = self._command == "run" and not cut_short and self._ran_all_that_is_claimed()
        status = exit_status(results, cut_short=cut_short)
        musts = {each.verdict for each in results if each.level == "MUST"}
        report = Report(
            command=self._command,
            implementation=Implementation(name=file.name, version=file.version),
            kit_version=__version__,
            kubernetes_version=self.kubernetes,
            cluster=self._options.cluster,
            seed=self._options.seed,
            timing=file.timing.model_dump(by_alias=True),
            started=datetime.datetime.fromtimestamp(self._started, datetime.UTC).isoformat(timespec="seconds"),
            seconds=round(time.time() - self._started, 1),
            complete=complete,
            interrupted=interrupted,
            conformant=complete
            and status == 0
            and musts <= {Verdict.PASSED, Verdict.UNSUPPORTED}
            and Verdict.EXPECTED_FAILURE not in verdicts.values(),
            problem=self.problem,
            stale_expected_failures=self._stale(verdicts),
            exit_status=status,
            results=results,
        )
        write_report(report, self._options.out)
        return report

    def _ran_all_that_is_claimed(self) -> bool:
        """Scenario by scenario, since pytest's `-k` can leave out one case of a requirement."""
        claimed = {id_ for id_, each in requirements().items() if not self._target.why_unsupported(each)}
        if not claimed <= {each.requirement for each in self._scenarios}:
            return False
        ran = {(each.requirement, each.name) for each in self._scenarios}
        return all((each.requirement.id, each.name) in ran for each in catalogue() if each.requirement.id in claimed)

    def _never_ran(self, requirement: Requirement) -> ScenarioResult:
        why = self._target.why_unsupported(requirement)
        verdict = Verdict.UNSUPPORTED if why else Verdict.NOT_RUN
        tried = Try(verdict=verdict, message=why or "The run ended before this scenario had a result.")
        return ScenarioResult(name="", requirement=requirement.id, tries=[tried])

    def _stale(self, verdicts: Mapping[str, Verdict]) -> list[str]:
        """The expected failures that did not happen although their scenarios ran to the end."""
        broken = {
            f"{finding.requirement}@{scenario.requirement}"
            for scenario in self._scenarios
            for each in scenario.tries
            for finding in each.findings
        }
        return [
            key
            for key in self._target.file.expected_failures
            if self._command == "run" and verdicts.get(key.rpartition("@")[2]) == Verdict.PASSED and key not in broken
        ]
