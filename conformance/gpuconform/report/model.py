"""The shape of report.json."""

from typing import Literal

from pydantic import Field

from gpuconform.judge.verdicts import Finding, Many, Outcome, Record, Verdict


class Try(Outcome):
    history: str = ""
    """A path under the report's folder. Empty if the scenario never began."""
    seconds: float = 0


class ScenarioResult(Record):
    name: str
    requirement: str
    tries: Many[Try] = Field(min_length=1)
    """Two if the first was inconclusive. The last one counts, but a finding of either does."""
    file: str = ""
    """Where a scenario is that is not one of the kit's own."""
    repeat: str = ""
    """The command that repeats it, where that is not `gpuconform run --only`."""
    beyond_cluster: bool = False
    """It is `not-run` because this kind of cluster can never stage it, as was said before the run."""


class Result(Record):
    requirement: str
    level: str
    verdict: Verdict
    message: str
    history: str
    area: str = ""
    feature: str = ""
    summary: str = ""
    repeat: str = ""
    finding: Finding | None = None
    """What a failure rests on. It is in `history`, which for an invariant may be another requirement's."""
    scenarios: Many[ScenarioResult] = []

    @property
    def is_judged(self) -> bool:
        return self.verdict in (Verdict.PASSED, Verdict.FAILED, Verdict.EXPECTED_FAILURE)

    @property
    def crashed(self) -> bool:
        return self.finding is not None and self.finding.kind == "crash"

    @property
    def fails_the_run(self) -> bool:
        """It makes the exit status 1."""
        return self.verdict == Verdict.FAILED and (self.level == "MUST" or self.crashed)

    @property
    def leaves_the_run_open(self) -> bool:
        """It makes the exit status 3. An expected failure in one case does not hide another that did not run."""
        owed = any(each.tries[-1].verdict == Verdict.NOT_RUN and not each.beyond_cluster for each in self.scenarios)
        return self.level == "MUST" and (self.verdict == Verdict.INCONCLUSIVE or owed)


class Implementation(Record):
    name: str
    version: str = ""


class Report(Record):
    schema_: Literal[1] = Field(default=1, alias="schema")
    command: str = "run"
    implementation: Implementation
    kit_version: str = ""
    kubernetes_version: str = ""
    cluster: str = ""
    seed: int = 0
    timing: dict[str, float] = {}
    started: str = ""
    seconds: float = 0
    whole_suite: bool = False
    """Every requirement that the target claims was selected, and the run was not interrupted."""
    complete: bool = False
    """The whole suite ran, and this kind of cluster could stage each MUST."""
    interrupted: bool = False
    conformant: bool = False
    """Complete, with every claimed MUST passed and no expected failure."""
    problem: str = ""
    """What kept the run from a verdict, such as a cluster or an implementation that would not start."""
    notes: Many[str] = []
    """What happened beside the scenarios, such as a control plane that had to be started again."""
    stale_expected_failures: Many[str] = []
    exit_status: int = 0
    results: Many[Result]

    @property
    def is_whole(self) -> bool:
        return self.whole_suite or self.complete
