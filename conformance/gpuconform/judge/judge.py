"""Judges a history, one entry at a time. The live run and `gpuconform check` feed the same entries to the same code.

A scenario's checks are in the history as `open` and `close` entries. The mode says what a check means:

    never       failed if the condition holds at any entry in between
    eventually  failed if it holds at none
    rest        failed if it does not hold at the close
    control     inconclusive if it holds at none; it shows that the implementation was alive
    given       inconclusive if it holds at none; the scenario could not be prepared
    fault       inconclusive if it holds at none; the implementation never ran into a fault
    attempt     no effect
    probe       no effect by itself; the `settled` entry says what came of it

`exercise.py` has what else a pass needs.

A `disturbance` takes back the misses so far, and the kinds of finding that it `excuses`. After a `fault` that the
target has not claimed to recover from, a missed deadline ends the scenario as unsupported. After an `umbrella`, what
fails another requirement fails the scenario's own too, but for the invariants that are `exempt`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpuconform.config.tables import AreaNotInstalled
from gpuconform.judge.area import AreaRules
from gpuconform.judge.conditions import Condition, Invariant, Seen, UnknownCondition
from gpuconform.judge.exercise import Exercise
from gpuconform.judge.stored import read_stored
from gpuconform.judge.verdicts import Finding, Outcome, Verdict
from gpuconform.judge.view import View
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures.history import Damaged, Entry
from gpuconform_fixtures.state import Change

Mode = Literal["never", "eventually", "waived", "rest", "control", "given", "fault", "attempt", "probe"]
_LEADS = {
    "control": "The control failed",
    "given": "The scenario could not be prepared",
    "fault": "The fault was never met",
}


@dataclass
class _Check:
    mode: Mode
    condition: Condition
    requirement: str
    last: Seen = Seen(False, "")  # noqa: RUF009
    done: bool = False


class Judge:
    def __init__(self, areas: Sequence[AreaRules]) -> None:
        self.view = View(areas)
        self._invariants = [each for area in areas for each in area.invariants]
        self.requirement = ""
        self.findings: list[Finding] = []
        self._doubts: list[str] = []
        self._skipped: Outcome | None = None
        self._open: dict[int, _Check] = {}
        self._has_stopped = False
        self._misses: list[Finding] = []
        self._waived: list[Finding] = []
        """Misses that the target expects, and after which the scenario goes on."""
        self._unclaimed = ""
        self._has_checked = False
        self._unjudged: dict[str, str] = {}
        self._exercise = Exercise(self.view, areas)

    @property
    def is_decided(self) -> bool:
        """Nothing that the scenario still does could make it pass."""
        return bool(self._doubts or self._skipped) or any(
            each.kind != "invariant" or each.requirement == self.requirement
            for each in self._in_this_scenario
            if each not in self._waived
        )

    @property
    def has_crashed(self) -> bool:
        return any(not each.get("scenario") for each in self.view.notes("crash"))

    @property
    def _in_this_scenario(self) -> list[Finding]:
        return [each for each in self.findings if not each.scenario]

    def is_met(self, check: int) -> bool:
        return self._open[check].last.holds

    def is_hopeless(self, check: int) -> bool:
        return self._open[check].last.is_hopeless

    def feed(self, entry: Entry) -> None:
        try:
            self.view.apply(entry)
            if not self._has_stopped:
                self._judge(entry)
        except AreaNotInstalled as error:
            self._stop_judging(f"The history was recorded with the area [{str(error)[:60]}], which is not installed.")
        except UnknownCondition as error:
            self._stop_judging(
                f"The history uses the condition {error}, which is not loaded: name its file with --scenarios."
            )
        except Exception as error:  # a fault in a check must not stop the recorder, nor let the scenario pass
            cause = f"it lacks the key {error}" if isinstance(error, KeyError) else f"{type(error).__name__}: {error}"
            self._stop_judging(f"The kit failed to judge entry {entry.get('seq')}: {SECRETS.blank(cause)[:500]}")

    def outcome(self) -> Outcome:
        unjudged = [
            text for id_, text in self._unjudged.items() if all(each.requirement != id_ for each in self.findings)
        ]
        return self._outcome().model_copy(update={"unjudged": unjudged})

    def _outcome(self) -> Outcome:
        own = [each for each in self._in_this_scenario if each.requirement == self.requirement]
        doubts = list(self._doubts)
        if own:
            return Outcome(verdict=Verdict.FAILED, message=own[0].message, findings=self.findings)
        if self._skipped and not doubts:
            return self._skipped.model_copy(update={"findings": self.findings})
        if self._in_this_scenario and self.is_decided:
            doubts.append(f"The scenario ended early, because {self.findings[-1].requirement} was broken in it.")
        if self._open:
            doubts.append("The scenario ended with a check still open.")
        if not self._has_checked:
            doubts.append("The scenario checked nothing.")
        if unjudged := self._unjudged.get(str(self.requirement)):
            doubts.append(unjudged)
        if doubts := doubts or self._exercise.shortfalls:
            return Outcome(verdict=Verdict.INCONCLUSIVE, message=doubts[0], findings=self.findings)
        remarks = " ".join(dict.fromkeys(self._exercise.remarks))
        return Outcome(verdict=Verdict.PASSED, message=remarks, findings=self.findings)

    def _judge(self, entry: Entry) -> None:
        match entry["type"]:
            case "header":
                self.requirement = entry["requirement"]
                assert self.view.tables  # raises for an area that is not installed
            case "gap":
                self._stop_judging(f"The history has a gap in the watch of {entry['kind']}: {entry['why']}")
                return
            case "trouble":
                self._doubts.append(entry["message"])
            case "skip":
                self._skipped = Outcome(verdict=entry["verdict"], message=entry["message"])
            case "disturbance":
                self.findings = [
                    each
                    for each in self.findings
                    if each.scenario or not (each in self._misses or each.kind in entry.get("excuses", ()))
                ]
                self._doubts.insert(0, entry["message"])
            case "fault":
                self._unclaimed = entry.get("unclaimed") or self._unclaimed
            case "crash" if entry.get("scenario"):
                self._find("crash", entry["requirement"], Seen(True, entry["message"]), entry["scenario"])
            case "crash":
                self._blame("crash", self.requirement, Seen(True, entry["message"]), entry)
            case "assertion":
                self._find("violation", self.requirement, Seen(True, entry["message"]))
            case "open":
                requirement = entry.get("requirement") or self.requirement
                self._open[entry["check"]] = _Check(entry["mode"], Condition(**entry["condition"]), requirement)
        self._exercise.feed(entry)
        if change := self.view.change:
            for invariant in self._invariants:
                self._judge_change(invariant, change)
        for each in self._open.values():
            self._evaluate(each)
        if entry["type"] == "close":
            self._close(self._open.pop(entry["check"]), entry)

    def _judge_change(self, invariant: Invariant, change: Change) -> None:
        found = invariant.check(self.view, change)
        if found and not isinstance(found, Seen):
            raise TypeError(f"an invariant of {invariant.requirement} has to return seen(...) or None")
        if found:
            self._find("invariant", invariant.requirement, found)
        elif isinstance(found, Seen) and found.is_hopeless:
            self._unjudged.setdefault(invariant.requirement, f"{invariant.requirement} was not judged: {found.text}.")

    def _evaluate(self, check: _Check) -> None:
        if check.done:
            return
        check.last = check.condition(self.view)
        check.done = check.last.holds and check.mode != "rest"
        if check.done and check.mode == "never":
            text = f"expected that {check.condition.opposite}, but {check.last.text}"
            self._find("violation", check.requirement, Seen(True, text, check.last.about))

    def _close(self, check: _Check, entry: Entry) -> None:
        self._has_checked |= check.mode in ("never", "eventually", "rest")
        if check.mode == "never":
            self._exercise.end_silence(entry)
        elif check.last.holds and check.mode not in ("fault", "probe", "waived"):
            self._exercise.met(check.mode, check.condition)
        elif not check.last.holds and check.mode not in ("attempt", "probe"):
            self._miss(check, entry)

    def _miss(self, check: _Check, entry: Entry) -> None:
        waited = f" within {entry['deadline']:g} s of the last progress" if entry.get("deadline") else ""
        waited = f" within {entry['waited']:.0f} s, while writes went on" if entry.get("capped") else waited
        text = f"Expected{waited} that {check.condition.text}, but {check.last.text}"
        if self._unclaimed and entry.get("deadline"):
            why = f"It did not recover from the fault, and the target does not claim the feature {self._unclaimed}."
            self._skipped = Outcome(verdict=Verdict.UNSUPPORTED, message=why)
        elif check.mode == "fault" and self._exercise.is_own:
            self._exercise.remarks.append(f"{_LEADS[check.mode]}. {text}.")
        elif check.mode in _LEADS:
            self._doubts.append(self._exercise.stoppage or f"{_LEADS[check.mode]}. {text}.")
        else:
            kind: Literal["deadline", "violation"] = "deadline" if waited else "violation"
            known = len(self.findings)
            self._blame(kind, check.requirement, Seen(True, text, check.last.about), entry)
            if check.mode == "waived":  # without the failure of the umbrella that it brings
                self.findings[known + 1 :] = []
                self._waived += self.findings[known:]

    def _blame(
        self, kind: Literal["deadline", "violation", "crash"], requirement: str, what: Seen, entry: Entry
    ) -> None:
        """Something did not happen, or a process gave up: the implementation's fault only if the cluster was well."""
        if entry.get("stalled"):
            self._doubts.append(
                f"The cluster stalled for {entry['stalled']:.1f} s, so this proves nothing. {what.text}"
            )
        elif kind == "crash":
            self._find(kind, requirement, what)
        elif not (self._doubts or self.has_crashed):  # what a dead process misses is no second failure
            known = len(self.findings)
            self._find(kind, requirement, what)
            self._misses += self.findings[known:]

    def _find(
        self,
        kind: Literal["violation", "invariant", "deadline", "crash"],
        requirement: str,
        what: Seen,
        after: str = "",
    ) -> None:
        if any((each.requirement, each.kind, each.scenario) == (requirement, kind, after) for each in self.findings):
            return
        text = what.text if kind == "crash" else what.text[:1].upper() + what.text[1:].rstrip(".") + "."
        seq, at = self.view.entry["seq"], self.view.entry["at"]
        about = list(dict.fromkeys(what.about))
        self.findings.append(
            Finding(requirement=requirement, kind=kind, message=text, seq=seq, at=at, about=about, scenario=after)
        )
        for umbrella in () if after or requirement == self.requirement else self.view.notes("umbrella"):
            if kind != "invariant" or requirement not in umbrella["exempt"]:
                self._find(kind, self.requirement, Seen(True, f"it broke {requirement}. {text}", what.about))

    def _stop_judging(self, why: str) -> None:
        self._has_stopped = True
        self._doubts.append(why)


def judge_file(path: Path, areas: Sequence[AreaRules]) -> tuple[Judge, Outcome]:
    """Judges a saved history. A damaged one shows nothing, either way."""
    judge = Judge(areas)
    try:
        for entry in read_stored(path):
            judge.feed(entry)
    except Damaged as error:
        return judge, Outcome(verdict=Verdict.INCONCLUSIVE, message=f"The history cannot be trusted: {error}.")
    return judge, judge.outcome()
