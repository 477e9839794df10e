"""Workers that run plans. Each is a process with a control plane and an implementation of its own."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import multiprocessing.connection
import signal
import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import cast

from gpuconform.drivers import driver_class
from gpuconform.judge.verdicts import Verdict
from gpuconform.lab import Lab, started_cluster
from gpuconform.options import Options
from gpuconform.report.model import Try
from gpuconform.requirements import requirements
from gpuconform.scenario import Scenario
from gpuconform.search.plans import AREAS, Job
from gpuconform.target.model import Target
from gpuconform.world import World
from gpuconform_clusters import interrupts
from gpuconform_clusters.children import EXIT_SECONDS, die_with_parent
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.redaction import SECRETS

_HASTY_SECONDS = 2
_LOCAL_SECONDS_TO_LEAVE = 10


def run_job(lab: Lab, job: Job) -> list[Try]:
    """An inconclusive try is repeated once, unless it ended early because something was broken in it."""

    def steps(world: World) -> None:
        if any(each.verb == "fault" for each in job.plan.steps):
            lab.spoil()  # harm that shows only later must not be blamed on the next plan
        with AREAS[job.plan.area].steps(world) as do:
            if job.hasty and world.probes:
                start = world.stage.journal.now()
                world.settle()
                short = max(_HASTY_SECONDS, 4 * (world.stage.journal.now() - start))
                limits = {"deadline": min(short, world.timing.deadline), "startup": world.timing.first_contact}
                world.timing = world.timing.model_copy(update=limits)
            for each in job.plan.steps:
                getattr(do, each.verb)(*each.args, **each.keywords)

    steps.__name__ = job.name
    scenario = Scenario(requirements()[job.requirement], steps, proxy=job.proxy)
    tries = [lab.run(scenario)]
    is_silent = driver_class(AREAS[job.plan.area].fixture) in lab.silent
    if tries[0].verdict == Verdict.INCONCLUSIVE and not (tries[0].findings or job.hasty or is_silent):
        tries.append(lab.run(scenario, label="again"))
    return tries


class Pool(contextlib.ExitStack):
    """Start it before the process has threads, and close it. A worker that cannot start raises StartError."""

    def __init__(self, options: Options, target: Target, areas: Iterable[str], size: int) -> None:
        super().__init__()
        self.size = size
        self.kubernetes = ""
        self.unclaimed: list[tuple[Job, list[Try]]] = []
        """Jobs that have ended, until the `run` that sent them yields them."""
        self._arguments = options, target, [AREAS[each].fixture for each in areas]
        self._idle: list[Connection] = []
        self._busy: dict[Connection, Job | None] = {}
        self._processes: dict[Connection, BaseProcess] = {}
        timing = target.timing
        self._time_to_leave = _LOCAL_SECONDS_TO_LEAVE if options.cluster == "local" else timing.kit + timing.install
        # Every limit that the target sets, several times over: no plan takes so long.
        self._longest_silence = 4 * sum(timing.model_dump(exclude_none=True).values())

    def start(self) -> None:
        context = multiprocessing.get_context("fork")
        self.callback(self._stop_workers)
        for number in range(self.size):
            ours, theirs = context.Pipe()
            name = f"gw{number}" if self.size > 1 else "main"
            process = context.Process(target=_work, args=(theirs, name, *self._arguments), name=name)
            process.start()
            theirs.close()
            self._processes[ours], self._busy[ours] = process, None

    def wait_until_ready(self) -> None:
        while not self._idle:
            self._receive()

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, list[Try]]]:
        """In the order in which they end. A job is asked for only when a worker is free for it. Runs may nest."""
        waiting, sent = iter(jobs), list[Job]()
        is_over = False
        while not is_over or sent:
            while self._idle and not is_over:
                if job := next(waiting, None):
                    sent.append(job)
                    with contextlib.suppress(OSError):  # a dead worker is noticed when its answer is due
                        self._idle[-1].send(job)
                    self._busy[self._idle.pop()] = job
                is_over = job is None
            if ended := next((each for each in self.unclaimed if each[0] in sent), None):
                self.unclaimed.remove(ended)
                sent.remove(ended[0])
                yield ended
            elif sent or not is_over:
                self._receive()

    def _receive(self) -> None:
        for _ in range(math.ceil(self._longest_silence)):  # counted, so that a run that is suspended loses nothing
            interrupts.check()
            if ready := multiprocessing.connection.wait(list(self._busy), 1):
                break
        else:
            raise StartError(f"No worker has answered for {self._longest_silence:.0f} s.")
        worker = cast(Connection, ready[0])
        try:
            answer = worker.recv()
        except (EOFError, OSError):
            raise StartError(f"The kit's worker {self._processes[worker].name} was killed.") from None
        if isinstance(answer, StartError):
            raise answer
        self._idle.append(worker)
        if (job := self._busy.pop(worker)) is None:
            self.kubernetes = answer
        else:
            self.unclaimed.append((job, answer))

    def _stop_workers(self) -> None:
        """One that does not leave is killed. Its janitor then ends its processes and removes its folder."""
        processes = self._processes.values()
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + self._time_to_leave
        try:
            for process in processes:
                process.join(max(deadline - time.monotonic(), 0))
        finally:
            for process in processes:
                process.kill()
                process.join(EXIT_SECONDS)


def _work(parent: Connection, name: str, options: Options, target: Target, drivers: list[str]) -> None:
    """A signal to the whole group is left to the parent, whose SIGTERM then interrupts the worker."""
    die_with_parent()
    for ending in (signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda *_: None)
    with contextlib.suppress(KeyboardInterrupt), interrupts.caught():
        interrupts.enter(interrupts.WORKING)
        try:
            with started_cluster(options, target, name) as cluster, Lab(options, target, cluster, drivers) as lab:
                parent.send(cluster.kubernetes)
                while True:
                    interrupts.check()
                    if parent.poll(0.5):
                        parent.send(run_job(lab, parent.recv()))
        except StartError as error:
            parent.send(StartError(str(error)))
        except Exception as error:
            parent.send(StartError(SECRETS.blank(f"The kit itself failed: {type(error).__name__}: {error}")))
