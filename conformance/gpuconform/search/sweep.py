"""Runs each scenario once to learn its writes, and then again with one fault at each of them."""

import collections
import fnmatch
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuconform.areas.common.faults import CHANGES, FAULT, blinding_of
from gpuconform.config.shard import Shard
from gpuconform.engine.plans import Plan, Step, do
from gpuconform.engine.registry import planners, requirements
from gpuconform.judge.results import Attempt
from gpuconform.judge.verdicts import Verdict
from gpuconform.search.jobs import Job
from gpuconform.search.pool import Pool
from gpuconform.search.session import Session
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.kinds import Obj

_SWEPT = ("refuse", "conflict", "lose", "kill", "lag", "lose-lag", *CHANGES)
_MOST_REPEATS = 3
"""Some schedulers write the same thing in every cycle. So many writes of one kind to one object stand for them all."""
_REPORTS = ("update pods/status",)
"""These explain a decision and make none, so no node is changed under them."""


class SweptPlan(NamedTuple):
    name: str
    requirement: str
    plan: Plan

    def with_fault(self, fault: Step) -> Plan:
        return self.plan.of(fault if each == FAULT else each for each in self.plan.steps)


def swept_plans() -> list[SweptPlan]:
    return [
        SweptPlan(each.name, each.requirement, Plan(planner, tuple(each.steps)))
        for planner in planners().values()
        for each in planner.sweeps
    ]


def fault_points(writes: Sequence[Obj], kinds: Iterable[str]) -> Iterator[Step]:
    """Writes that are sent side by side arrive in any order, so a point is the nth write of its kind."""
    repeats, counts = collections.Counter[tuple[str, str]](), collections.Counter[str]()
    for write in writes:
        what = write["write"]
        repeats[what, write["name"]] += 1
        if repeats[what, write["name"]] <= _MOST_REPEATS:
            counts[what] += 1
            for kind in kinds:
                is_about_a_node = write["node"] and what not in _REPORTS
                if is_about_a_node if kind in CHANGES else write["watched"] or not blinding_of(kind):
                    yield do.fault(kind, at=what, **({"nth": counts[what]} if counts[what] > 1 else {}))


def point_name(sweep: SweptPlan, fault: Step) -> str:
    write = fault.keywords["at"].replace(" ", "-").replace("/", "-")
    return f"{sweep.name}.{fault.args[0]}.{write}.{fault.keywords.get('nth', 1)}"


class Sweeper:
    def __init__(self, session: Session, points: str) -> None:
        self._session = session
        self._patterns = [each.strip() for each in points.split(",")]
        self._shard = Shard.parse(session.options.shard)
        session.builder.points = points
        self._saved: set[str] = set()
        self._sweeps = [each for each in swept_plans() if each.requirement in session.chosen and self._may_match(each)]
        if not self._sweeps:
            known = ", ".join(f"{each.name} ({each.requirement})" for each in swept_plans())
            raise BadInput(f"--only and --points leave no scenario to sweep. There are: {known}")

    def run(self) -> int:
        used = {each.plan.planner for each in self._sweeps if not self._why_unsupported(each)}
        return self._session.run(used, self._sweep, most=4 * len(self._sweeps))

    def _may_match(self, sweep: SweptPlan) -> bool:
        return any(fnmatch.fnmatchcase(sweep.name, each.partition(".")[0]) for each in self._patterns)

    def _matches(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, each) or name.startswith(f"{each}.") for each in self._patterns)

    def _kinds(self, sweep: SweptPlan) -> list[str]:
        return [kind for kind in _SWEPT if kind in sweep.plan.planner.faults(self._session.target)]

    def _why_unsupported(self, sweep: SweptPlan) -> str | None:
        return self._session.target.why_unsupported(requirements()[sweep.requirement])

    def _sweep(self, pool: Pool) -> None:
        session, first, jobs = self._session, {}, []
        for sweep in self._sweeps:
            if why := self._why_unsupported(sweep):
                session.add(sweep.requirement, sweep.name, [Attempt(verdict=Verdict.UNSUPPORTED, message=why)])
            else:
                first[sweep.name] = sweep
        session.builder.expect(requirements()[each.requirement] for each in first.values())
        learnt = {}
        for job, tries in pool.run(Job(each.plan, each.requirement, each.name, proxy=True) for each in first.values()):
            learnt[job.name] = self._learn(first[job.name], job, tries)
        for name in first:
            jobs += [each for each in learnt[name] if self._shard.has(each.name)]
        session.builder.expect(requirements()[each.requirement] for each in jobs)
        session.terminal.say(f"{len(jobs)} fault points in {sum(map(bool, learnt.values()))} scenarios.")
        session.terminal.expect(len(jobs), session.target.file.expected_failures)
        done, missed = 0, 0
        try:
            for job, tries in pool.run(jobs):
                was_reached = any(entry.get("step") for entry in session.entries(tries[-1], "fault"))
                done, missed = done + 1, missed + (not was_reached)
                name = job.name + " (not reached)" * (not was_reached)
                session.terminal.advance(session.add(job.requirement, name, tries, self._repeat(job)))
                self._save(job, tries)
        finally:
            unreached = f" In {missed}, the write did not come again." * bool(missed)
            session.terminal.say(f"{done} of {len(jobs)} fault points done.{unreached}")

    def _learn(self, sweep: SweptPlan, job: Job, tries: list[Attempt]) -> list[Job]:
        """A scenario that does not pass without a fault is not swept."""
        session, last, jobs = self._session, tries[-1], []
        if last.verdict == Verdict.PASSED and not session.news(job, tries):
            writes = [write for entry in session.entries(last, "writes") for write in entry["writes"]]
            faults = {point_name(sweep, each): each for each in fault_points(writes, self._kinds(sweep))}
            jobs = [
                Job(sweep.with_fault(fault), sweep.requirement, name, proxy=True)
                for name, fault in faults.items()
                if self._matches(name)
            ]
            session.terminal.say(f"{sweep.name}: {len(writes)} writes, {len(jobs)} fault points")
            if not jobs:
                verdict, why = Verdict.UNSUPPORTED, "the implementation makes no write in it"
                if faults:
                    verdict = Verdict.NOT_RUN
                    why = f"--points matches none of its fault points, which are {', '.join(faults)}"
                tries = [last.model_copy(update={"verdict": verdict, "message": f"Not swept: {why}."})]
        else:
            session.terminal.say(f"{sweep.name}: not swept, since it did not pass without a fault")
        session.add(sweep.requirement, f"{sweep.name} (no fault)", tries, self._repeat(job))
        return jobs

    def _repeat(self, job: Job) -> str:
        return self._session.options.repeat("sweep", "--points", job.name)

    def _save(self, job: Job, tries: list[Attempt]) -> None:
        """The first fault point that breaks each requirement."""
        for finding in self._session.news(job, tries):
            if finding.requirement not in self._saved:
                self._saved.add(finding.requirement)
                path = self._session.save(job.plan, finding)
                self._session.terminal.say(f"{job.name} breaks {finding.requirement}. Saved as {os.path.relpath(path)}")
