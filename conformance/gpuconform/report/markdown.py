"""The Markdown summary for a CI job's page."""

import re
from collections.abc import Iterable, Sequence

from gpuconform.judge.evidence import shortened
from gpuconform.report import text
from gpuconform.report.model import Report

_MOST_TOLD = 50  # with the limit on each, this stays under the 1 MiB that GitHub shows
_LONGEST = 4000


def plain(value: str) -> str:
    """One line that is neither markup nor a link."""
    return re.sub(r"[\\`*_\[\]<>|&#~!$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text.one_line(value))


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [map(plain, head), ["---"] * len(head), *(map(plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def render(report: Report) -> str:
    word, reason = text.standing(report)
    verdicts = list(text.tally(report.results))
    rows = [
        [name, *(str(counts.get(verdict, 0)) for verdict in verdicts)]
        for area, name in text.area_titles().items()
        if (counts := text.tally(each for each in report.results if each.area == area))
    ]
    parts = [
        f"## {plain(text.name_of(report))}: {word}",
        plain(f"{reason} {text.coverage(report)}"),
        *map(plain, text.warnings(report)),
    ]
    parts += [table(["Area", *verdicts], rows)] if rows else []
    parts += ["\n".join(f"- {name}: {plain(value)}" for name, value in text.facts(report).items())]
    if report.problem and all(report.problem != each.message for each in report.results):
        parts.append(_fenced(report.problem))
    groups = text.alike(report.results)
    for group in groups[:_MOST_TOLD]:
        more = f" and {len(group) - 1} more" if len(group) > 1 else ""
        parts += [f"### {plain(group[0].requirement)}{more}: {group[0].verdict}", _fenced(text.explain_all(group))]
    if len(groups) > _MOST_TOLD:
        parts.append(f"{len(groups) - _MOST_TOLD} more are in report.html.")
    return "\n\n".join(parts) + "\n"


def _fenced(value: str) -> str:
    value = shortened(text.printable(value), _LONGEST)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", value))])
    return f"{fence}text\n{value}\n{fence}"
