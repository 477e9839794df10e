"""One row of the benchmark: a fresh cluster, a workload, and the judge's word on its history."""

import dataclasses
import re
from collections.abc import Callable

from gpuconform.bench.model import LIMIT, Bench, Figures, LeftOut, Row
from gpuconform.bench.timed import time_limit, time_scheduler
from gpuconform.bench.workloads import Size, Workload
from gpuconform.config.options import Options
from gpuconform.config.requirements import CORE, Requirement
from gpuconform.config.target import Target
from gpuconform.engine.runner import ScenarioRunner, started_cluster
from gpuconform.engine.scenario import Scenario, catalogue
from gpuconform.engine.targets import load_target
from gpuconform.engine.world import World
from gpuconform.judge.verdicts import Verdict
from gpuconform_clusters.errors import StartError

_ALL_BOUND = Requirement("BENCH-01", "MUST", CORE, "", "All of the work is bound.", "")
_CAP = 6 * 3600
"""A large backlog takes longer than any scenario. The deadline still ends a wait in which nothing is bound."""


class Rows:
    def __init__(self, options: Options, bench: Bench) -> None:
        self._options, self._bench = options, bench
        self._size = Size(bench.nodes, bench.pods, bench.seed)

    def limit(self) -> Row | LeftOut:
        target = load_target("kube-scheduler")
        nobody = dataclasses.replace(target, deployment=target.deployment.model_copy(update={"process": ()}))
        return self._row(LIMIT, "pods", nobody, lambda world: time_limit(world, self._size), fixtures=(), proof="")

    def of(self, name: str, target: Target, workload: Workload) -> Row | LeftOut:
        if why := workload.why_not(target):
            return LeftOut(target=name, workload=workload.name, why=why)

        def work(world: World) -> Figures:
            return time_scheduler(world, workload, self._size)

        return self._row(name, workload.name, target, work, fixtures=(workload.fixture,), proof=workload.proof)

    def _row(
        self,
        name: str,
        workload: str,
        target: Target,
        work: Callable[[World], Figures],
        *,
        fixtures: tuple[str, ...],
        proof: str,
    ) -> Row | LeftOut:
        timing = target.timing.model_copy(update={"cap": _CAP})
        target = dataclasses.replace(target, file=target.file.model_copy(update={"timing": timing}))
        label = f"{len(self._bench.results) + len(self._bench.left_out)}-{re.sub(r'[^a-zA-Z0-9]+', '-', name)[:40]}"
        figures: list[Figures] = []

        def test_work(world: World) -> None:
            figures.append(work(world))

        try:
            with (
                started_cluster(self._options, target, f"{label}-{workload}") as cluster,
                ScenarioRunner(self._options, target, cluster, fixtures) as runner,
            ):
                self._bench.kubernetes_version = cluster.kubernetes
                for scenario in (each for each in catalogue() if each.requirement.id == proof):
                    if (tried := runner.run(scenario, label=label)[-1]).verdict == Verdict.FAILED:
                        return LeftOut(target=name, workload=workload, why=f"It fails {proof}. {tried.message}")
                    if tried.verdict != Verdict.PASSED:
                        raise StartError(tried.message)
                runner.harness.tears_down = False
                tried = runner.run_once(Scenario(_ALL_BOUND, test_work, workload), label=label)
        except StartError as error:
            return Row(target=name, workload=workload, verdict=Verdict.INCONCLUSIVE, message=str(error))
        if not tried.findings and tried.verdict in (Verdict.UNSUPPORTED, Verdict.NOT_RUN):
            return LeftOut(target=name, workload=workload, why=tried.message)
        row = Row(target=name, workload=workload, verdict=tried.verdict, message=tried.message, history=tried.history)
        if tried.findings:
            row.verdict, row.message = Verdict.FAILED, f"{tried.findings[0].requirement}: {tried.findings[0].message}"
        return row.model_copy(update=dict(figures[0])) if row.verdict == Verdict.PASSED else row
