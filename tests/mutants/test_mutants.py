"""Every case of every scenario fails a broken implementation, which passes a neighbouring requirement."""

import importlib
import inspect
import pkgutil

import pytest

import mutants
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform_reference import fields
from gpuconform_reference.scheduler import objects
from mutants import DRA, Replacement, all_mutants, replaces
from mutants.altered import altered_target


def scenarios_of(requirement):
    return [each for each in catalogue() if each.requirement.id == requirement]


def test_every_requirement_has_a_scenario():
    assert [id_ for id_ in requirements() if not scenarios_of(id_)] == []


def test_every_case_has_a_mutant():
    lacking = [each for each in catalogue() if not any(mutant.is_caught_by(each) for mutant in all_mutants())]
    assert [f"{each.requirement.id} {each.name}" for each in lacking] == []


def test_every_mutant_names_a_neighbour_and_cases_that_exist():
    for mutant in all_mutants():
        assert mutant.neighbour in requirements().keys() - {mutant.requirement}, mutant.name
        names = [each.name for each in scenarios_of(mutant.requirement)]
        assert mutant.cases, mutant.name
        assert [part for part in mutant.cases if not any(part in name for name in names)] == [], mutant.name


def all_replacements():
    names = [each.name for each in pkgutil.iter_modules(mutants.__path__) if not each.name.startswith("test_")]
    values = [value for name in names for value in vars(importlib.import_module(f"mutants.{name}")).values()]
    return list(dict.fromkeys(value for value in values if isinstance(value, Replacement)))


def parameters_of(function):
    return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("replacement", all_replacements(), ids=lambda each: each.name)
def test_replacement_fits_what_it_replaces(replacement, monkeypatch):
    assert replacement.original.__module__.startswith("gpuconform_reference.")
    assert parameters_of(replacement.function)[1:] == parameters_of(replacement.original)
    assert pkgutil.resolve_name(replacement.name) is replacement
    replacement.install(monkeypatch.setattr)


def test_every_mutant_has_a_name_of_its_own():
    """A second function of one name would hide the first from the launcher."""
    replacements = [each for mutant in all_mutants() for each in mutant.replacements]
    assert [each.name for each in replacements if pkgutil.resolve_name(each.name) is not each] == []


def test_replacements_wrap_each_other_and_reach_names_that_were_imported(monkeypatch):
    for letter in "ab":
        appends = replaces(fields.annotations)(lambda original, obj, letter=letter: [*original(obj), letter])
        appends.install(monkeypatch.setattr)
    assert objects.annotations({"metadata": {}}) == ["a", "b"]


def each_mutant():
    firsts = {each.requirement: each for each in reversed(all_mutants())}
    for each in all_mutants():
        marks = [pytest.mark.mutant, *([] if each is firsts[each.requirement] else [pytest.mark.thorough])]
        yield pytest.param(each, id=f"{each.requirement}-{each.name}", marks=marks)


@pytest.mark.parametrize("mutant", list(each_mutant()))
def test_mutant_is_caught(mutant, tmp_path, request):
    """Without `--all`, by the first of its cases, and its neighbour is left out."""
    is_thorough = request.config.getoption("all")
    own = list(filter(mutant.is_caught_by, catalogue()))[: None if is_thorough else 1]
    neighbours = scenarios_of(mutant.neighbour) if is_thorough else []
    roles = {role for each in own + neighbours for role in each.roles}
    roles |= {"scheduler"} if "device-plugin" in roles else set()
    target = altered_target(mutant.target, mutant.replacements, roles=roles, deadline=mutant.deadline, startup=20)
    fixtures = {name for each in own + neighbours for name in each.fixtures}
    cluster = request.getfixturevalue("dra_cluster" if mutant.target == DRA else "cluster")
    with ScenarioRunner(Options(out=tmp_path), target, cluster, fixtures) as runner:
        if neighbours:
            neighbour = next(tried for each in neighbours if (tried := runner.run(each)[-1]).verdict != "unsupported")
            assert neighbour.verdict == "passed", told({mutant.neighbour: neighbour}, tmp_path)
        tries = {each.name: runner.run(each)[-1] for each in own}
    assert all(is_caught(mutant, each) for each in tries.values()), told(tries, tmp_path)


def is_caught(mutant, tried):
    kinds = {each.kind for each in tried.findings if each.requirement == mutant.requirement}
    return tried.verdict == "failed" and ("crash" in kinds) == mutant.crashes


def told(tries, out):
    return "\n".join(f"{name}: {each.verdict}: {each.message} ({out / each.history})" for name, each in tries.items())
