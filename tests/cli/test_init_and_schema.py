"""`gpuconform init` and `gpuconform schema`."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml

from gpuconform.cli.schema import schema_of
from gpuconform.config.load import bundled_targets
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.targets import load_target

ROOT = Path(__file__).parents[2]
KIT, V1 = ROOT / "conformance/gpuconform", ROOT / "tests/samples/v1"
JOB = ".github/workflows/gpuconform.yml"
AREAS = {area.name: area for area in installed_areas()}
EXAMPLES = [ROOT / f"examples/{name}/gpuconform.toml" for name in ("acme", "tandem")]
FILES = {
    "target": [*KIT.glob("targets/*.toml"), *EXAMPLES, V1 / "target.toml"],
    **{
        f"{area}-dialect": [*AREAS[area].bundled_dialects.values(), V1 / f"{area}-dialect.toml"]
        for area in AREAS
        if AREAS[area].dialect
    },
}


@pytest.mark.parametrize(("area", "dialect"), [(area, name) for area in AREAS for name in AREAS[area].bundled_dialects])
def test_target_loads_as_written_and_with_every_hint_switched_on(quick_cli, tmp_path, area, dialect):
    assert quick_cli("init", "--name=acme", f"--dialect={area}:{dialect}").returncode == 0
    path = tmp_path / "gpuconform.toml"
    file = load_target(str(path)).file
    assert (file.scheduler_name, getattr(file, area).dialect, getattr(file, area).features) == ("acme", dialect, ())
    (tmp_path / "deploy/crds").mkdir(parents=True)
    shutil.copy(V1 / "manifest.yaml", tmp_path / "deploy/crds")
    path.write_text(re.sub(r'(?m)^ *# (?="[\w-]+",|\[\[|[\w-]+ = )', "", path.read_text()))
    target = load_target(str(path))
    unspelt = AREAS[area].unspelt_features(target.tables[AREAS[area].dialect])
    assert set(getattr(target.file, area).features) == AREAS[area].features - unspelt.keys()
    assert target.file.expected_failures


def test_three_areas_in_another_folder(quick_cli, tmp_path):
    done = quick_cli("init", "my project", "--dialect=volcano", "--dialect=hami", "--dialect=cozystack")
    assert "gpuconform run 'my project/gpuconform.toml'" in done.stdout
    target = load_target(str(tmp_path / "my project/gpuconform.toml"))
    assert (target.file.gang.dialect, target.file.share.dialect) == ("volcano", "hami")
    assert target.deployment.roles == {"scheduler", "controller"}


@pytest.mark.parametrize("name", bundled_targets())
def test_a_copy_of_a_bundled_target_has_every_file_that_it_names(quick_cli, tmp_path, monkeypatch, name):
    assert quick_cli("init", "copy", "--from", name).returncode == 0
    path = tmp_path / "copy/gpuconform.toml"
    (tmp_path / "crds").mkdir()
    shutil.copy(V1 / "manifest.yaml", tmp_path / "crds")
    for variable in re.findall(r"\$\{(\w+)\}", path.read_text()):
        monkeypatch.setenv(variable, str(tmp_path / "crds") if variable.endswith("CRDS") else "/bin/true")
    assert load_target(str(path)).file == load_target(name).file
    assert (tmp_path / "copy" / JOB).is_file()


@pytest.mark.parametrize("name", ["gpuconform.toml", JOB])
def test_nothing_is_written_if_one_file_is_there(quick_cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    done = quick_cli("init")
    assert (done.returncode, done.stderr) == (2, f"gpuconform: {name}: already there, so nothing was written\n")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--dialect=vulcano"], "did you mean 'volcano'?"),
        (["--dialect=volcano", "--dialect=kueue"], "are both gang dialects"),
        (["--from=vulcano"], "did you mean 'volcano'?"),
        (["--from=volcano", "--name=acme"], "takes no --dialect, --area, --name or --chart"),
        (["--area=gang"], "needs a dialect, so write --dialect gang:NAME"),
        (['--name=a"b'], "is not a scheduler's name"),
    ],
)
def test_bad_choice_writes_nothing(quick_cli, tmp_path, arguments, told):
    done = quick_cli("init", *arguments)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert told in done.stderr


@pytest.mark.parametrize(
    ("origin", "install"),
    [
        ({"url": "file:///home/me/kit", "dir_info": {}}, "${KIT:?"),
        (
            {"url": "https://me:secret@git.example/kit.git", "vcs_info": {"commit_id": "abc"}},
            'pip install "git+https://git.example/kit.git@abc"',
        ),
    ],
    ids=["checkout", "git"],
)
def test_job_installs_this_kit_and_runs_the_target(quick_cli, tmp_path, monkeypatch, origin, install):
    monkeypatch.setattr("importlib.metadata.PathDistribution.read_text", lambda *_: json.dumps(origin))
    quick_cli("init")
    commands = [
        step.get("run", "") for step in yaml.safe_load((tmp_path / JOB).read_text())["jobs"]["conformance"]["steps"]
    ]
    assert install in "\n".join(commands)
    assert "gpuconform run gpuconform.toml" in commands
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", JOB], check=True)


@pytest.mark.parametrize("format_", FILES)
def test_schema_accepts_every_file_of_the_project_and_refuses_an_unknown_key(quick_cli, format_):
    schema = json.loads(quick_cli("schema", format_).stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for path in FILES[format_]:
        data = tomllib.loads(path.read_text())
        assert [(path.name, each.message) for each in validator.iter_errors(data)] == []
        assert not validator.is_valid(data | {"misspelt": 1})


def test_schema_knows_the_features():
    validator = jsonschema.Draft202012Validator(schema_of("target"))
    for feature, valid in (("refill", True), ("refil", False)):
        assert validator.is_valid({"name": "x", "gang": {"dialect": "a.toml", "features": [feature]}}) == valid


def test_schema_of_the_report():
    report = json.loads((V1 / "report/report.json").read_text())
    validator = jsonschema.Draft202012Validator(schema_of("report"))
    assert validator.is_valid(report)
    report["results"][0]["verdict"] = "fine"
    assert not validator.is_valid(report)
