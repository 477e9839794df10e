import os
from pathlib import Path

import pytest

from gpuconform.engine.installation import unstartable
from gpuconform.engine.targets import load_target
from gpuconform_clusters.errors import BadInput


@pytest.fixture
def built(tmp_path, monkeypatch):
    """The current folder has what the bundled target `kai` asks for, and its variables are relative."""
    monkeypatch.chdir(tmp_path)
    for folder in ("bin", "my-crds"):
        Path(folder).mkdir()
    Path("my-crds/a.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
    for program in ("bin/scheduler", "my-binder"):
        Path(program).touch(mode=0o755)
    for name, value in {"KAI_SCHEDULER": "./bin/scheduler", "KAI_BINDER": "my-binder", "KAI_CRDS": "my-crds"}.items():
        monkeypatch.setenv(name, value)


def problems():
    return list(unstartable(load_target("kai", "local")))


def test_a_bundled_target_takes_a_relative_path_from_the_current_folder(built):
    assert problems() == []


def test_a_bare_name_is_looked_up_on_the_path_first(built, monkeypatch):
    Path("env").mkdir()
    monkeypatch.setenv("KAI_BINDER", "env")
    assert problems() == []
    assert os.environ["KAI_BINDER"] == "env"


def test_a_users_own_target_takes_it_from_the_folder_of_the_file(built):
    Path("own").mkdir()
    Path("own/t.toml").write_text(
        'name = "t"\nmanifests = ["${KAI_CRDS}"]\n[variables]\nKAI_CRDS = "the CRDs"\n[gang]\ndialect = "kai"'
    )
    with pytest.raises(BadInput, match=r"own/\$\{KAI_CRDS\}: cannot be read"):
        load_target("own/t.toml", "local")


@pytest.mark.parametrize(("value", "cause"), [("bin/bindr", "No such file"), ("", "The name is empty")])
def test_a_program_that_is_not_there_is_blamed_on_its_variable(built, monkeypatch, value, cause):
    monkeypatch.setenv("KAI_BINDER", value)
    [problem] = problems()
    assert cause in problem
    assert "or mend the variable KAI_BINDER" in problem


@pytest.mark.parametrize(
    ("value", "words"), [("./my-crd", ": ${KAI_CRDS}: cannot be read"), ("", "KAI_CRDS is empty. Set it to the folder")]
)
def test_a_folder_that_is_not_there_is_blamed_on_its_variable(built, monkeypatch, value, words):
    monkeypatch.setenv("KAI_CRDS", value)
    with pytest.raises(BadInput) as refusal:
        problems()
    assert words in str(refusal.value)
