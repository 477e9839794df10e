"""Reports to test with, made with no cluster."""

import shutil
from pathlib import Path

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.report.build import ReportBuilder
from gpuconform.report.reading import load_report


@pytest.fixture
def real(tmp_path):
    """A stored report with three real failures, and a folder that has their histories."""
    sample = Path(__file__).parents[1] / "samples/v1/report"
    shutil.copytree(sample / "histories", tmp_path / "real/histories")
    return load_report(sample), tmp_path / "real"


@pytest.fixture
def write(tmp_path):
    """Writes the report of a run of the gang core, in which all passed but what `verdicts` names. None never ended."""

    def run(verdicts={}, *, more="", out="out", name="acme", skip=(), **ending):  # noqa: B006
        (tmp_path / "t.toml").write_text(f'name = "{name}"\nversion = "2.3"\ngang.dialect = "volcano"\n{more}')
        target = load_target(str(tmp_path / "t.toml"))
        builder = ReportBuilder("run", Options(target="t.toml", out=tmp_path / out, seed=7), target)
        builder.begin()
        builder.kubernetes = "v1.34.3"
        for scenario in (each for each in catalogue() if each.requirement.id not in skip):
            id_ = scenario.requirement.id
            builder.expect([scenario.requirement])
            verdict = verdicts.get(id_, "unsupported" if target.why_unsupported(scenario.requirement) else "passed")
            if verdict := verdicts.get(f"{id_}/{scenario.case_name}", verdict):
                verdict, kind = ("failed", "crash") if verdict == "crash" else (verdict, "violation")
                finding = Finding(requirement=id_, kind=kind, message=f"{id_} was broken.", seq=1, at=1)
                message = "" if verdict == "passed" else "Why."
                tried = Attempt(verdict=Verdict(verdict), message=message, findings=[finding] * (verdict == "failed"))
                builder.add(ScenarioResult(name=scenario.name, requirement=id_, tries=[tried]), scenario.requirement)
        report = builder.write(**ending)
        builder.release()
        return report

    return run
