"""Gathers the results of a run, and writes its report."""

import collections
import datetime
import time
from collections.abc import Iterable

from gpuconform import __version__
from gpuconform.config.options import Options
from gpuconform.config.requirements import Requirement
from gpuconform.config.shard import Shard
from gpuconform.config.target import Target
from gpuconform.engine.registry import requirements
from gpuconform.engine.scenario import catalogue
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.folder import prepare_folder, release_folder, reserve_room, write_report
from gpuconform.report.model import Implementation, Origin, Part, Report
from gpuconform.report.status import concluded
from gpuconform_clusters.errors import BadInput

_UNFINISHED = "The run has not ended, or it was killed before it could write its results."


class ReportBuilder:
    def __init__(self, command: str, options: Options, target: Target) -> None:
        self.problem = ""
        self.kubernetes = ""
        self.notes: list[str] = []
        self.generated = 0
        self.points = ""
        self.elsewhere: list[str] = []
        self._command = command
        self._options = options
        self._target = target
        self._started = time.time()
        self._scenarios: list[ScenarioResult] = []
        self._own: dict[str, Requirement] = {}
        self._awaited = collections.Counter[str]()

    def begin(self) -> None:
        """Takes the folder, or raises BadInput. It gets a report at once, which stands if the run is killed."""
        prepare_folder(self._options.out)
        write_report(self._report(interrupted=True, problem=_UNFINISHED), self._options.out)
        reserve_room(self._options.out)

    def expect(self, scenarios_of: Iterable[Requirement]) -> None:
        """One for each scenario that is to run. Any that has not by the end is `not-run`."""
        for requirement in scenarios_of:
            self._own[requirement.id] = requirement
            self._awaited[requirement.id] += 1

    def add(self, scenario: ScenarioResult, requirement: Requirement) -> None:
        self._scenarios.append(scenario)
        self._own[requirement.id] = requirement
        self._awaited[requirement.id] -= 1

    def write(self, *, interrupted: bool = False) -> Report:
        """If the files cannot be written, the report that is returned says so."""
        report = self._report(interrupted=interrupted, problem=self.problem)
        try:
            write_report(report, self._options.out)
        except BadInput as error:
            return self._report(interrupted=interrupted, problem=f"{self.problem}\n{error}".strip())
        return report

    def release(self) -> None:
        """Call it when the last log has been written too."""
        release_folder(self._options.out)

    def _report(self, *, interrupted: bool, problem: str) -> Report:
        file, options, missing = self._target.file, self._options, +self._awaited
        cut_short = interrupted or bool(missing) or bool(problem)
        is_whole = self._command == "run" and not cut_short and self._ran_all_that_is_claimed()
        facts = Report(
            command=self._command,
            implementation=Implementation(name=file.name, version=file.version),
            kit_version=__version__,
            kubernetes_version=self.kubernetes,
            cluster=options.cluster,
            seed=options.seed,
            rounds=options.rounds,
            timing=file.timing.model_dump(by_alias=True, exclude_none=True),
            started=datetime.datetime.fromtimestamp(self._started, datetime.UTC).isoformat(timespec="seconds"),
            seconds=round(time.time() - self._started, 1),
            whole_suite=is_whole and Shard.parse(options.shard).of == 1,
            interrupted=interrupted,
            problem=problem,
            notes=list(dict.fromkeys(self.notes)),
            generated=self.generated,
            shard=self._part(is_finished=not cut_short, is_whole=is_whole) if options.shard else None,
            results=[],
        )
        scenarios = [*self._scenarios, *(self._never_ran(self._own[id_], interrupted, problem) for id_ in missing)]
        return concluded(facts, scenarios, self._own, file.expected_failures, options, cut_short=cut_short)

    def _part(self, *, is_finished: bool, is_whole: bool) -> Part:
        return Part(
            **Shard.parse(self._options.shard)._asdict(),
            origin=Origin(**{name: getattr(self._options, name) for name in Origin.model_fields}),
            points=self.points,
            target_digest=self._target.digest,
            expected_failures=self._target.file.expected_failures,
            elsewhere=self.elsewhere,
            is_finished=is_finished,
            is_whole=is_whole,
        )

    def _ran_all_that_is_claimed(self) -> bool:
        """Scenario by scenario, since pytest's `-k` can leave out one case of a requirement."""
        claimed = {id_ for id_, each in requirements().items() if not self._target.why_unsupported(each)}
        claimed -= set(self.elsewhere)
        if not claimed <= {each.requirement for each in self._scenarios}:
            return False
        ran = {(each.requirement, each.name) for each in self._scenarios}
        return all((each.requirement.id, each.name) in ran for each in catalogue() if each.requirement.id in claimed)

    def _never_ran(self, requirement: Requirement, interrupted: bool, problem: str) -> ScenarioResult:
        if why := self._target.why_unsupported(requirement):
            tried = Attempt(verdict=Verdict.UNSUPPORTED, message=why)
        else:
            cause = problem.partition("\n")[0] or ("It was interrupted." if interrupted else " ".join(self.notes[-1:]))
            message = f"The run ended before this scenario had a result. {cause}".strip()
            tried = Attempt(verdict=Verdict.NOT_RUN, message=_UNFINISHED if problem == _UNFINISHED else message)
        return ScenarioResult(name="", requirement=requirement.id, tries=[tried])
