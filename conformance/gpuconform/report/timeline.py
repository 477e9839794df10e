"""Draws a replayed history as an SVG picture: lanes against time, with the finding marked.

Writes come milliseconds apart and deadlines last many seconds, so the axis keeps the order of things but not their
proportions. Its labels give the real times.
"""

import bisect
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import markupsafe

from gpuconform.judge.evidence import shortened
from gpuconform.judge.verdicts import Finding
from gpuconform.report.lanes import Lane, Replay
from gpuconform.report.templating import fill
from gpuconform.report.text import one_line

WIDTH, LEFT, RIGHT, TOP, ROW = 1080, 250, 1068, 46, 22
MOST_LANES = 40
_MOST_MARKS = 80
_LETTER = 6.3
_PREFIX = re.compile(r"\bgc-[0-9a-f]{6}-\d+-")
_ORDER = ("check", "fault", "area", "node", "device", "pod", "other")
_CALLS = {"deadline": "the deadline passed", "crash": "the process ended"}


class Axis:
    """Gives the step between two moments a width that grows with the logarithm of its length."""

    def __init__(self, moments: Iterable[float]) -> None:
        self.moments = sorted(set(moments))
        steps = [1 + math.log1p((b - a) * 20) for a, b in itertools.pairwise(self.moments)]
        steps.append(max(sum(steps) / 6, 1))  # room for what holds at the end
        self._xs = [LEFT + (RIGHT - LEFT) * each / sum(steps) for each in itertools.accumulate(steps, initial=0)]

    def x(self, at: float | None) -> float:
        return round(self._xs[-1 if at is None else bisect.bisect_left(self.moments, at)], 1)

    def ticks(self) -> Iterator[tuple[float, str]]:
        last = -math.inf
        for at in self.moments:
            if self.x(at) - last > 80:
                last = self.x(at)
                yield last, f"{at:.2f} s"


def draw(replay: Replay, finding: Finding | None, title: str) -> markupsafe.Markup | None:
    """None if the history shows nothing."""
    lanes, left_out = _chosen(replay, finding)
    if not lanes:
        return None
    moments = [at for lane in lanes for span in lane.spans for at in (span.start, span.end) if at is not None]
    moments += [event.at for lane in lanes for event in lane.events[-_MOST_MARKS:]]
    axis = Axis([*moments, finding.at if finding else replay.end])
    bottom = TOP + ROW * len(lanes)
    rows = [_row(lane, TOP + ROW * n, axis, finding) for n, lane in enumerate(lanes)]
    values = {"width": WIDTH, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": bottom, "left_out": left_out}
    call = _call(replay, finding, axis) if finding else None
    return fill("timeline.svg", title=title, rows=rows, ticks=list(axis.ticks()), call=call, **values)


def _short(text: str) -> str:
    """Without the prefix that all names of one scenario share."""
    return _PREFIX.sub("", one_line(text))


def _chosen(replay: Replay, finding: Finding | None) -> tuple[list[Lane], int]:
    """Each node with its GPUs and pods, then the rest. Where there are too many, those of the finding come first."""
    lanes = list(replay.lanes.values())
    about = set(finding.about if finding else ())
    offending = [lane for lane in lanes if finding and any(event.seq == finding.seq for event in lane.events)]
    nodes = {lane.node for lane in lanes if lane.name in about or lane in offending} - {""}

    def need(lane: Lane) -> tuple[bool, ...]:
        is_frame = lane.kind in ("check", "fault", "area") or (lane.kind in ("node", "device") and lane.node in nodes)
        return lane not in offending, not is_frame, lane.name not in about, lane.node not in nodes

    order = {lane.node: n for n, lane in enumerate(lanes) if lane.kind == "node"}

    def place(lane: Lane) -> tuple[int, int]:
        rank = _ORDER.index(lane.kind)
        return -1 if rank < 3 else order.get(lane.node, len(lanes)), rank

    kept = {id(lane) for lane in sorted(lanes, key=need)[:MOST_LANES]}
    return sorted((lane for lane in lanes if id(lane) in kept), key=place), len(lanes) - len(kept)


def _row(lane: Lane, y: int, axis: Axis, finding: Finding | None) -> dict[str, Any]:
    spans, taken = [], float(LEFT)
    for span in lane.spans[-_MOST_MARKS:]:
        x, text = axis.x(span.start), _short(span.text)
        width = max(round(axis.x(span.end) - x, 1), 2)
        before = lane.kind in ("check", "fault") and width - 12 < len(text) * _LETTER and x - taken > width
        fits, taken = int(((x - taken if before else width) - 12) / _LETTER), x + width
        shown = shortened(text, fits) if fits >= min(len(text), 8) else ""
        spans.append({"x": x, "width": width, "style": span.style, "text": shown, "tip": text, "before": before})
    marks = [
        {"x": axis.x(event.at), "tip": f"{event.at:.3f} s: {event.text}", "offends": offends}
        for n, event in enumerate(reversed(lane.events))
        if (offends := bool(finding and event.seq == finding.seq)) or n < _MOST_MARKS
    ]
    is_inner = lane.kind in ("device", "pod") and bool(lane.node)
    name = shortened(_short(lane.label), 33)
    asks = shortened(_short(lane.asks), 35 - len(name)) if len(name) < 29 else ""
    label = {"label": name, "asks": asks, "tip": f"{lane.label} {lane.asks}", "indent": 18 if is_inner else 6}
    return {"y": y, "kind": lane.kind, "spans": spans, "marks": marks, **label}


def _call(replay: Replay, finding: Finding, axis: Axis) -> dict[str, Any]:
    """The words above the line that marks the finding."""
    write = next((event.text for event in replay.events if event.seq == finding.seq), "the check failed")
    write = _short(write)
    if len(write) > 70:  # its first clauses say what happened, and the rest are details
        write = write[:70].rpartition(", ")[0] or write
    text = shortened(f"{finding.at:.3f} s: {_CALLS.get(finding.kind) or write}", 120)
    x, half = axis.x(finding.at), len(text) * 7.2 / 2
    return {"x": x, "text": text, "middle": round(max(half, min(x, RIGHT - half)), 1)}
