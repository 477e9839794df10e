"""Annotations for a job of GitHub Actions, which takes its commands from the log."""

import re

from gpuconform.judge.evidence import shortened
from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.text import explain_all

_LONGEST = 4000


def annotation(group: list[Result]) -> str:
    """For results with one cause. An error is what keeps the job from being green."""
    verdict, ids = group[0].verdict, shortened(", ".join(each.requirement for each in group), 100)
    is_error = any(each.fails_the_run or each.leaves_the_run_open for each in group)
    level = "error" if is_error else "notice" if verdict in (Verdict.EXPECTED_FAILURE, Verdict.NOT_RUN) else "warning"
    title = f"{ids} {'failed, and is waived' if verdict == Verdict.EXPECTED_FAILURE else verdict}"
    text = defused(shortened(explain_all(group), _LONGEST))
    return f"::{level} title={_escaped(title, ':,')}::{_escaped(text, '')}"


def defused(text: str) -> str:
    """So that no line of an implementation's log is taken for a command."""
    return re.sub(r"(?m)(^\s*:)(?=:)|(#)(?=#\[)", r"\1\2 ", text)


def _escaped(text: str, more: str) -> str:
    return re.sub(f"[%\r\n{more}]", lambda match: f"%{ord(match[0]):02X}", text)
