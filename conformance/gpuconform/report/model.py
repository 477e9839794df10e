"""The shape of report.json."""

from typing import Literal

from pydantic import Field

from gpuconform.config.shard import MOST_SHARDS
from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Many, Record


class Implementation(Record):
    name: str
    version: str = ""


class Origin(Record):
    """The options that decide what a run is of, and with which a failure is repeated."""

    target: str
    only: str | None = None
    context: str | None = None
    nvml: str = "fake"
    settings: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()


class Part(Record):
    """What `merge` needs of one shard."""

    number: int = Field(ge=1)
    of: int = Field(ge=1, le=MOST_SHARDS)
    origin: Origin
    points: str = ""
    """For `sweep`."""
    target_digest: str
    expected_failures: dict[str, str] = {}
    elsewhere: Many[str] = []
    """The claimed requirements that it left to other shards."""
    is_finished: bool = False
    """It was not cut short."""
    is_whole: bool = False
    """It ran every scenario that the target claims, but for those elsewhere."""


class Report(Record):
    schema_: Literal[1] = Field(default=1, alias="schema")
    command: str = "run"
    implementation: Implementation
    kit_version: str = ""
    kubernetes_version: str = ""
    cluster: str = ""
    seed: int = 0
    rounds: int = 1
    """What `--repeat` gave."""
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
    generated: int = 0
    """For `explore`: how many generated scenarios passed or failed."""
    stale_expected_failures: Many[str] = []
    shard: Part | None = None
    exit_status: int = 0
    results: Many[Result]

    @property
    def is_whole(self) -> bool:
        return self.whole_suite or self.complete
