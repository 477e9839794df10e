"""Points each finding at the write that caused it, and adds the writes that led there."""

from collections.abc import Sequence
from pathlib import Path

from gpuconform.judge.area import AreaRules
from gpuconform.judge.conditions import Condition
from gpuconform.judge.deciding import writes_before
from gpuconform.judge.stored import read_stored
from gpuconform.judge.verdicts import Finding, Outcome
from gpuconform.judge.view import View


def add_evidence(outcome: Outcome, history: Path, areas: Sequence[AreaRules]) -> None:
    for finding in outcome.findings:
        if finding.kind == "violation":
            _move_to_cause(finding, history, View(areas))
        finding.writes = writes_before(finding, read_stored(history), areas)


def _move_to_cause(finding: Finding, history: Path, view: View) -> None:
    """A quick implementation breaks a `never` before the scenario opens it. The cause is where it began to hold."""
    opening = next(entry for entry in read_stored(history) if entry["seq"] == finding.seq)
    if opening["type"] != "open":
        return
    forbidden, cause = Condition(**opening["condition"]), None
    for entry in read_stored(history):
        if entry["seq"] == finding.seq:
            break
        view.apply(entry)
        try:
            cause = (cause or entry) if forbidden(view) else None
        except Exception:  # a condition may rely on objects that exist only from its opening on
            cause = None
    if cause and cause["type"] != "header":
        finding.seq, finding.at = cause["seq"], cause["at"]
