"""An area from a package of its own works like a bundled one. It is `examples/licences`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/licences"
PATIENT = '[timing]\ndeadline = "2m"\nstall = "2m"\n'


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=EXAMPLE, check=True, capture_output=True)
    shutil.unpack_archive(next(folder.glob("*.whl")), folder / "site-packages", "zip")
    return folder / "site-packages"


@pytest.fixture
def kit(cli, site_packages, tmp_path):
    """`cli`, with the area installed, in a folder that has its target files."""
    shutil.copy(EXAMPLE / "server.py", tmp_path)
    text = (EXAMPLE / "gpuconform.toml").read_text().replace("[timing]\n", PATIENT)
    (tmp_path / "right.toml").write_text(text)
    (tmp_path / "careless.toml").write_text(text.replace('"2"]', '"2", "careless"]'))
    return lambda *arguments, path=site_packages: cli(*arguments, env=os.environ | {"PYTHONPATH": str(path)})


@pytest.fixture
def edited(site_packages, tmp_path):
    def copy_with(file, old, new):
        path = shutil.copytree(site_packages, tmp_path / "edited") / "gpuconform_licences" / file
        path.write_text(path.read_text().replace(old, new))
        return tmp_path / "edited"

    return copy_with


def judged_in(folder):
    report = json.loads((folder / "gpuconform-report/report.json").read_text())
    return {each["requirement"]: each for each in report["results"] if each["verdict"] != "unsupported"}


def test_it_is_listed_explained_and_in_the_schema(kit):
    assert [line.split()[0] for line in kit("list").stdout.splitlines()][-2:] == ["LIC-01", "LIC-02"]
    assert "def test_one_licence_too_many_waits" in kit("explain", "LIC-02").stdout
    validator = jsonschema.Draft202012Validator(json.loads(kit("schema").stdout))
    assert validator.is_valid({"name": "x", "licences": {"slots": 3}, "timing": {"grant-delay": "2s"}})
    assert not validator.is_valid({"name": "x", "licences": {"slot": 3}})


def test_init_writes_its_table_and_a_mistake_in_that_is_explained(kit, tmp_path):
    assert kit("init", "--area=licences", "--name=acme").returncode == 0
    path = tmp_path / "gpuconform.toml"
    assert 'role = "licence-server"\ncommand = ["bin/acme"]' in path.read_text()
    path.write_text(path.read_text().replace("[licences]", "[licences]\nslot = 1"))
    assert "gpuconform.toml: licences.slot: unknown key; did you mean 'slots'?" in kit("run").stderr


def test_a_right_implementation_is_conformant(kit, tmp_path):
    done = kit("run", "right.toml", "-n=2")
    assert (done.returncode, done.stdout.endswith("Conformant. Judged: licences 2 of 2.\n")) == (0, True), done.stdout
    assert json.loads((tmp_path / "gpuconform-report/report.json").read_text())["timing"]["grant-delay"] == 1


def test_pytest_runs_it_as_a_part_of_the_suite(kit, site_packages, tmp_path):
    command = [sys.executable, "-m", "pytest", "--pyargs", "gpuconform", "--target=right.toml", "--only=LIC-01"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    subprocess.run(command, cwd=tmp_path, env=env | {"PYTHONPATH": str(site_packages)}, check=True)
    assert judged_in(tmp_path)["LIC-01"]["verdict"] == "passed"


def test_its_invariant_fails_a_wrong_one_in_the_report_and_again_in_check(kit, cli, tmp_path):
    done = kit("run", "careless.toml", "--only=LIC-02", "-n=1")
    result = judged_in(tmp_path)["LIC-02"]
    assert (done.returncode, result["message"], result["area"]) == (1, "Slot 0 has 2 holders.", "licences")
    assert result["finding"]["writes"][-1].endswith("Licence job1 slot=0  <--")
    page = (tmp_path / "gpuconform-report/report.html").read_text()
    shown = ["Floating licences", ">licence slots<", "2 of 2 taken", "The second holder of a slot"]
    assert [text for text in shown if text not in page] == []
    history = f"gpuconform-report/{result['history']}"
    again, without = kit("check", history), cli("check", history)
    assert (again.returncode, "Slot 0 has 2 holders." in again.stdout) == (1, True)
    assert (without.returncode, "the area [licences], which is not installed" in without.stdout) == (3, True)


def test_explore_finds_the_bug_with_its_steps_and_saves_a_scenario_that_fails_again(kit, tmp_path):
    done = kit("explore", "careless.toml", "--only=LIC-*", "--seconds=1", "-x", "-n=1")
    [saved] = (tmp_path / "gpuconform-report/scenarios").iterdir()
    assert (done.returncode, "do.request(" in saved.read_text()) == (1, True), done.stdout
    kit("run", "careless.toml", "--scenarios", saved, "--only=LIC-02", "-n=1")
    assert [each["tries"][-1]["verdict"] for each in judged_in(tmp_path)["LIC-02"]["scenarios"]] == ["failed"] * 2


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("area.py", "AREA = ", "import absent\nAREA = ", "area:AREA: cannot be loaded: ModuleNotFoundError"),
        ("area.py", "LicenceArea()", "LicenceArea", "should be an instance of a subclass of Area"),
        ("area.py", "invariants =", "invariant =", "invariant: is not read; did you mean 'invariants'?"),
        ("area.py", "twice,)", "twice)", "invariants: should be a tuple of Invariant"),
        ("area.py", 'server",)', 'server")', "roles: should be a tuple of str"),
        ("area.py", "    timing =", "    dialect = timing =", "table: should be a subclass of DialectSection"),
        ("checks.py", '"LIC-02"', '"LIC-2"', "invariants: there is no requirement 'LIC-2'; did you mean 'LIC-02'?"),
        ("fixture.py", "fixture_name = area =", "fixture_name =", "Licences.area should be 'licences'"),
        ("fixture.py", "grant_delay: ", "deadline: ", "the timing key deadline is defined by the kit, and again by"),
        ("scenarios/test_licences.py", '"LIC-01"', '"LIC-02"', "has a scenario of LIC-01"),
        ("fixture.py", "grant_delay: ", "rollback_grace: ", "the timing key rollback_grace is defined by"),
        ("requirements.toml", "LIC-02", "GANG-02", "the requirement GANG-02 is defined by"),
        ("requirements.toml", "reason =", "reasn =", "requirements.toml: LIC-01: reasn: unknown key"),
    ],
)
def test_a_faulty_area_is_named_and_never_left_out(kit, edited, file, old, new, cause):
    done = kit("run", "right.toml", "--only=LIC-02", "-n=1", path=edited(file, old, new))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_lane_that_raises_costs_only_the_picture(kit, edited, tmp_path):
    done = kit("run", "careless.toml", "--only=LIC-02", "-n=1", path=edited("area.py", "yield Lane", "yield Lain"))
    page = (tmp_path / "gpuconform-report/report.html").read_text()
    assert (done.returncode, "Slot 0 has 2 holders." in page, " in lanes, area.py, line " in page) == (1, True, True)


def test_a_kind_that_is_not_recorded_is_given_as_a_clue(kit, edited, tmp_path):
    (tmp_path / "quick.toml").write_text(
        (tmp_path / "right.toml").read_text().replace('deadline = "2m"', "deadline = 1")
    )
    done = kit("run", "quick.toml", "--only=LIC-01", path=edited("fixture.py", "world.stage.record(LICENCE)", ""))
    assert (done.returncode, "does not see changes of licences.toy.example" in done.stdout) == (3, True), done.stdout


def test_without_the_package_its_table_is_explained(kit, cli):
    assert "If [licences] is the table of an area, install" in cli("run", "right.toml").stderr
