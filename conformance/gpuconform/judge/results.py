"""The results of an attempt, of a scenario and of a requirement, as report.json has them."""

from collections.abc import Iterable

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from gpuconform.config.waivers import Waiver
from gpuconform.judge.verdicts import Finding, Many, Outcome, Record, Verdict


class Attempt(Outcome):
    """One run of a scenario."""

    history: str = ""
    """A path under the report's folder. Empty if the scenario never began."""
    seconds: float = 0
    is_final: SkipJsonSchema[bool] = Field(default=False, exclude=True)
    """Another attempt could not end otherwise, since the cluster or the implementation never came up."""


class ScenarioResult(Record):
    name: str
    requirement: str
    tries: Many[Attempt] = Field(min_length=1)
    """Two if the first was inconclusive. The last one counts, but a finding of either does."""
    file: str = ""
    """Where a scenario is that is not one of the kit's own."""
    repeat: str = ""
    """The command that repeats it, where that is not `gpuconform run --only`."""
    beyond_cluster: bool = False
    """It is `not-run` because this kind of cluster can never stage it, as was said before the run."""
    round: int = 0
    """From 1, under `--repeat`."""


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
    scenario: str = ""
    """The name of the one that `history` is of."""
    rounds: dict[Verdict, int] = {}
    """Under `--repeat`: how many rounds ended with each verdict."""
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


def waivers_of(finding: Finding, keys: Iterable[str], requirement: str, scenario: str) -> list[str]:
    """The keys of `[expected-failures]` that cover a finding in the history of this scenario of this requirement."""
    if finding.scenario:
        requirement, scenario = finding.requirement, finding.scenario
    return [
        key
        for key in keys
        if (waiver := Waiver.parse(key))
        if (waiver.requirement, waiver.crash) == (finding.requirement, finding.kind == "crash")
        if not (waiver.within or waiver.case) or waiver.names(requirement, scenario)
    ]
