"""Runs generated plans until the time is up. A failing one is cut down, tried again at the full deadline, and saved."""

import collections
import itertools
import os
import time
from collections.abc import Iterator, Sequence

from gpuconform.config.requirements import family_of
from gpuconform.config.shard import Shard
from gpuconform.engine.forecast import why_beyond_cluster
from gpuconform.engine.plans import Plan, Planner
from gpuconform.engine.registry import planners, requirements
from gpuconform.judge.results import Attempt
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.search.coverage import Coverage
from gpuconform.search.generate import drafts, plans
from gpuconform.search.jobs import Job
from gpuconform.search.pool import Pool
from gpuconform.search.reduce import Reducer, failure_of
from gpuconform.search.session import Session

_SHRINK_SECONDS = 30
_PASSES_KEPT = 3
_NEWS_SECONDS = 15
_SAMPLE = 1000
"""What so many plans have stands for all that a planner can make up."""


class Explorer:
    def __init__(self, session: Session, seconds: float, *, exit_first: bool) -> None:
        self._session = session
        self._seconds = seconds
        self._exit_first = exit_first
        families = set(map(family_of, session.chosen))
        self._chosen = [each for each in planners().values() if families & set(each.families)]
        self._homes = {each: _home_of(each, session.chosen) for each in self._chosen}
        self._planners = [each for each in self._chosen if not self._why_unsupported(each)]
        self._beyond = {each: why for each in self._planners if (why := self._why_beyond_cluster(each))}
        self._planners = [each for each in self._planners if each not in self._beyond]
        self._found: set[tuple[str, bool]] = set()
        """Each requirement that has failed, and whether by a crash."""
        self._counts = collections.Counter[tuple[type[Planner], Verdict]]()
        self._covered = {each: Coverage() for each in self._planners}
        self._skipped: dict[type[Planner], tuple[Job, list[Attempt]]] = {}
        self._reducer = Reducer(session, max(_SHRINK_SECONDS, seconds / 5))

    def run(self) -> int:
        return self._session.run(self._planners, self._explore, most=16)

    def _why_unsupported(self, planner: type[Planner]) -> str | None:
        return self._session.target.why_unsupported(requirements()[self._homes[planner]])

    def _why_beyond_cluster(self, planner: type[Planner]) -> str:
        return why_beyond_cluster([planner.fixture.role], self._session.target, self._session.options)

    def _explore(self, pool: Pool) -> None:
        session = self._session
        for planner in self._chosen:
            if why := self._why_unsupported(planner):
                session.add(self._homes[planner], planner.name, [Attempt(verdict=Verdict.UNSUPPORTED, message=why)])
        for planner, why in self._beyond.items():
            message = f"The {session.options.cluster} cluster can never stage the steps of {planner.name}: {why}."
            session.terminal.say(message)
            tried = Attempt(verdict=Verdict.NOT_RUN, message=message)
            session.add(self._homes[planner], planner.name, [tried], beyond_cluster=True)
        if not self._planners:
            return
        try:
            self._search(pool)
        finally:
            for job, tries in pool.unclaimed:
                if job.short_deadline or not self._file_unshrunk(job, tries):
                    self._session.forget(tries)
            self._sum_up()

    def _jobs(self) -> Iterator[Job]:
        target, seed = self._session.target, self._session.options.seed
        sources = {
            each: plans(target, each, seed, about_restarts=self._homes[each] == each.restart_rule)
            for each in self._planners
        }
        proxy = any(planner.has_proxy(target) for planner in self._planners)
        turns = [each for n in range(max(each.turns for each in sources)) for each in sources if n < each.turns]
        numbers, shard = collections.Counter[type[Planner]](), Shard.parse(self._session.options.shard)
        while fresh := [plan for planner in turns if (plan := next(sources[planner], None))]:
            for plan in fresh:
                numbers[plan.planner] += 1
                if (numbers[plan.planner] - 1) % shard.of == shard.number - 1:
                    yield Job(plan, self._homes[plan.planner], f"{plan.planner.name}-{numbers[plan.planner]}", proxy)

    def _search(self, pool: Pool) -> None:
        """Plans that end while a failure is being shrunk are looked at afterwards.

        The time counts from when a worker is ready. At its end plans are cut off, but for the first of each planner.
        """
        jobs = self._jobs()
        first = list(itertools.islice(jobs, len(self._planners)))
        pool.wait_until_ready()
        session, told = self._session, time.monotonic()
        end = told + self._seconds

        def goes_on(_: Job) -> bool:
            undecided = sum(count for (_, verdict), count in self._counts.items() if verdict == Verdict.INCONCLUSIVE)
            return time.monotonic() < end and not (undecided == self._counts.total() >= 2 * len(self._planners))

        def is_over() -> bool:
            return time.monotonic() >= end and not first

        for job, tries in pool.run(itertools.chain(tuple(first), itertools.takewhile(goes_on, jobs)), is_over):
            first = [each for each in first if each is not job]
            verdict = Verdict.FAILED if any(each.findings for each in tries) else tries[-1].verdict
            self._counts[job.plan.planner, verdict] += 1
            if verdict in (Verdict.PASSED, Verdict.FAILED):
                session.builder.generated += 1
                played = len(session.entries(tries[-1], "step")) if verdict == Verdict.FAILED else None
                self._covered[job.plan.planner].add(job.plan.of(job.plan.steps[:played]))
            if self._fresh(job, tries):
                self._report_each(pool, job, tries)
                if self._has_enough:
                    return
            else:
                self._keep(job, tries, verdict, is_repeat=bool(session.news(job, tries)))
            if time.monotonic() - told > _NEWS_SECONDS:
                told = time.monotonic()
                session.terminal.say(f"{self._counts.total()} scenarios so far, {max(end - told, 0):.0f} s left")
        if cut_off := len(pool.running):
            session.terminal.say(f"The time is up. {cut_off} scenario(s) were cut off, and do not count.")

    @property
    def _has_enough(self) -> bool:
        return self._exit_first and any(crashed or requirements()[id_].level == "MUST" for id_, crashed in self._found)

    def _fresh(self, job: Job, tries: Sequence[Attempt]) -> Finding | None:
        """The first failure of a requirement that has had none."""
        return next((each for each in self._session.news(job, tries) if failure_of(each) not in self._found), None)

    def _file_unshrunk(self, job: Job, tries: list[Attempt]) -> bool:
        """After `-x` or Ctrl-C there is no more shrinking, but what has failed is still reported."""
        if finding := self._fresh(job, tries):
            self._found.add(failure_of(finding))
            self._file(job, job.plan, tries, finding, " It was not shrunk.")
        return bool(finding)

    def _keep(self, job: Job, tries: list[Attempt], verdict: Verdict, *, is_repeat: bool) -> None:
        """The report has a few of each kind of result, and each inconclusive one, with its steps to run again."""
        session, planner = self._session, job.plan.planner
        if verdict == Verdict.INCONCLUSIVE:
            session.terminal.say(f"{job.name} is inconclusive: {tries[-1].message.splitlines()[0]}", "yellow")
            session.add(job.requirement, job.name, tries, self._repeat_all())
        elif verdict in (Verdict.NOT_RUN, Verdict.UNSUPPORTED) and planner not in self._skipped:
            self._skipped[planner] = job, tries
        elif verdict == Verdict.PASSED and self._counts[planner, verdict] <= _PASSES_KEPT:
            session.add(job.requirement, job.name, tries, self._repeat_all())
        elif verdict == Verdict.FAILED and not is_repeat and self._counts[planner, verdict] <= _PASSES_KEPT:
            session.add(tries[-1].findings[0].requirement, job.name, _as_failed(tries), self._repeat_all())
        else:
            session.forget(tries)

    def _report_each(self, pool: Pool, job: Job, tries: list[Attempt]) -> None:
        is_in_report = False
        while not self._has_enough and (finding := self._fresh(job, tries)):
            is_in_report |= self._report(pool, job, tries, finding) is tries
        if not (self._file_unshrunk(job, tries) or is_in_report):
            self._session.forget(tries)

    def _report(self, pool: Pool, job: Job, tries: list[Attempt], finding: Finding) -> list[Attempt]:
        """Returns the tries that it has filed: those of a smaller plan, if one fails too."""
        say = self._session.terminal.say
        self._found.add(failure_of(finding))
        plan = self._reducer.ran(job.plan, tries, finding) or job.plan
        say(f"{job.name} breaks {finding.requirement} in {len(plan.steps)} steps. Shrinking it.", "bold red")
        caveat = " It was stopped before it could be run again."
        try:
            if smallest := self._reducer.smallest(pool, job, plan, finding):
                (plan, tries, finding), caveat = smallest, ""
            else:
                caveat = " It has not failed a second time, so it may depend on a race."
        finally:  # also after Ctrl-C
            self._file(job, plan, tries, finding, caveat)
        return tries

    def _file(self, job: Job, plan: Plan, tries: list[Attempt], finding: Finding, caveat: str) -> None:
        session = self._session
        path, owner = os.path.relpath(session.save(plan, finding)), session.owner(plan, finding)
        repeat = session.options.repeat("run", "--scenarios", path, "--only", owner)
        session.add(owner, job.name, _as_failed(tries), repeat)
        session.terminal.say(f"Saved as {path}, with {len(plan.steps)} steps.{caveat}")

    def _repeat_all(self) -> str:
        options = self._session.options
        return options.repeat("explore", f"--seconds={self._seconds:g}", *options.flags("only"))

    def _sum_up(self) -> None:
        for planner in self._planners:
            counts = {verdict: self._counts[planner, verdict] for verdict in Verdict if self._counts[planner, verdict]}
            told = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
            self._tell_coverage(planner, told or "none ran")
            if counts.keys() & {Verdict.PASSED, Verdict.FAILED, Verdict.INCONCLUSIVE}:
                self._session.forget(self._skipped[planner][1] if planner in self._skipped else ())
            elif planner in self._skipped:
                self._session.add(self._homes[planner], self._skipped[planner][0].name, self._skipped[planner][1])
            elif not self._found:
                self._session.builder.expect([requirements()[self._homes[planner]]])

    def _tell_coverage(self, planner: type[Planner], counts: str) -> None:
        """The chart goes to the terminal, and the totals into the report and its summary."""
        session, covered = self._session, self._covered[planner]
        possible = Coverage(itertools.islice(drafts(session.target, planner, 0), _SAMPLE))
        session.terminal.say(
            "\n  ".join([f"\nWhat the scenarios of {planner.name} covered:", *covered.chart(possible)])
        )
        session.builder.notes.append(
            f"Generated scenarios of {planner.name}: {counts}. "
            f"Their {covered.steps} steps covered {covered.share_of(possible)}."
        )


def _home_of(planner: type[Planner], chosen: Sequence[str]) -> str:
    """The requirement under which its plans run."""
    own = [each for each in chosen if family_of(each) in planner.families]
    return planner.restart_rule if own == [planner.restart_rule] else planner.home


def _as_failed(tries: list[Attempt]) -> list[Attempt]:
    """A generated scenario has no requirement of its own. It is filed under the one that it broke."""
    return [each.model_copy(update={"verdict": Verdict.FAILED}) if each.findings else each for each in tries]
