"""Verdicts, and the findings behind them."""

import enum
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Verdict(enum.StrEnum):
    """Worst first."""

    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    EXPECTED_FAILURE = "expected-failure"
    NOT_RUN = "not-run"
    PASSED = "passed"
    UNSUPPORTED = "unsupported"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index)


class Record(BaseModel):
    """A part of report.json. Keys that a later release adds are ignored."""

    model_config = ConfigDict(defer_build=True, populate_by_name=True)


class Finding(Record):
    """One broken promise."""

    requirement: str
    kind: Literal["violation", "invariant", "deadline", "crash"]
    message: str
    seq: int
    """The entry of the history that shows it."""
    at: float
    about: list[str] = []
    """The names of the objects involved."""
    writes: list[str] = []
    """The few writes that led there, as lines with their times."""


class Outcome(Record):
    """What one history says of its own requirement. Its findings may also be against other requirements."""

    verdict: Verdict
    message: str = ""
    findings: list[Finding] = []
