"""Picks the writes that a finding depends on, and counts the others."""

import collections
import enum
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuconform.judge.area import AreaRules
from gpuconform.judge.evidence import describe
from gpuconform.judge.verdicts import Finding
from gpuconform_clusters.kinds import EVENT, NODE, POD, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import (
    annotations_of,
    is_finished,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    requests_of,
)
from gpuconform_fixtures.state import Change, State

MARK = "  <--"


class _Sort(enum.IntEnum):
    """Each has a number of lines of its own, so that chatter can hide neither a fault nor a bind."""

    OFFENCE = enum.auto()
    FAULT = enum.auto()
    NODE = enum.auto()
    SUPPLY = enum.auto()
    """Anything else that has no namespace, such as a node's devices, a volume or a queue."""
    SUBJECT = enum.auto()
    """An object that the finding is about comes, is placed, or goes."""
    HOLDER = enum.auto()
    """Any other pod takes room on a node, or leaves it."""
    RIVAL = enum.auto()
    """Anything else comes or goes."""
    NOTE = enum.auto()
    DETAIL = enum.auto()
    CHATTER = enum.auto()


_SHOWN = dict(zip(_Sort, (1, 4, 6, 6, 12, 8, 6, 6, 3, 0), strict=True))


class _Line(NamedTuple):
    seq: int
    at: float
    sort: _Sort
    what: str
    kind: str = ""
    namespace: str = ""
    names: tuple[str, ...] = ()
    writes: int = 1


def writes_before(finding: Finding, history: Iterable[Entry], areas: Sequence[AreaRules]) -> list[str]:
    lines = {sort: collections.deque[_Line](maxlen=most) for sort, most in _SHOWN.items()}
    namespaces, total, last = collections.defaultdict[str, set[str]](set), 0, None
    for line in _lines(finding, history, areas):
        total, own = total + 1, lines[line.sort]
        namespaces[f"{line.kind} {line.names}"].add(line.namespace)
        if own and own[-1] is last and line.names and _is_alike(own[-1], line):
            first = own.pop()
            line = first._replace(names=(*first.names, *line.names), writes=first.writes + 1)
        elif repeated := next((each for each in own if _is_repeat(each, line)), None):
            own.remove(repeated)
        own.append(line)
        last = last if line.sort == _Sort.CHATTER else line
    shown = sorted(line for own in lines.values() for line in own)
    told = [_spelt(line, any(len(namespaces[f"{line.kind} {(each,)}"]) > 1 for each in line.names)) for line in shown]
    others = total - sum(line.writes for line in shown)
    count = "1 other entry is" if others == 1 else f"{others} other entries are"
    return [f"{'':9}  ({count} only in the history)"] * bool(others) + told


def _lines(finding: Finding, history: Iterable[Entry], areas: Sequence[AreaRules]) -> Iterator[_Line]:
    state = State()
    for entry in history:
        if entry["seq"] > finding.seq:
            return
        state.apply(entry)
        if text := describe(state, areas):
            sort = _Sort.OFFENCE if entry["seq"] == finding.seq else _sort(state, finding.about)
            line = _Line(entry["seq"], entry["at"], sort, text)
            if change := state.change:
                kind, name = change.new.get("kind", change.kind), name_of(change.new)
                what = text.removeprefix(f"{kind} {name} ")
                line = line._replace(what=what, kind=kind, namespace=namespace_of(change.new), names=(name,))
            yield line


def _sort(state: State, about: Sequence[str]) -> _Sort:
    change = state.change
    if change is None:
        return _Sort.FAULT if state.entry["type"] in ("fault", "struck", "request") else _Sort.NOTE
    is_subject = not about or name_of(change.new) in about
    if change.kind == EVENT.key or not _decides(change):
        has_news = is_subject and change.old and _marks(change.old) != _marks(change.new)
        return _Sort.DETAIL if has_news else _Sort.CHATTER
    if change.kind == NODE.key:
        return _Sort.NODE
    if is_subject:
        return _Sort.SUBJECT
    if not namespace_of(change.new):
        return _Sort.SUPPLY
    return _Sort.HOLDER if change.kind == POD.key and node_of(change.new) else _Sort.RIVAL


def _decides(change: Change) -> bool:
    """Annotations are mostly locks, heartbeats and progress reports."""
    old, new = change.old, change.new
    if old is None or change.deleted or change.starts_deletion:
        return True
    if change.kind == POD.key:
        return _standing(old) != _standing(new)
    return any(old.get(part) != new.get(part) for part in ("spec", "status"))


def _standing(pod: Obj) -> tuple[object, ...]:
    nominated = pod.get("status", {}).get("nominatedNodeName")
    stage = is_finished(pod), phase_of(pod) == "Unknown"
    return node_of(pod), stage, pod["spec"].get("schedulingGates"), nominated, requests_of(pod)


def _marks(obj: Obj) -> tuple[object, ...]:
    return annotations_of(obj), labels_of(obj)


def _is_alike(one: _Line, other: _Line) -> bool:
    return (one.kind, one.namespace, one.what) == (other.kind, other.namespace, other.what) and len(one.names) < 8


def _is_repeat(one: _Line, other: _Line) -> bool:
    """A fault that strikes again differs only in its count."""
    return (
        not other.names
        and one.what.rpartition(", ")[0] == other.what.rpartition(", ")[0] != ""
        and other.sort == _Sort.FAULT
    )


def _spelt(line: _Line, with_namespace: bool) -> str:
    names = ", ".join(f"{line.namespace}/" * with_namespace + name for name in line.names)
    text = " ".join(filter(None, (line.kind, names, line.what)))
    return f"{line.at:7.3f} s  {text}{MARK * (line.sort == _Sort.OFFENCE)}"
