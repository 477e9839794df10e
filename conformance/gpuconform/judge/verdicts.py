"""Verdicts, and the findings behind them."""

import enum
from collections.abc import Iterable
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, FailFast

FindingKind = Literal["violation", "invariant", "deadline", "crash"]
T = TypeVar("T")
Many = Annotated[list[T], FailFast()]
"""A list that is refused at its first bad item, and not with an error for each of a million."""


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
    kind: FindingKind
    message: str
    seq: int
    """The entry of the history that shows it."""
    at: float
    scenario: str = ""
    """For a crash that was noticed between two scenarios: the earlier one, which is of `requirement`."""
    about: Many[str] = []
    """The names of the objects involved."""
    writes: Many[str] = []
    """The few writes that led there, as lines with their times."""


class Outcome(Record):
    """What one history says of its own requirement. Its findings may also be against other requirements."""

    verdict: Verdict
    message: str = ""
    findings: Many[Finding] = []
    unjudged: Many[str] = []
    """Each invariant that could not look at some change, and why."""
