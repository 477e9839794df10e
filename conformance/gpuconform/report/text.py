"""Results in plain words, shared by the terminal and by every file of the report."""

import collections
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.judge.evidence import shortened
from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.model import Report
from gpuconform.report.remarks import claimed_in_vain, not_judged, repetitions, shared_causes, shortfalls

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spells out control characters, so that a name or a log line cannot steer a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def area_titles() -> dict[str, str]:
    return {area.name: area.title for area in installed_areas()} | {"": "Your own"}


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def name_of(report: Report) -> str:
    return one_line(f"{report.implementation.name} {report.implementation.version}")


def tally(results: Iterable[Result]) -> dict[Verdict, int]:
    """Worst first."""
    counts = collections.Counter(each.verdict for each in results)
    return {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}


def counted(results: Iterable[Result]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in tally(results).items()) or "no requirement ran"


def judged(report: Report) -> dict[str, tuple[int, int]]:
    """For each area that the target has: how many requirements were judged, and how many there are."""
    claimed = [each for each in report.results if each.verdict != Verdict.UNSUPPORTED]
    totals = collections.Counter(each.area for each in requirements().values())
    counts: dict[str, tuple[int, int]] = {}
    for result in claimed:
        area = result.area if result.requirement in requirements() else "own"
        done, total = counts.get(area, (0, totals[area]))
        counts[area] = done + result.is_judged, total + (area == "own")
    return counts


def coverage(report: Report) -> str:
    shoulds = sum(each.level != "MUST" and each.verdict == Verdict.FAILED for each in report.results)
    areas = ", ".join(f"{area} {done} of {total}" for area, (done, total) in judged(report).items())
    return f"{_some(shoulds, 'SHOULD')} failed. " * bool(shoulds) + f"Judged: {areas or 'nothing'}."


def standing(report: Report) -> tuple[str, str]:
    """The verdict on the whole run in a word or two, and the reason in a sentence."""
    failing = [each for each in report.results if each.fails_the_run]
    if failing:
        musts, crashes = sum(each.level == "MUST" for each in failing), [e.requirement for e in failing if e.crashed]
        reasons = [f"{_some(musts, 'MUST requirement')} failed."] * bool(musts)
        reasons += [f"The implementation crashed in {shortened(', '.join(crashes), 100)}."] * bool(crashes)
        return "not conformant", " ".join(reasons)
    if expected := tally(report.results).get(Verdict.EXPECTED_FAILURE):
        return "not conformant", f"{_some(expected, 'requirement')} failed as the target file expects."
    if report.conformant:
        return "conformant", "Every MUST that the target claims passed."
    if report.problem:
        return "no verdict", "The run could not be carried out."
    if report.interrupted:
        return "partial run", "The run was interrupted."
    undecided = [
        e for e in report.results if e.level == "MUST" and e.verdict in (Verdict.INCONCLUSIVE, Verdict.NOT_RUN)
    ]
    if report.complete or any(each.leaves_the_run_open for each in undecided):
        return "no verdict", f"{_some(len(undecided), 'MUST requirement')} could not be decided."
    if report.is_whole:
        return "partial run", f"The {report.cluster} cluster cannot stage {_some(len(undecided), 'MUST requirement')}."
    return "partial run", "Only a part of the suite was run, so this does not show conformance."


def _some(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def facts(report: Report) -> dict[str, str]:
    """What a reader needs to know of how the verdicts came about."""
    timing = ", ".join(
        f"{key} {report.timing[key]:g} s" for key in ("deadline", "cap", "quiet") if key in report.timing
    )
    return {
        "Kit": f"gpuconform {report.kit_version}, {report.command}",
        "Kubernetes": f"{report.kubernetes_version or 'not reached'}, {report.cluster} cluster",
        "Seed": str(report.seed),
        "Deadlines": timing,
        "Started": f"{report.started.replace('T', ' ').replace('+00:00', ' UTC')}, took {report.seconds:g} s",
    }


def warnings(report: Report) -> list[str]:
    results = report.results
    stale = (f"{key} is listed as an expected failure, but passed." for key in report.stale_expected_failures)
    return [
        *report.notes,
        *stale,
        *shared_causes(results),
        *not_judged(results),
        *shortfalls(results),
        *(() if report.whole_suite else claimed_in_vain(results)),
        *repetitions(results, report.rounds),
    ]


def alike(results: Iterable[Result]) -> list[list[Result]]:
    """The results that need explaining, worst first. Those with one cause, such as a dead scheduler, go together."""
    groups: dict[tuple[Verdict, str], list[Result]] = collections.defaultdict(list)
    for result in results:
        if result.verdict not in (Verdict.PASSED, Verdict.UNSUPPORTED):
            groups[result.verdict, result.requirement if result.finding else result.message].append(result)
    return sorted(groups.values(), key=lambda group: list(Verdict).index(group[0].verdict))


def explain(result: Result) -> str:
    lines = [result.message.replace(" Waived: ", "\nWaived:  ", 1)]
    if result.finding and result.finding.writes:
        lines += ["What led there:", *(f"  {line}" for line in result.finding.writes)]
    if result.scenario.endswith("]"):
        lines += [f"Case:    {result.scenario.partition('[')[2][:-1]}"]
    if result.history:
        lines += [f"History: {result.history}", f"Repeat:  {result.repeat}"]
    if result.finding and result.requirement in requirements():
        lines += [f"Rule:    gpuconform explain {result.requirement}"]
    title = f"{result.requirement} {result.verdict} ({result.level}{', a crash' * result.crashed}): {result.summary}"
    return printable(title + "\n" + textwrap.indent("\n".join(lines), "  "))


def explain_all(group: list[Result]) -> str:
    if len(group) == 1:
        return explain(group[0])
    ids = ", ".join(each.requirement for each in group)
    return printable(f"{ids} {group[0].verdict}\n{textwrap.indent(group[0].message, '  ')}")


def summary(report: Report, out: Path) -> str:
    """Its last line has the verdict."""
    word = standing(report)[0]
    ending = "" if word == "partial run" else f" {word.capitalize()}."
    ending += " It crashed." * any(each.crashed and each.fails_the_run for each in report.results)
    ending += "" if report.complete or report.problem else " A partial run."
    last = f"{name_of(report)}: {counted(report.results)}, in {report.seconds:g} s.{ending} {coverage(report)}"
    if report.generated:  # a count of requirements says little, since such a scenario checks all of them
        broken = ", ".join(each.requirement for each in report.results if each.finding) or "no requirement"
        last = f"{name_of(report)}: {_some(report.generated, 'generated scenario')} broke {broken}"
        last += f", in {report.seconds:g} s.{ending}"
    problem = [report.problem] if report.problem and all(report.problem != e.message for e in report.results) else []
    return printable("\n".join([*problem, *warnings(report), f"Report: {out / 'report.html'}", last]))
