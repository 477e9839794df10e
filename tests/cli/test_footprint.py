"""Installing the kit does not slow or change anybody's other work."""

import os
import re
import subprocess
import sys

HEAVY = {"kubernetes", "grpc", "pydantic", "jinja2", "rich", "urllib3"}


def imports_of(folder, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [sys.executable, "-v", "-m", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return set(re.findall(r"(?m)^import '([\w.]+)'", done.stderr)), done.stdout


def test_help_imports_nothing_heavy(tmp_path):
    modules, output = imports_of(tmp_path, "gpuconform", "--help")
    assert "gpuconform.cli.main" in modules
    assert modules & HEAVY == set()
    assert "compare" in output


def test_another_projects_pytest_imports_nothing_heavy_and_keeps_its_own_names(tmp_path):
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--target')\n")
    (tmp_path / "test_it.py").write_text("def test_it(request):\n    assert request.config.option.target == 'arm'\n")
    modules, output = imports_of(tmp_path, "pytest", "--target=arm")
    assert {name for name in modules if name.startswith("gpuconform")} == {
        "gpuconform",
        "gpuconform.pytest_plugin",
        "gpuconform.pytest_plugin.entry",
    }
    assert modules & HEAVY == set()
    assert "1 passed" in output
    assert not (tmp_path / "gpuconform-report").exists()
