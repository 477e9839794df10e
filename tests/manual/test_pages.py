"""The manual says what the code does: its links lead somewhere, its tables are whole, and its files load."""

import argparse
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from gpuconform.cli import run
from gpuconform.config.deployment import Process
from gpuconform.config.files import merged, validate
from gpuconform.config.target import target_file_model
from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.engine.targets import load_target
from gpuconform_clusters.environment import PASSED_ON
from gpuconform_clusters.placeholders import _NAMES
from manual import fixtures_page, requirements_page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = (ROOT / "docs/testing-your-scheduler.md").read_text()
TargetFile = target_file_model(installed_areas())
Timing = TargetFile.model_fields["timing"].annotation
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", page)}


def test_requirements_page_is_current():
    assert requirements_page.PAGE.read_text() == requirements_page.page(), "run tests/manual/requirements_page.py"


def test_fixtures_page_is_current():
    assert fixtures_page.PAGE.read_text() == fixtures_page.page(), "run tests/manual/fixtures_page.py"


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (name or page.name)
        assert path.exists()
        assert not anchor or anchor in anchors(path.read_text())


def test_readme_lists_every_page_and_counts_the_requirements():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
    assert f"[{len(requirements())} requirements]" in readme


def test_guide_has_every_key_placeholder_and_option():
    keys = [field.alias for model in (TargetFile, Process, Timing) for field in model.model_fields.values()]
    assert [key for key in keys if not re.search(rf"`\[*{key}[]`.]", GUIDE)] == []
    assert [name for name in _NAMES if f"`{{{name}}}`" not in GUIDE] == []
    run.declare(command := argparse.ArgumentParser(add_help=False))
    assert [flag for flag in re.findall(r"\[(--?\w+)", command.format_usage()) if f"`{flag}" not in GUIDE] == []


def test_guide_has_the_real_defaults():
    for key, value in Timing().model_dump(by_alias=True, exclude_none=True).items():
        assert f"| `{key}` | {value:g} s |" in GUIDE


def test_guide_lists_the_variables_that_a_process_gets():
    assert f"| {', '.join(f'`{name}`' for name in PASSED_ON[:-1])} and `{PASSED_ON[-1]}` |" in GUIDE


def test_every_dialect_is_listed():
    text = (ROOT / "docs/dialects.md").read_text()
    for area in (each for each in installed_areas() if each.dialect):
        assert f"| `{area.name}` | {', '.join(f'`{name}`' for name in area.bundled_dialects)} |" in text


@each_page
def test_parts_of_target_files_are_valid(page):
    keys = {field.alias for field in TargetFile.model_fields.values()} - {"schema"}
    for data in map(tomllib.loads, blocks(page.read_text(), "toml")):
        if keys & data.keys():
            base = {"name": "x", **{area.name: {"dialect": "x"} for area in installed_areas() if area.dialect}}
            assert validate(TargetFile, merged(base, data), page).name


def test_whole_target_file_of_the_guide_loads(tmp_path):
    (tmp_path / "deploy/crds").mkdir(parents=True)
    shutil.copy(ROOT / "tests/samples/v1/manifest.yaml", tmp_path / "deploy/crds")
    (tmp_path / "t.toml").write_text("".join(reversed(blocks(GUIDE, "toml")[:2])))
    assert len(load_target(str(tmp_path / "t.toml")).file.expected_failures) == 4


@pytest.mark.parametrize(
    ("page", "language", "example"), [("own-scenarios", "python", "test_acme.py"), ("dialects", "toml", "dialect.toml")]
)
def test_quoted_code_is_that_of_the_example(page, language, example):
    quoted = blocks((ROOT / f"docs/{page}.md").read_text(), language)
    assert quoted
    assert all(block in (ROOT / "examples/acme" / example).read_text() for block in quoted)
