"""Lines for a run's summary: what several results have in common, and what a pass leaves open."""

import collections
from collections.abc import Iterator, Sequence

from gpuconform.judge.results import Result
from gpuconform.judge.verdicts import Verdict


def shared_causes(results: Sequence[Result]) -> Iterator[str]:
    """A crash or a broken invariant that came first in each history. What followed may yet have a cause of its own."""
    effects: dict[str, list[str]] = collections.defaultdict(list)
    for result in results:
        tries = (each for scenario in result.scenarios for each in scenario.tries if each.history == result.history)
        first = min((finding for each in tries for finding in each.findings), key=lambda each: each.seq, default=None)
        if first is None or result.verdict not in (Verdict.FAILED, Verdict.INCONCLUSIVE):
            continue
        if first.kind == "crash":
            effects[f"a crash: {first.message.partition(' The end of ')[0].rstrip('.')}"].append(result.requirement)
        elif first.kind == "invariant":
            effects[f"the failure of {first.requirement}, which came first in each"].append(result.requirement)
    for cause, ids in effects.items():
        if len(ids) > 1:
            yield f"{', '.join(ids)} may have one cause, {cause}."


def repetitions(results: Sequence[Result], rounds: int) -> Iterator[str]:
    """Under `--repeat`. An invariant is counted only in the rounds in which it failed, unless it was selected."""
    for result in results:
        for verdict in (Verdict.FAILED, Verdict.INCONCLUSIVE, Verdict.EXPECTED_FAILURE):
            if count := result.rounds.get(verdict):
                word = {Verdict.FAILED: "failed", Verdict.INCONCLUSIVE: "was inconclusive"}.get(
                    verdict, "failed, as expected,"
                )
                yield f"{result.requirement} {word} {count} of {rounds}."
    if steady := [each.requirement for each in results if each.rounds.get(Verdict.PASSED) == rounds]:
        which = ", ".join(steady) if len(steady) <= 10 else f"{len(steady)} requirements"
        yield f"{which} passed {rounds} of {rounds}."


def shortfalls(results: Sequence[Result]) -> Iterator[str]:
    """What did not come about in a user's scenario that passed all the same."""
    for scenario in (scenario for result in results for scenario in result.scenarios):
        if (last := scenario.tries[-1]).verdict == Verdict.PASSED and last.message:
            yield f"{scenario.requirement} passed {scenario.name}, but: {last.message}"


def not_judged(results: Sequence[Result]) -> Iterator[str]:
    """One line for each invariant that could not look somewhere."""
    places: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for result in results:
        for text in (text for scenario in result.scenarios for text in scenario.tries[-1].unjudged):
            places[text.partition(" ")[0]].setdefault(result.requirement, text)
    for texts in places.values():
        yield f"{next(iter(texts.values()))} (In scenarios of {', '.join(texts)}.)"


def claimed_in_vain(results: Sequence[Result]) -> Iterator[str]:
    """What was begun, since the target claims it, and turned out not to apply. One line for each reason."""
    reasons: dict[str, list[str]] = collections.defaultdict(list)
    for result in results:
        if result.verdict == Verdict.UNSUPPORTED and result.history:
            reasons[result.message].append(result.requirement)
    for reason, ids in reasons.items():
        yield f"{', '.join(ids)} unsupported: {reason}"
