"""What the two commands share: the target, the workers, the report, and the saving of what is found."""

import argparse
import contextlib
import hashlib
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from gpuconform.config.options import Options
from gpuconform.config.requirements import select
from gpuconform.engine import clusters
from gpuconform.engine.plans import Plan, Planner
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import need_programs
from gpuconform.engine.targets import target_of
from gpuconform.engine.workers import first_workers, most_workers
from gpuconform.judge.results import Attempt, ScenarioResult, waivers_of
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.report.build import ReportBuilder
from gpuconform.report.folder import write_file
from gpuconform.report.terminal import Terminal
from gpuconform.report.text import printable
from gpuconform.search.jobs import Job
from gpuconform.search.pool import Pool
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.redaction import SECRETS
from gpuconform_fixtures.history import Damaged, Entry, read_history


class Session:
    def __init__(self, command: str, arguments: argparse.Namespace) -> None:
        """Raises BadInput before anything is written."""
        interrupts.enter(interrupts.STARTING)
        self.command = command
        self.options = options = Options.parsed(arguments, arguments.target)
        self.target = target_of(options)
        self.chosen = select(options.only, requirements())
        self.terminal = Terminal(options.out)
        self.builder = ReportBuilder(command, options, self.target)
        clusters.check_options(options, options.workers or 1)

    def run(self, planners: Collection[type[Planner]], work: Callable[[Pool], None], *, most: int) -> int:
        """Starts the workers, calls `work`, and writes the report however that ends. Returns the exit status."""
        options = self.options
        self.builder.begin()
        if options.workers is None and not options.has_one_worker:
            size = first_workers(most)
            most = max(min(most, most_workers()), size)
        else:
            size = most = options.workers or 1
        pool = Pool(options, self.target, planners, size, most if planners else 0)
        try:
            interrupts.enter(interrupts.WORKING)
            if planners:
                self.terminal.say(options.heading(self.target.file.name, size, may_grow=most > size))
                need_programs(options, self.target)
                clusters.fetch_binaries(options, self.target)
            pool.start()
            work(pool)
        except (StartError, BadInput, OSError) as error:
            self.builder.problem = str(error)
        except KeyboardInterrupt:
            pass
        except Exception as error:
            self.builder.problem = SECRETS.blank(f"The kit itself failed: {type(error).__name__}: {error}")
        interrupts.enter(interrupts.REPORTING)
        self.builder.kubernetes = pool.kubernetes
        self.builder.notes[:0] = pool.notes
        try:  # the report comes before the clean-up, which a CI system may not wait for
            report = self.builder.write(interrupted=interrupts.is_pending())
        finally:
            with contextlib.suppress(KeyboardInterrupt):
                interrupts.enter(interrupts.CLEANING_UP)
                pool.close()
                self._forget_unfinished(pool)
            interrupts.enter(interrupts.REPORTING)
            self.builder.release()
        self.terminal.finish(report)
        return report.exit_status

    def add(
        self, requirement: str, name: str, tries: list[Attempt], repeat: str = "", *, beyond_cluster: bool = False
    ) -> ScenarioResult:
        """Steps have no expectation of their own, so those that a broken rule cut short are filed under that rule."""
        last, filed = tries[-1], requirement
        if last.verdict == Verdict.INCONCLUSIVE and (broken := [f for f in last.findings if f.kind != "invariant"]):
            filed = broken[-1].requirement
            tries = [*tries[:-1], last.model_copy(update={"verdict": Verdict.FAILED, "message": broken[-1].message})]
        result = ScenarioResult(name=name, requirement=filed, tries=tries, repeat=repeat, beyond_cluster=beyond_cluster)
        self.builder.add(result, requirements()[requirement])
        return result

    def news(self, job: Job, tries: Sequence[Attempt]) -> list[Finding]:
        """The findings that the target file does not expect, oldest first."""
        expected = self.target.file.expected_failures
        return [
            finding
            for each in tries
            for finding in each.findings
            if not waivers_of(finding, expected, job.requirement, job.name)
        ]

    def owner(self, plan: Plan, finding: Finding) -> str:
        """The requirement of a saved scenario. An invariant may be of an area that the target does not claim."""
        is_claimed = not self.target.why_unsupported(requirements()[finding.requirement])
        return finding.requirement if is_claimed else plan.planner.home

    def save(self, plan: Plan, finding: Finding) -> Path:
        """Named by its steps, so that it replaces no other. One that the user has edited is left as it is."""
        name = f"{finding.requirement.lower().replace('-', '_')}_{hashlib.sha256(str(plan).encode()).hexdigest()[:8]}"
        description = f"Found by gpuconform {self.command} in {self.target.file.name}. {finding.message}"
        path = self.options.out / "scenarios" / f"test_{name}.py"
        if not os.path.lexists(path):
            write_file(path, plan.as_scenario(self.owner(plan, finding), name, printable(description)))
        return path

    def entries(self, tried: Attempt, type_: str) -> list[Entry]:
        """None of a history that could not be written."""
        with contextlib.suppress(BadInput, Damaged):
            return [entry for entry in read_history(self.options.out / tried.history) if entry["type"] == type_]
        return []

    def _forget_unfinished(self, pool: Pool) -> None:
        for job in pool.running:
            for ending in ("jsonl", "retry.jsonl"):
                (self.options.out / f"histories/{job.requirement}.{job.name}.{ending}").unlink(missing_ok=True)

    def forget(self, tries: Sequence[Attempt]) -> None:
        """Deletes the histories of tries that the report will not name."""
        for each in tries:
            with contextlib.suppress(FileNotFoundError):
                (self.options.out / each.history).unlink()
