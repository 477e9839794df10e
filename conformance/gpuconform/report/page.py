"""report.html: one page that needs no other file and no network."""

import base64
import bisect
import collections
import hashlib
import traceback
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path

import markupsafe

from gpuconform.engine.registry import requirements
from gpuconform.judge.deciding import MARK
from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Verdict
from gpuconform.report import text, timeline
from gpuconform.report.lanes import Event, Replay
from gpuconform.report.model import Report
from gpuconform.report.templating import fill
from gpuconform_fixtures.history import Entry, read_history

_LOG_BEFORE, _LOG_AFTER = 25, 10
_EVENTS_BEFORE, _EVENTS_AFTER = 150, 50


@dataclass
class Story:
    """What the page shows of a history."""

    picture: markupsafe.Markup | None = None
    events: list[Event] = field(default_factory=list)
    log_before: list[Entry] = field(default_factory=list)
    log_after: list[Entry] = field(default_factory=list)
    trouble: str = ""


def render(report: Report, out: Path) -> str:
    areas: dict[str, dict[str, list[Result]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for result in report.results:
        areas[result.area][result.feature].append(result)
    groups = text.alike(report.results)
    script = fill("page.js")
    page = fill(
        "page.html",
        report=report,
        text=text,
        requirements=requirements(),
        areas=areas,
        told={each.requirement: group[0].requirement for group in groups for each in group},
        stories=[(group, story_of(group[0], out)) for group in groups],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        mark=MARK,
        link=urllib.parse.quote,
    )
    return str(page)


def story_of(result: Result, out: Path) -> Story:
    if not result.history or result.verdict == Verdict.NOT_RUN:
        return Story()
    try:
        replay = Replay(read_history(out / result.history))
    except Exception as error:
        # An implementation may write anything into an object, and an area's lanes may raise. Neither costs the report.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{frame.name}, {Path(frame.filename).name}, line {frame.lineno}"
        return Story(trouble=f"The history cannot be drawn: {error!r} in {where}")
    moment = result.finding.at if result.finding else replay.end
    event = bisect.bisect_right([each.at for each in replay.events], moment)
    line = bisect.bisect_right([each["when"] for each in replay.log], moment)
    return Story(
        timeline.draw(replay, result.finding, f"Timeline of {result.requirement}: {result.message}"),
        replay.events[max(event - _EVENTS_BEFORE, 0) : event + _EVENTS_AFTER],
        replay.log[max(line - _LOG_BEFORE, 0) : line],
        replay.log[line : line + _LOG_AFTER],
    )
