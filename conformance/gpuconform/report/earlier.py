"""`--failed`: what is left to do after the report that is there."""

import dataclasses
import os
from collections.abc import Iterable

from gpuconform.config.options import Options
from gpuconform.config.requirements import is_selected
from gpuconform.config.target import Target
from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.reading import load_report
from gpuconform_clusters.errors import BadInput, StartError


def not_passed(results: Iterable[Result]) -> list[str]:
    """The requirements to run again. An invariant is broken in the scenarios of another, which may have passed."""
    return [
        result.requirement
        for result in results
        if any(
            any(tried.findings for tried in each.tries)
            or each.tries[-1].verdict not in (Verdict.PASSED, Verdict.UNSUPPORTED)
            for each in result.scenarios
        )
        or result.crashed
    ]


def for_what_did_not_pass(options: Options, target: Target) -> Options:
    if options.shard:
        raise BadInput("--failed takes no --shard. Run it on the folder of the shard, or on the merged report")
    if not (options.out / "report.json").is_file():
        raise BadInput(
            f"--failed: there is no report in {options.out}. Run without it first, or name the folder with --out"
        )
    report = load_report(options.out)
    if report.command != "run":
        raise BadInput(
            f"--failed: the report in {options.out} is of `{report.command}`. Use the commands that it gives"
        )
    if (name := report.implementation.name) != target.file.name:
        raise BadInput(
            f"--failed: the report in {options.out} is about {name[:60]!r}, and the target is {target.file.name!r}"
        )
    ids = [each for each in not_passed(report.results) if is_selected(options.only, each)]
    if not ids:
        among = " that --only selects" * (options.only is not None)
        raise StartError(f"--failed: nothing ran, since no requirement{among} has failed in {options.out}.")
    files = (each.file for result in report.results if result.requirement in ids for each in result.scenarios)
    own = options.scenarios or tuple(dict.fromkeys(os.path.relpath(each) for each in files if each))
    return dataclasses.replace(options, only=",".join(ids), scenarios=own)
