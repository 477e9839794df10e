"""Joins the reports of shards into the one that a single run would have written."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpuconform.config.options import Options
from gpuconform.config.requirements import Requirement
from gpuconform.engine.registry import requirements
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.folder import bring_file, is_inside, prepare_folder, release_folder, write_file, write_report
from gpuconform.report.model import Part, Report
from gpuconform.report.reading import load_report
from gpuconform.report.status import concluded
from gpuconform_clusters.documents import MAX_MANIFEST_BYTES, read_text
from gpuconform_clusters.errors import BadInput


class _Shard(NamedTuple):
    folder: Path
    report: Report
    part: Part

    @property
    def name(self) -> str:
        return f"shard-{self.part.number}"

    @property
    def identity(self) -> dict[str, object]:
        """What all shards of one run have in common. Where the target file lies, and the context, may differ."""
        report, part = self.report, self.part
        return {
            "command": report.command,
            "implementation": report.implementation.name,
            "version": report.implementation.version,
            "version of the kit": report.kit_version,
            "--seed": report.seed,
            "number of shards": part.of,
            "--cluster": report.cluster,
            "--repeat": report.rounds,
            "--only": part.origin.only,
            "--nvml": part.origin.nvml,
            "--set": list(part.origin.settings),
            "--scenarios": list(part.origin.scenarios),
            "--points": part.points,
            "digest of the target file": part.target_digest[:12],
        }


def merge(paths: Sequence[Path], out: Path) -> Report:
    """Raises BadInput, before anything is written, unless they are different shards of one run."""
    shards = sorted((_read(path, out) for path in paths), key=lambda each: each.part.number)
    _need_one_run(shards)
    prepare_folder(out)
    try:
        notes = [note for shard in shards for note in _bring_files(shard, out)]
        write_report(report := _joined(shards, notes, out), out)
    finally:
        release_folder(out)
    return report


def _read(path: Path, out: Path) -> _Shard:
    report, folder = load_report(path), path if path.is_dir() else path.parent
    if report.shard is None:
        raise BadInput(f"{path}: is not the report of a shard. Only a run with --shard K/N writes one")
    if report.shard.number > report.shard.of:
        raise BadInput(f"{path}: shard.number: there is no shard {report.shard.number} of {report.shard.of}")
    if folder.resolve() == out.resolve():
        raise BadInput(f"--out: {out} is the folder of a shard. Choose another")
    for tried in (each for scenario in _scenarios_in(report) for each in scenario.tries):
        if tried.history and not is_inside(tried.history, "histories"):
            raise BadInput(f"{path}: history: {tried.history[:100]!r} is not in the report's folder `histories`")
    return _Shard(folder, report, report.shard)


def _need_one_run(shards: Sequence[_Shard]) -> None:
    first, seen = shards[0], dict[int, _Shard]()
    started = next((each for each in shards if each.report.kubernetes_version), first)
    for shard in shards:
        versions = [each.report.kubernetes_version or started.report.kubernetes_version for each in (first, shard)]
        ours, theirs = (e.identity | {"Kubernetes version": v} for e, v in zip((first, shard), versions, strict=True))
        if what := next((key for key in ours if ours[key] != theirs[key]), None):
            values = f"{str(ours[what])[:80]} in the one, and {str(theirs[what])[:80]} in the other"
            raise BadInput(f"{first.folder} and {shard.folder} are not of one run: the {what} is {values}")
        if (twin := seen.setdefault(shard.part.number, shard)) is not shard:
            raise BadInput(f"{twin.folder} and {shard.folder} are both shard {shard.part.number} of {shard.part.of}")


def _scenarios_in(report: Report) -> list[ScenarioResult]:
    return [scenario for result in report.results for scenario in result.scenarios]


def _moved(name: str, shard: _Shard) -> str:
    """Two shards may have a history or a log of one name."""
    folder, _, below = name.partition("/")
    return name and f"{folder}/{shard.name}/{below}"


def _bring_files(shard: _Shard, out: Path) -> Iterator[str]:
    """Yields a note if histories are lacking. A link is not followed, since it may lead anywhere."""
    top = shard.folder.resolve()
    histories = {each.history for scenario in _scenarios_in(shard.report) for each in scenario.tries} - {""}
    logs = {path.relative_to(top).as_posix() for path in top.glob("logs/*/*")}
    brought = set()
    for name in sorted(histories | logs):
        with contextlib.suppress(OSError):
            if (top / name).resolve() == top / name and (top / name).is_file():
                bring_file(out, _moved(name, shard), (top / name).read_bytes())
                brought.add(name)
    for path in top.glob("scenarios/test_*.py"):
        if path.resolve() == path and not (out / "scenarios" / path.name).exists():
            write_file(out / "scenarios" / path.name, read_text(path, MAX_MANIFEST_BYTES))
    if lacking := histories - brought:
        yield f"{len(lacking)} histories of shard {shard.part.number} could not be copied from {shard.folder}."


def _joined(shards: Sequence[_Shard], notes: list[str], out: Path) -> Report:
    (_, first, part), reports = shards[0], [each.report for each in shards]
    scenarios = [
        scenario.model_copy(
            update={"tries": [e.model_copy(update={"history": _moved(e.history, shard)}) for e in scenario.tries]}
        )
        for shard in shards
        for scenario in _scenarios_in(shard.report)
    ]
    own = {
        each.requirement: requirements().get(each.requirement)
        or Requirement(each.requirement, each.level, each.feature, "", each.summary, each.area)
        for report in reports
        for each in report.results
    }
    absent = sorted(set(range(1, part.of + 1)) - {each.part.number for each in shards})
    lack = f"The report of shard {', '.join(map(str, absent))} of {part.of} is missing." if absent else ""
    unseen = {id_ for shard in shards for id_ in shard.part.elsewhere} - {each.requirement for each in scenarios}
    for id_ in sorted(unseen & requirements().keys()):
        tried = Attempt(verdict=Verdict.NOT_RUN, message=f"No shard has run it. {lack}".strip())
        scenarios.append(ScenarioResult(name="", requirement=id_, tries=[tried]))
    cut_short = bool(absent or unseen) or not all(each.part.is_finished for each in shards)
    problems = (f"Shard {each.part.number}: {each.report.problem}" for each in shards if each.report.problem)
    facts = {
        "shard": None,
        "kubernetes_version": max(each.kubernetes_version for each in reports),
        "started": min(each.started for each in reports),
        "seconds": max(each.seconds for each in reports),
        "whole_suite": not cut_short and all(each.part.is_whole for each in shards),
        "interrupted": any(each.interrupted for each in reports),
        "problem": "\n".join(filter(None, (lack, *problems))),
        "notes": list(dict.fromkeys((*notes, *_notes_of(shards)))),
        "generated": sum(each.generated for each in reports),
    }
    options = Options(**dict(part.origin), out=out, cluster=first.cluster, seed=first.seed, rounds=first.rounds)
    return concluded(
        first.model_copy(update=facts), _once(scenarios), own, part.expected_failures, options, cut_short=cut_short
    )


def _notes_of(shards: Sequence[_Shard]) -> Iterator[str]:
    for shard in shards:
        for note in shard.report.notes:
            is_common = all(note in each.report.notes for each in shards)
            yield note if is_common else f"Shard {shard.part.number}: {note}"


def _once(scenarios: Sequence[ScenarioResult]) -> list[ScenarioResult]:
    """Each shard of a search says what it cannot run."""
    return list({each.model_dump_json(): each for each in scenarios}.values())
