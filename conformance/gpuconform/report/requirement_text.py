"""A requirement in full, for `gpuconform explain`."""

import inspect
import itertools
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from gpuconform.config.requirements import CORE, Requirement
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.scenario import Scenario, catalogue
from gpuconform.report.text import printable

_WIDTH = 100
_LEVELS = {"MUST": "a failure fails the run", "SHOULD": "a failure is reported, and does not fail the run"}
_KINDS = {"safety": "it says what never happens", "liveness": "it says what happens by a deadline"}


def in_full(requirement: Requirement) -> str:
    parts = [_wrapped(f"{requirement.id}: {requirement.summary}"), "\n".join(map(_wrapped, _facts(requirement)))]
    for heading, text in (("Rule", requirement.rule), ("Why", requirement.reason), ("Source", requirement.source)):
        parts.append(f"{heading}\n{textwrap.indent(_wrapped(text), '  ')}")
    own = [each for each in catalogue() if each.requirement.id == requirement.id]
    parts += [_scenario(function, list(cases)) for function, cases in itertools.groupby(own, lambda e: e.function)]
    parts.append(f"Run it: gpuconform run --only {requirement.id}")
    return printable("\n\n".join(parts))


def _facts(requirement: Requirement) -> Iterator[str]:
    area = next(each for each in installed_areas() if each.name == requirement.area)
    role = area.role_of_family.get(requirement.family)
    table = f"a [{area.name}] table" + (f" and a {role.replace('-', ' ')}" if role else "")
    yield f"Level: {requirement.level}, so {_LEVELS[requirement.level]}."
    yield f"Kind: {requirement.kind}, so {_KINDS[requirement.kind]}."
    if requirement.needs_feature == CORE:
        yield f"Applies to: every target with {table}."
    else:
        yield f'Applies to: a target with {table} that claims the feature "{requirement.feature}".'


def _scenario(function: Callable[..., None], cases: list[Scenario]) -> str:
    """With the functions of its file that it calls, or the source would often say nothing."""
    path = Path(*function.__module__.split(".")).with_suffix(".py")
    names = ", ".join(each.case_name for each in cases if each.case_name)
    heading = f"Scenario, in {path}, line {function.__code__.co_firstlineno}" + f". Its cases: {names}" * bool(names)
    shown = [function]
    for caller in shown:
        for called in map(function.__globals__.get, caller.__code__.co_names):
            if inspect.isfunction(called) and called.__module__ == function.__module__ and called not in shown:
                shown.append(called)
    source = "\n\n".join(inspect.getsource(each).rstrip() for each in shown)
    return f"{_wrapped(heading)}\n\n{textwrap.indent(source, '    ')}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
