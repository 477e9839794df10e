"""What the two commands share: the target, the workers, the report, and the saving of what is found."""

import argparse
import contextlib
import hashlib
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from gpuconform import sites
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.options import Options
from gpuconform.report.build import ReportBuilder
from gpuconform.report.folder import write_file
from gpuconform.report.model import ScenarioResult, Try
from gpuconform.report.terminal import Terminal
from gpuconform.report.text import printable
from gpuconform.requirements import requirements, select
from gpuconform.search.plans import AREAS, Job, Plan
from gpuconform.search.pool import Pool
from gpuconform.target.load import load_target
from gpuconform.workers import default_workers
from gpuconform_clusters.errors import StartError
from gpuconform_fixtures.history import Entry, read_history


class Session:
    def __init__(self, command: str, arguments: argparse.Namespace) -> None:
        """Raises BadInput before anything is written."""
        self.command = command
        self.options = options = Options.parsed(arguments, arguments.target)
        self.target = load_target(options.target, options.cluster)
        self.chosen = select(options.only, requirements())
        self.terminal = Terminal(options.out)
        self._workers: int | None = arguments.workers
        sites.check_options(options, self._workers or 1)

    def run(self, areas: Collection[str], work: Callable[[Pool], None], *, most: int) -> int:
        """Starts the workers, calls `work`, and writes the report however that ends. Returns the exit status."""
        options, interrupted = self.options, False
        self.builder = ReportBuilder(self.command, options, self.target)
        size = max(default_workers(5 * most, options.cluster) if self._workers is None else self._workers, 1)
        try:
            if areas:
                name = self.target.file.name
                self.terminal.say(f"Testing {name} on the {options.cluster} cluster, with {size} worker(s).")
                sites.prepare(options, self.target)
            with Pool(options, self.target, areas, size if areas else 0) as pool:
                try:
                    work(pool)
                finally:
                    self.builder.kubernetes = pool.kubernetes
        except StartError as error:
            self.builder.problem = str(error)
        except KeyboardInterrupt:
            interrupted = True
        report = self.builder.write(interrupted=interrupted)
        self.terminal.finish(report)
        return report.exit_status

    def add(self, requirement: str, name: str, tries: list[Try], repeat: str = "") -> ScenarioResult:
        """Steps have no expectation of their own, so those that a broken rule cut short are filed under that rule."""
        last, filed = tries[-1], requirement
        if last.verdict == Verdict.INCONCLUSIVE and (broken := [f for f in last.findings if f.kind != "invariant"]):
            filed = broken[-1].requirement
            tries = [*tries[:-1], last.model_copy(update={"verdict": Verdict.FAILED, "message": broken[-1].message})]
        result = ScenarioResult(name=name, requirement=filed, tries=tries, repeat=repeat)
        self.builder.add(result, requirements()[requirement])
        return result

    def news(self, job: Job, tries: Sequence[Try]) -> list[Finding]:
        """The findings that the target file does not expect, oldest first."""
        expected = self.target.file.expected_failures
        return [
            finding
            for each in tries
            for finding in each.findings
            if finding.requirement not in expected and f"{finding.requirement}@{job.requirement}" not in expected
        ]

    def owner(self, plan: Plan, finding: Finding) -> str:
        """The requirement of a saved scenario. An invariant may be of an area that the target does not claim."""
        is_claimed = not self.target.why_unsupported(requirements()[finding.requirement])
        return finding.requirement if is_claimed else AREAS[plan.area].home

    def save(self, plan: Plan, finding: Finding) -> Path:
        """Named by its steps, so that it replaces no other. One that the user has edited is left as it is."""
        name = f"{finding.requirement.lower().replace('-', '_')}_{hashlib.sha256(str(plan).encode()).hexdigest()[:8]}"
        story = f"Found by gpuconform {self.command} in {self.target.file.name}. {finding.message}"
        path = self.options.out / "scenarios" / f"test_{name}.py"
        if not os.path.lexists(path):
            write_file(path, plan.as_scenario(self.owner(plan, finding), name, printable(story)))
        return path

    def entries(self, tried: Try, type_: str) -> list[Entry]:
        return [entry for entry in read_history(self.options.out / tried.history) if entry["type"] == type_]

    def forget(self, tries: Sequence[Try]) -> None:
        """Deletes the histories of tries that the report will not name."""
        for each in tries:
            with contextlib.suppress(FileNotFoundError):
                (self.options.out / each.history).unlink()
