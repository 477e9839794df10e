"""A saved history's verdicts, reached by the code that judged it live. A history never names code to load."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from gpuconform.config.options import Options
from gpuconform.config.requirements import CORE, Requirement
from gpuconform.config.tables import AreaNotInstalled, Tables
from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.judge.causes import add_evidence
from gpuconform.judge.judge import judge_file
from gpuconform.judge.results import Attempt, Result, ScenarioResult
from gpuconform.report.status import results_of
from gpuconform_clusters.errors import BadInput
from gpuconform_fixtures.history import Damaged


def rejudge(path: Path, own: Mapping[str, Requirement] = {}) -> list[Result]:
    """The result of the history's own requirement, and of each other one that was broken in it."""
    judge, outcome = judge_file(path, installed_areas())
    if not judge.view.notes("header"):
        raise BadInput(f"{path}: is not a history: it is empty")
    header = judge.view.header
    id_, expected = header.get("requirement"), header.get("expected_failures", [])
    if not isinstance(id_, str) or not id_:
        raise BadInput(f"{path}: requirement: the header names none, so there is nothing to judge")
    if not isinstance(expected, list) or not all(isinstance(each, str) for each in expected):
        raise BadInput(f"{path}: expected_failures: should be a list of requirement ids")
    with contextlib.suppress(AreaNotInstalled):  # the outcome says so
        Tables.from_header(header.get("areas", {}), installed_areas(), f"{path}: areas")
    unjudged = (AreaNotInstalled, Damaged, LookupError, TypeError, ValueError, AttributeError)
    with contextlib.suppress(*unjudged):
        add_evidence(outcome, path, installed_areas())
    requirement = requirements().get(id_) or own.get(id_) or Requirement(id_, "MUST", CORE, "", "", "")
    scenario = ScenarioResult(name=str(header.get("scenario", "")), requirement=id_, tries=[Attempt(**dict(outcome))])
    waived = dict.fromkeys(expected, "the target file lists it.")
    return results_of([scenario], {**own, id_: requirement}, waived, Options())
