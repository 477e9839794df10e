"""A saved history's verdicts, reached by the code that judged it live. A history never names code to load."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpuconform.files import validate
from gpuconform.judge.judge import judge_file
from gpuconform.judge.offence import add_evidence
from gpuconform.options import Options
from gpuconform.own_files import scenario_files
from gpuconform.report.model import Result, ScenarioResult, Try
from gpuconform.report.status import results_of
from gpuconform.report.text import explain
from gpuconform.requirements import CORE, Requirement, requirements
from gpuconform.scenario import ATTRIBUTE
from gpuconform.target.model import Areas
from gpuconform_clusters.errors import BadInput
from gpuconform_fixtures.history import Damaged


def judge_again(path: Path, own: Mapping[str, Requirement] = {}) -> list[Result]:
    """The result of the history's own requirement, and of each other one that was broken in it."""
    judge, outcome = judge_file(path)
    if not judge.view.notes("header"):
        raise BadInput(f"{path}: is not a history: it is empty")
    header = judge.view.header
    id_, expected = header.get("requirement"), header.get("expected_failures", [])
    if not isinstance(id_, str) or not id_:
        raise BadInput(f"{path}: requirement: the header names none, so there is nothing to judge")
    if not isinstance(expected, list) or not all(isinstance(each, str) for each in expected):
        raise BadInput(f"{path}: expected_failures: should be a list of requirement ids")
    try:
        Areas.model_validate(header.get("areas", {}))
    except ValueError:
        validate(Areas, header["areas"], f"{path}: areas")
    with contextlib.suppress(
        Damaged, LookupError, TypeError, ValueError, AttributeError
    ):  # an entry that could not be judged
        add_evidence(outcome, path)
    requirement = requirements().get(id_) or own.get(id_) or Requirement(id_, "MUST", CORE, "", "", "")
    scenario = ScenarioResult(name=str(header.get("scenario", "")), requirement=id_, tries=[Try(**dict(outcome))])
    waived = dict.fromkeys(expected, "the target file lists it.")
    return results_of([scenario], {**own, id_: requirement}, waived, Options())


def told(result: Result) -> str:
    return explain(result).rstrip(": \n")


def load_scenarios(paths: Iterable[Path]) -> dict[str, Requirement]:
    """Imports the files, which registers their conditions, and returns the requirements that they declare."""
    found: dict[str, Requirement] = {}
    for path in paths:
        files = scenario_files([path])
        shared = {folder / "conftest.py" for file in files for folder in file.parents} if path.is_dir() else set()
        for file in [*sorted(each for each in shared if each.is_file() and path.absolute() in each.parents), *files]:
            for value in _import(file).values():
                scenarios = getattr(value, ATTRIBUTE, None)
                if isinstance(scenarios, list):
                    found |= {each.requirement.id: each.requirement for each in scenarios}
    return found


def _import(file: Path) -> dict[str, object]:
    """As pytest would: under the file's own name, which is part of its conditions' names, and beside its helpers."""
    spec = importlib.util.spec_from_file_location(file.stem, file)
    if spec is None or spec.loader is None:
        raise BadInput(f"--scenarios: {file} is not a Python file")
    sys.path.append(str(file.parent.absolute()))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise BadInput(f"--scenarios: {file} cannot be loaded: {type(error).__name__}: {error}") from None
    return vars(module)
