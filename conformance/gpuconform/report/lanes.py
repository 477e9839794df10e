"""Replays a history into the lanes of a timeline: what each node, GPU, pod and other object was, from when to when."""

import contextlib
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuconform.engine.area import Area, LaneState, fullness
from gpuconform.engine.registry import installed_areas
from gpuconform.judge.evidence import describe, requests
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures import objects
from gpuconform_fixtures.history import Damaged, Entry
from gpuconform_fixtures.objects import name_of, spelt, uid_of
from gpuconform_fixtures.state import Change

_MODES = {
    "never": "never",
    "eventually": "eventually",
    "waived": "eventually",
    "rest": "expected",
    "control": "control",
    "given": "given",
}
_PHASES = {"Pending": "waiting", "Lost": "evicted", "Failed": "ended", "Succeeded": "ended"}


@dataclass
class Span:
    start: float
    style: str
    text: str
    end: float | None = None


class Event(NamedTuple):
    seq: int
    at: float
    text: str


@dataclass
class Lane:
    kind: str
    """check, fault, area, node, device, pod or other"""
    name: str
    label: str
    node: str = ""
    asks: str = ""
    spans: list[Span] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def become(self, at: float, style: str = "", text: str = "") -> None:
        """With no style, the lane is empty from now on."""
        if self.spans and (last := self.spans[-1]).end is None:
            if (last.style, last.text) == (style, text):
                return
            last.end = at
        if style:
            self.spans.append(Span(at, style, text))


