"""examples/. The manual's commands run the Acme scheduler with its dialect and its scenarios."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from gpuconform.config.load import BUNDLED
from gpuconform.engine.targets import load_target

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_own_scenarios_run_under_pytest_and_can_fail(tmp_path):
    """The reference speaks another dialect, and takes the first node that fits."""
    command = [sys.executable, "-m", "pytest", "-pno:cacheprovider", EXAMPLES / "acme", "--target", "reference-hami"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    results = json.loads((tmp_path / "gpuconform-report/report.json").read_text())["results"]
    assert {each["requirement"]: each["verdict"] for each in results} == {"ACME-01": "passed", "ACME-02": "failed"}
    assert "the members are on gc-" in results[1]["message"]
    assert done.returncode == 0  # ACME-02 is a SHOULD


@pytest.mark.parametrize("name", ["hami", "kai", "volcano"])
def test_a_target_for_a_chart_claims_what_the_bundled_one_claims(name, monkeypatch):
    monkeypatch.setenv(f"{name.upper()}_CHART", "chart-of-the-example")  # from now on, messages hide the value
    monkeypatch.setenv("TAG", "abc")
    assert load_target(str(EXAMPLES / f"{name}.toml"), "kind").deployment.image_variables == {"TAG"}
    ours, bundled = (tomllib.loads((folder / f"{name}.toml").read_text()) for folder in (EXAMPLES, BUNDLED))
    for key in ("version", "scheduler-name", "gang", "share"):
        assert ours.get(key) == bundled.get(key)
    assert ours["expected-failures"].keys() >= {key for key in bundled["expected-failures"] if "DRA-" not in key}
