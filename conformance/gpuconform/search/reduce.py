"""Has the workers cut a failing plan down, and run what is left again at the full deadline."""

import itertools
import time
from collections.abc import Iterator, Sequence

from gpuconform.engine.plans import Plan
from gpuconform.judge.results import Attempt
from gpuconform.judge.verdicts import Finding
from gpuconform.search.jobs import Job
from gpuconform.search.pool import Pool
from gpuconform.search.session import Session
from gpuconform.search.shrink import Shrinker

_LEAST_TRIES = 20
"""However slow the machine is."""
_TRIES_BETWEEN_NEWS = 5
Failure = tuple[Plan, list[Attempt], Finding]


class Reducer:
    def __init__(self, session: Session, seconds: float) -> None:
        """New tries of one plan are started for so many `seconds`."""
        self._session = session
        self._seconds = seconds
        self._serial = itertools.count(1)

    def smallest(self, pool: Pool, job: Job, plan: Plan, finding: Finding) -> Failure | None:
        failing = self._shrunk(pool, job, plan, finding)
        self._session.terminal.say(f"Running it again with {len(failing[-1].steps)} steps, at the full deadline.")
        return self._confirmed(pool, failing, finding)

    def _shrunk(self, pool: Pool, job: Job, plan: Plan, finding: Finding) -> list[Plan]:
        shrinker, end, started = Shrinker(plan), time.monotonic() + self._seconds, itertools.count()

        def candidates() -> Iterator[Job]:
            while (next(started) < _LEAST_TRIES or time.monotonic() < end) and (candidate := shrinker.candidate()):
                name = f"{job.name}.cut{next(self._serial)}"
                yield Job(candidate, self._session.owner(plan, finding), name, job.proxy, short_deadline=True)

        known, ended = 0, itertools.count(1)
        while known < (known := len(shrinker.failing)):
            for cut, tries in pool.run(candidates()):
                shrinker.learn(cut.plan, self.ran(cut.plan, tries, finding))
                self._session.forget(tries)
                if (tried := next(ended)) % _TRIES_BETWEEN_NEWS == 0:
                    self._session.terminal.say(f"{len(shrinker.failing[-1].steps)} steps are left after {tried} tries.")
        return shrinker.failing

    def _confirmed(self, pool: Pool, failing: list[Plan], finding: Finding) -> Failure | None:
        """The smallest that fails twice as it would be saved. Failing that, the smallest that fails once."""
        session = self._session
        chosen = [failing[n] for n in dict.fromkeys((len(failing) - 1, max(len(failing) - 3, 0), 0))]
        jobs = [
            Job(plan, session.owner(plan, finding), f"small{next(self._serial)}", plan.needs_proxy)
            for plan in chosen
            for _ in range(2)
        ]
        failures: dict[str, list[Failure]] = {str(plan): [] for plan in chosen}
        ran: list[list[Attempt]] = []
        for job, tries in pool.run(jobs):
            ran.append(tries)
            if repeated := _finding(tries, finding):
                failures[str(job.plan)].append((job.plan, tries, repeated))
            if len(failures[str(chosen[0])]) == 2:
                break
        surest = sorted(failures.values(), key=lambda each: -len(each))[0]
        best = surest[0] if surest else None
        session.forget([each for tries in ran for each in tries if not best or tries is not best[1]])
        return best

    def ran(self, plan: Plan, tries: Sequence[Attempt], like: Finding) -> Plan | None:
        """The steps up to the failure."""
        for tried in tries:
            if finding := _finding([tried], like):
                steps = plan.steps[: sum(each["seq"] < finding.seq for each in self._session.entries(tried, "step"))]
                while steps and steps[-1].verb == "check":  # the end of a plan is one
                    steps = steps[:-1]
                return plan.of(steps)
        return None


def failure_of(finding: Finding) -> tuple[str, bool]:
    """A crash is a failure of its own, which another of the same requirement must not hide."""
    return finding.requirement, finding.kind == "crash"


def _finding(tries: Sequence[Attempt], like: Finding) -> Finding | None:
    return next((each for tried in tries for each in tried.findings if failure_of(each) == failure_of(like)), None)
