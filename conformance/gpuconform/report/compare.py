"""Sets the verdicts of saved reports side by side."""

import collections
from collections.abc import Sequence
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from gpuconform.engine.registry import requirements
from gpuconform.judge.evidence import shortened
from gpuconform.judge.verdicts import Verdict
from gpuconform.report import markdown
from gpuconform.report.model import Report
from gpuconform.report.text import name_of, one_line, standing

_ABSENT = "-"
_BROKEN = (Verdict.FAILED, Verdict.EXPECTED_FAILURE)


def comparison(reports: Sequence[Report], paths: Sequence[Path], *, changes: bool, as_markdown: bool) -> str:
    """Two reports of one implementation are taken as before and after."""
    verdicts = [{each.requirement: each.verdict.value for each in report.results} for report in reports]
    known = {each.requirement: each for report in reports for each in report.results}
    ids = [id_ for id_ in dict.fromkeys([*requirements(), *known]) if id_ in known]
    cells = {id_: [each.get(id_, _ABSENT) for each in verdicts] for id_ in ids}
    differing = [id_ for id_ in ids if len(set(cells[id_])) > 1]
    is_history = len(reports) == 2 and reports[0].implementation.name == reports[1].implementation.name
    shown = differing if changes else [id_ for id_ in ids if set(cells[id_]) - {Verdict.UNSUPPORTED, _ABSENT}]
    head = ["Requirement", "Level", *_headings(reports, paths), *(["Change"] * is_history)]
    rows = [[id_, known[id_].level, *cells[id_], *([_change(*cells[id_])] if is_history else [])] for id_ in shown]
    rows.append(["Overall", "", *(standing(report)[0] for report in reports), *([""] * is_history)])
    ending = f"{len(differing)} of {len(ids)} verdicts differ"
    if is_history and differing:
        kinds = collections.Counter(_change(*cells[id_]) for id_ in differing)
        ending += ": " + ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    notes = [f"{ending}."]
    if len({report.kit_version for report in reports}) > 1:
        notes.append("The reports come from different versions of the kit.")
    return "\n\n".join([markdown.table(head, rows) if as_markdown else _aligned([head, *rows]), *notes])


def _headings(reports: Sequence[Report], paths: Sequence[Path]) -> list[str]:
    names = [shortened(name_of(report), 40) for report in reports]
    return [name if names.count(name) == 1 else f"{name} ({path})" for name, path in zip(names, paths, strict=True)]


def _change(before: str, after: str) -> str:
    """Only a pass mends a failure: dropping a feature or a selection does not."""
    if before == after:
        return ""
    if before == Verdict.PASSED and after in _BROKEN:
        return "regressed"
    if before in _BROKEN and after == Verdict.PASSED:
        return "fixed"
    if after in (_ABSENT, Verdict.UNSUPPORTED, Verdict.NOT_RUN) and before in (Verdict.PASSED, *_BROKEN):
        return "no longer checked"
    return "changed"


def _aligned(rows: list[list[str]]) -> str:
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