class Replay:
    def __init__(self, history: Iterable[Entry]) -> None:
        self.lanes: dict[tuple[str, str], Lane] = {}
        self.events: list[Event] = []
        self.log: list[Entry] = []
        self.end = 0.0
        self._view = View(installed_areas())
        self._checks: dict[int, Lane] = {}
        self._settling = False
        with contextlib.suppress(Damaged):  # what is left of it is still worth showing
            for entry in history:
                self._view.apply(entry)
                self._add(entry)

    def _lane(self, kind: str, key: str, name: str = "", label: str = "") -> Lane:
        return self.lanes.setdefault((kind, key), Lane(kind, name or key, label or name or key))

    def _add(self, entry: Entry) -> None:
        if entry["type"] == "log":
            self.log.append(entry)
            return
        at, change, lane = entry["at"], self._view.change, None
        self.end = at if entry["type"] != "end" else self.end
        if change:
            if objects.is_probe(change.new):
                return
            if any(change.kind in area.device_kinds for area in self._areas):
                for node in [name for kind, name in self.lanes if kind == "node"]:
                    self._measure(node, at)
            if not any(change.kind in area.laneless_kinds for area in self._areas):
                lane = self._change(change, at)
        elif entry["type"] in ("open", "close", "settling", "settled"):
            self._check(entry)
        elif entry["type"] in ("fault", "request") and "fault" in entry:
            lane = self._lane("fault", entry["fault"], label="fault")
            if "action" in entry:
                lane.become(at, "fault" if entry["action"] == "on" else "", entry["fault"])
            else:
                lane.become(at, "fault", f"a write to {entry['name'] or entry['resource']} {entry['fault']}")
                lane.become(at)
        if (text := describe(self._view, installed_areas())) or (change and lane):
            self._update("area", "", [each for area in self._areas for each in area.lanes(self._view)], at)
        if text:
            self.events.append(Event(entry["seq"], at, text))
            (lane or self._lane_of_note(entry)).events.append(self.events[-1])

    def _lane_of_note(self, entry: Entry) -> Lane:
        """A grant belongs to its pod, and a registration to its node."""
        pod, node = self.lanes.get(("pod", str(entry.get("uid")))), self.lanes.get(("node", str(entry.get("node"))))
        return pod or node or self._lane("other", "other events")

    def _check(self, entry: Entry) -> None:
        if entry["type"] in ("settling", "settled"):
            self._settling = entry["type"] == "settling"
        elif entry["type"] == "close":
            if lane := self._checks.pop(entry["check"], None):
                lane.become(entry["at"])
        elif not self._settling and (mode := _MODES.get(entry["mode"])):
            depth = next(n for n in range(len(self._checks) + 1) if self._is_free(str(n)))
            lane = self._checks[entry["check"]] = self._lane("check", str(depth), label="the kit checks")
            lane.become(entry["at"], "check", f"{mode}: {entry['condition']['text']}")

    def _is_free(self, depth: str) -> bool:
        return all(lane.name != depth for lane in self._checks.values())

    def _change(self, change: Change, at: float) -> Lane:
        obj = change.new
        if change.kind == NODE.key:
            lane = self._lane("node", name_of(obj), label=f"node {name_of(obj)}")
            lane.node = name_of(obj)
            lane.asks = ", ".join(words for area in self._areas for words in area.node_details(self._view, obj))
        else:
            kind, word = ("pod", "pod") if change.kind == POD.key else ("other", obj.get("kind", change.kind))
            lane = self._lane(kind, uid_of(obj), name_of(obj), f"{word} {name_of(obj)}")
            lane.node = objects.node_of(obj) if kind == "pod" else ""
            lane.asks = lane.asks or (self._asks(obj) if kind == "pod" else "")
            lane.become(at, *(() if change.deleted else self._pod(obj) if kind == "pod" else self._other(obj)))
        if ("node", lane.node) in self.lanes:
            self._measure(lane.node, at)
        return lane

    def _asks(self, pod: Obj) -> str:
        parts = [f"{spelt(amount)} {name.rpartition('/')[2]}" for name, amount in requests(pod).items()]
        return ", ".join(parts + [f"priority {priority}" for priority in [pod["spec"].get("priority")] if priority])

    def _pod(self, pod: Obj) -> tuple[str, str]:
        if objects.is_finished(pod):
            return "ended", objects.phase_of(pod).lower()
        if objects.is_terminating(pod):
            return ("evicted", "evicted") if self._view.is_evicted(uid_of(pod)) else ("ended", "terminating")
        if not objects.node_of(pod):
            return "waiting", "gated" if pod["spec"].get("schedulingGates") else "waiting"
        text = "bound by the kit" if uid_of(pod) in self._view.planted else "bound"
        details = (words for area in self._areas for words in area.pod_details(self._view, pod))
        return "bound", ", ".join([text, *details])

    def _other(self, obj: Obj) -> tuple[str, str]:
        return next(filter(None, (area.standing(obj) for area in self._areas)), None) or _by_phase(obj)

    def _measure(self, name: str, at: float) -> None:
        node = self._view.get(NODE, name)
        devices = [each for area in self._areas for each in area.device_lanes(self._view, node)] if node else []
        self._update("device", name, devices, at)
        pods = [] if devices else self._view.pods_on(name)
        self.lanes["node", name].become(at, *(_node(node, pods, len(devices)) if node else ()))

    def _update(self, kind: str, node: str, states: Iterable[LaneState], at: float) -> None:
        """The lanes that areas give. One that they no longer give is empty from now on."""
        now = {f"{node}/{each.label}": each for each in states}
        for key, state in now.items():
            lane = self._lane(kind, key, label=state.label)
            lane.node = node
            lane.become(at, state.style, state.text)
        for lane in self.lanes.values():
            if (lane.kind, lane.node) == (kind, node) and lane.name not in now:
                lane.become(at)

    @functools.cached_property
    def _areas(self) -> list[Area]:
        return [area for area in installed_areas() if area in self._view.areas]


def _node(node: Obj, pods: list[Obj], cards: int) -> tuple[str, str]:
    """A node whose cards have lanes of their own shows only their number."""
    room = {name: float(amount) for name, amount in objects.allocatable_of(node).items() if "/" in name and not cards}
    used = {name: sum(objects.requests_of(pod)[name] for pod in pods) / 1000 for name in room}
    parts = [f"{spelt(used[name])} of {spelt(room[name])} {name.rpartition('/')[2]}" for name in room]
    parts += [f"{cards} card{'s' * (cards > 1)}"] if cards else []
    parts += ["cordoned"] if node.get("spec", {}).get("unschedulable") else []
    parts += ["not ready"] if (objects.condition_of(node, "Ready") or {}).get("status", "True") != "True" else []
    styles = {fullness(used[name], room[name]) for name in room}
    return next((style for style in ("over", "used") if style in styles), "free"), ", ".join(parts)


def _by_phase(obj: Obj) -> tuple[str, str]:
    """Any other object: its phase, and its node if it has one."""
    status = obj.get("status") or {}
    node = status.get("nodeName")
    text = " on ".join(str(part) for part in (status.get("phase"), node) if part)
    if objects.is_terminating(obj):
        return "ended", f"{text} (terminating)".strip()
    return _PHASES.get(str(status.get("phase")), "bound" if node else "free"), text
