"""The shape of bench.json."""

from typing import Literal

from pydantic import Field

from gpuconform.judge.verdicts import Record, Verdict

LIMIT = "limit"


class Figures(Record):
    pods: int = 0
    """How many binds were timed."""
    seconds: float | None = None
    pods_per_second: float | None = None
    gang_median_seconds: float | None = None
    gang_p99_seconds: float | None = None
    cpu_seconds: float | None = None
    peak_mib: float | None = None
    recorder_cpu_seconds: float | None = None
    judge_cpu_seconds: float | None = None


class Row(Figures):
    """One that did not pass has no figures."""

    target: str
    workload: str
    verdict: Verdict
    message: str = ""
    history: str = ""


class LeftOut(Record):
    target: str
    workload: str
    why: str


class Bench(Record):
    schema_: Literal[1] = Field(default=1, alias="schema")
    kit_version: str
    kubernetes_version: str = ""
    cores: int
    nodes: int
    pods: int
    seed: int
    interrupted: bool = False
    kit_peak_mib: float = 0
    results: list[Row] = []
    left_out: list[LeftOut] = []

    @property
    def exit_status(self) -> int:
        verdicts = {row.verdict for row in self.results}
        if Verdict.FAILED in verdicts:
            return 1
        measured = any(row.target != LIMIT for row in self.results)
        return 0 if verdicts == {Verdict.PASSED} and measured and not self.interrupted else 3
