"""The shape of report.json."""

from typing import Literal

from pydantic import Field

from gpuconform.judge.verdicts import Finding, Outcome, Record, Verdict


class Try(Outcome):
    history: str = ""
    """A path under the report's folder. Empty if the scenario never began."""
    seconds: float = 0


class ScenarioResult(Record):
    name: str
    requirement: str
    tries: list[Try]
    """Two if the first was inconclusive. The last one counts, but a finding of either does."""
    file: str = ""
    """Where a scenario is that is not one of the kit's own."""
    repeat: str = ""
    """The command that repeats it, where that is not `gpuconform run --only`."""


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
    scenarios: list[ScenarioResult] = []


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
    complete: bool = False
    """Every requirement that the target claims was selected, and the run was not interrupted."""
    interrupted: bool = False
    conformant: bool = False
    """Complete, with every claimed MUST passed and no expected failure."""
    problem: str = ""
    """Why the cluster or the implementation would not start."""
    stale_expected_failures: list[str] = []
    exit_status: int = 0
    results: list[Result]
