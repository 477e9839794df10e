"""Workers that run plans. Each is a process with a control plane and an implementation of its own."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import multiprocessing.connection
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, cast

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine.load import Load
from gpuconform.engine.plans import Planner
from gpuconform.engine.runner import ScenarioRunner, started_cluster
from gpuconform.judge.results import Attempt
from gpuconform.search.jobs import Job, run_job
from gpuconform_clusters import interrupts
from gpuconform_clusters.children import EXIT_SECONDS, die_with_parent
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.redaction import SECRETS

_LOCAL_SECONDS_TO_LEAVE = 10


class Pool(contextlib.ExitStack):
    """Start it before the process has threads, and close it. A worker that cannot start raises StartError."""

    def __init__(
        self, options: Options, target: Target, planners: Iterable[type[Planner]], size: int, most: int
    ) -> None:
        """It has `size` workers at first, and up to `most` while the cores are idle."""
        super().__init__()
        self._size, self._most = size, most
        self._load = Load()
        self._asleep: list[Connection] = []
        self.kubernetes = ""
        self.notes: list[str] = []
        self.unclaimed: list[tuple[Job, list[Attempt]]] = []
        """Jobs that have ended, until the `run` that sent them yields them."""
        self._arguments = options, target, [each.fixture.fixture_name for each in planners]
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
        for number in range(self._most):  # all now, since a process that has threads cannot fork
            ours, theirs = context.Pipe()
            name = f"gw{number}" if self._most > 1 else "main"
            process = context.Process(target=_work, args=(theirs, name, *self._arguments), name=name)
            process.start()
            theirs.close()
            self._processes[ours] = process
            self._asleep.append(ours)
        self._wake(self._size)

    def _wake(self, count: int) -> None:
        for worker in self._asleep[:count]:
            self._asleep.remove(worker)
            self._busy[worker] = None
            with contextlib.suppress(OSError):
                worker.send(None)

    def wait_until_ready(self) -> None:
        while not self._idle:
            self._receive()

    @property
    def running(self) -> list[Job]:
        return [job for job in self._busy.values() if job]

    def run(
        self, jobs: Iterable[Job], gives_up: Callable[[], bool] = lambda: False
    ) -> Iterator[tuple[Job, list[Attempt]]]:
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
            elif gives_up():
                return
            elif sent or not is_over:
                self._receive(gives_up)

    def _receive(self, gives_up: Callable[[], bool] = lambda: False) -> None:
        for _ in range(math.ceil(self._longest_silence)):  # counted, so that a run that is suspended loses nothing
            interrupts.check()
            if gives_up():
                return
            further = self._load.further_workers(len(self._idle) + len(self._busy))
            if not self._idle and all(self._busy.values()):  # each has started, and has a job
                self._wake(further)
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
            self.kubernetes, self.notes = answer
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


def _work(parent: Connection, name: str, options: Options, target: Target, fixtures: list[str]) -> None:
    """A signal to the whole group is left to the parent, whose SIGTERM then interrupts the worker."""
    die_with_parent()
    for ending in (signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda *_: None)
    with contextlib.suppress(KeyboardInterrupt), interrupts.caught():
        interrupts.enter(interrupts.WORKING)
        try:
            _next_message(parent)
            with (
                started_cluster(options, target, name) as cluster,
                ScenarioRunner(options, target, cluster, fixtures) as runner,
            ):
                parent.send((cluster.kubernetes, list(map(SECRETS.blank, cluster.notes))))
                while True:
                    parent.send(run_job(runner, _next_message(parent)))
        except StartError as error:
            parent.send(StartError(str(error)))
        except Exception as error:
            parent.send(StartError(SECRETS.blank(f"The kit itself failed: {type(error).__name__}: {error}")))


def _next_message(parent: Connection) -> Any:
    while True:
        interrupts.check()
        if parent.poll(0.5):
            return parent.recv()
