"""What a history has to show before silence counts as a pass: that the implementation was there, and had its turn.

A control is a condition that holds after the implementation has done something new, and that did not hold before: when
the last `never` ended, or after a later change by the kit. A turn is a settle whose probes were served.

Scenarios of formats 1 and 2 were not made to show either, so their histories are not held to what they lack.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from gpuconform.judge.area import AreaRules
from gpuconform.judge.conditions import Condition
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import EVENT, POD, VOLUME, VOLUME_CLAIM, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import annotations_of, is_probe, labels_of, name_of, namespace_of, node_of, uid_of
from gpuconform_fixtures.state import Change

_NO_CONTROL = (
    "No control followed the silence. After a `never`, make the implementation do something new, and wait for that "
    "with `world.control`. What held already, such as `expect(~c)`, does not count."
)
_NO_ACT = "The implementation did nothing but serve probes, so a dead one would have met the checks too."
_NO_PROBE = (
    "The implementation stopped serving probes, so nothing shows that it saw what came next. It may have hung: its log "
    "is at the end of the history. Only if a waiting gang holds up other pods by design, set [gang] strict-queue."
)


class Exercise:
    def __init__(self, view: View, areas: Sequence[AreaRules]) -> None:
        self.remarks: list[str] = []
        """What did not come about in a scenario of the user's own, who is the judge of whether it had to."""
        self._view = view
        self._areas = areas
        self._acts = {each for area in areas for each in area.acts}
        self._shortfalls: list[str] = []
        self._has_acted = False
        self._needs_control = False
        self._unanswered: list[View] = []
        """How things stood at the end of the silence, and after the kit's last change, if no act has followed."""
        self._answered: list[View] = []
        self._unseen_writes: set[tuple[str, str, str]] = set()
        self._turn_began = -1
        self._timed: dict[int, tuple[int, float, str]] = {}
        """The `never`s with a time limit that have had no turn: the entry that opened each, the limit, its name."""

    @property
    def is_own(self) -> bool:
        header = self._view.header
        return bool(header.get("own", all(header["requirement"] not in area.requirements for area in self._areas)))

    @property
    def _is_of_an_early_format(self) -> bool:
        return bool(self._view.header.get("schema") in (1, 2))

    @property
    def shortfalls(self) -> list[str]:
        no_control = _NO_PROBE if _NO_PROBE in self.remarks else _NO_CONTROL
        return [*self._shortfalls, *[no_control] * self._needs_control, *[_NO_ACT] * (not self._has_acted)]

    @property
    def stoppage(self) -> str:
        """If probes went unserved, that is the cause of whatever else did not come about."""
        return _NO_PROBE if _NO_PROBE in self._shortfalls else ""

    def feed(self, entry: Entry) -> None:
        change = self._view.change
        if self._is_act(change) if change else entry["type"] in self._acts:
            self._has_acted = True
            self._answered, self._unanswered = self._answered + self._unanswered, []
        elif change and self._needs_control and not is_probe(change.new):
            self._unanswered[1:] = [self._view.copy()]
        match entry:
            case {"type": "write", "kind": kind, "name": name}:
                self._unseen_writes.add((kind, entry.get("namespace", ""), name))
            case {"type": "open", "mode": "never"} if limits := _time_limits(entry["condition"]):
                self._timed[entry["check"]] = (entry["seq"], *min(limits))
            case {"type": "settling"}:
                self._turn_began = entry["seq"]
            case {"type": "settled", "by": "probes"}:
                self._timed = {
                    check: (opened, limit, what)
                    for check, (opened, limit, what) in self._timed.items()
                    if not (opened < self._turn_began and entry["at"] < limit)
                }
            case {"type": "settled", "by": "nobody"} if self.is_own:
                self.remarks.append(_NO_PROBE)
                self._await_control()
            case {"type": "settled", "by": "nobody"}:
                self._shortfalls.append(_NO_PROBE)

    def end_silence(self, close: Entry) -> None:
        if (timed := self._timed.pop(close["check"], None)) and not self._is_of_an_early_format:
            what = f"The implementation had no turn before {timed[2]} ran out, so it could not have acted too early."
            (self.remarks if self.is_own else self._shortfalls).append(what)
        if close.get("controlled"):  # in an early format: the block itself was to show the implementation at work
            self._needs_control = False
        else:
            self._await_control()

    def met(self, mode: str, condition: Condition) -> None:
        """A check other than a `never` has ended, and its condition came to hold."""
        if self._is_of_an_early_format:
            self._needs_control &= mode in ("given", "attempt")
        elif self._needs_control:
            self._needs_control = all(_held(condition, earlier) for earlier in self._answered)

    def _await_control(self) -> None:
        self._needs_control, self._unanswered, self._answered = True, [self._view.copy()], []

    def _is_act(self, change: Change) -> bool:
        """Whether a change is the doing of neither the kit nor its kubelet."""
        old, new, view = change.old, change.new, self._view
        key = (change.kind, namespace_of(new), name_of(new))
        is_the_kits = key in self._unseen_writes
        self._unseen_writes.discard(key)
        if is_probe(new) or change.kind in (EVENT.key, VOLUME.key, VOLUME_CLAIM.key):  # a controller writes volumes too
            return False
        if change.kind != POD.key or not old:
            return not is_the_kits
        if change.is_bind:
            return uid_of(new) not in view.planted
        if change.starts_deletion or change.deleted:
            return change.starts_deletion and view.is_evicted(uid_of(new))
        return not is_the_kits and (not node_of(new) or _all_but_status(old) != _all_but_status(new))


def _all_but_status(pod: Obj) -> tuple[object, ...]:
    return labels_of(pod), annotations_of(pod), pod["spec"]


def _held(condition: Condition, earlier: View) -> bool:
    with contextlib.suppress(Exception):  # a condition may rely on objects that did not exist then
        return condition(earlier).holds
    return False


def _time_limits(condition: dict[str, Any]) -> list[tuple[float, str]]:
    arguments = condition["arguments"]
    if condition["name"] == "time/before":
        return [(arguments["moment"], arguments["what"])]
    parts = arguments["of"] if condition["name"] in ("all", "any") else ()
    return [limit for part in parts for limit in _time_limits(part)]
