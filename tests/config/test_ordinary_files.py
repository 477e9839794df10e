"""Files as people really save them read like clean ones, and those of format 1 always open."""

import json
import shutil
from pathlib import Path

import pytest

from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.config.requirements import select
from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.engine.targets import load_target
from gpuconform.judge.judge import judge_file
from gpuconform.report.reading import load_report
from gpuconform_clusters.documents import parse_objects, read_text
from gpuconform_clusters.sources import manifest_files

V1 = Path(__file__).parents[1] / "samples/v1"
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no-last-line-end": lambda text: text.rstrip().encode(),
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
}
A, B = ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in "ab")


def objects_in(path):
    return parse_objects(read_text(path, 1 << 20), path)


def test_target_and_dialects_of_format_1_open():
    target = load_target(str(V1 / "target.toml"))
    assert (target.file.name, target.timing.deadline, target.timing.quiet) == ("sample", 90, 0.5)
    assert target.deployment.roles == {"scheduler", "device-plugin"}
    assert (target.tables[GangDialect].group.kind, target.tables[GangDialect].timeout.slack) == ("Squad", 1)
    assert target.tables[ShareDialect].lock.key == "sample.example/mutex.lock"
    assert target.tables[ClaimsDialect].api.group == "sample.example"


def test_report_and_histories_of_format_1_open_and_are_judged_as_they_were():
    failures = [each for each in load_report(V1 / "report").results if each.verdict == "failed"]
    assert [each.requirement for each in failures] == ["TXN-16", "SHARE-04", "SET-03"]
    for result in failures:
        _, outcome = judge_file(V1 / "report" / result.history, installed_areas())
        facts = {"requirement", "kind", "seq", "about"}
        found = [each.model_dump(include=facts) for each in outcome.findings]
        assert result.finding.model_dump(include=facts) in found


@pytest.mark.parametrize("way", SAVED)
def test_way_of_saving_and_a_path_with_spaces_change_nothing(tmp_path, way):
    folder = shutil.copytree(V1, tmp_path / "My Projects (é)")
    for path in (*folder.glob("*.toml"), folder / "manifest.yaml", folder / "report/report.json"):
        path.write_bytes(SAVED[way](path.read_text()))
    saved, clean = (load_target(str(each / "target.toml")) for each in (folder, V1))
    assert (saved.file, saved.tables.for_header()) == (clean.file, clean.tables.for_header())
    assert objects_in(folder / "manifest.yaml") == objects_in(V1 / "manifest.yaml")
    assert load_report(folder / "report") == load_report(V1 / "report")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
def test_another_encoding_is_named_as_the_cause(quick_cli, tmp_path, encoding):
    (tmp_path / "t.toml").write_text('name = "é"\ngang.dialect = "volcano"', encoding)
    done = quick_cli("run", "t.toml")
    assert (done.returncode, done.stderr) == (
        2,
        "gpuconform: t.toml: line 1 is not UTF-8 text. Save the file as UTF-8\n",
    )


@pytest.mark.parametrize(
    ("text", "seconds"), [("20", 20), ("0.5", 0.5), ('"20"', 20), ('"1m30s"', 90), ('"1m 30s"', 90), ('"250ms"', 0.25)]
)
def test_durations(tmp_path, text, seconds):
    (tmp_path / "t.toml").write_text(f'name = "x"\ngang.dialect = "volcano"\ntiming.deadline = {text}')
    assert load_target(str(tmp_path / "t.toml")).timing.deadline == seconds


def test_names_in_any_case_of_letters(tmp_path):
    assert select(" gang-02, set-0[12] ,", requirements()) == ["GANG-02", "SET-01", "SET-02"]
    (tmp_path / "t.toml").write_text('name = "x"\ngang.dialect = "Volcano"\nexpected-failures.gang-02 = "why"')
    assert load_target(str(tmp_path / "t.toml")).file.expected_failures == {"GANG-02": "why"}


@pytest.mark.parametrize(
    "text",
    [
        f"---\n# only a comment\n---\n{json.dumps(A)}\n---\n---\n{{}}\n---\n{json.dumps(B)}\n...\n",
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [A, B]}, indent="\t"),
        f"kind: NamespaceList\nitems:\n- {json.dumps(A)}\n- {json.dumps(B)}\n---\nkind: List\nitems:\n",
        f"kind: List\nitems:\n- &a {json.dumps(A)}\n- <<: *a\n  metadata: {{name: b}}\n",
    ],
    ids=["empty-documents", "json-list", "typed-list", "merge-key"],
)
def test_manifest_forms(text):
    assert parse_objects(text, Path("m.yaml")) == [A, B]


def test_values_stay_what_kubernetes_takes_them_for():
    head = "apiVersion: v1\nkind: AllowList\nmetadata: {name: a}\n"
    [obj] = parse_objects(head + "data: {day: 2024-01-02, time: 12:30, sign: =, 80: web}", Path("m.yaml"))
    assert obj["data"] == {"day": "2024-01-02", "time": "12:30", "sign": "=", "80": "web"}
    [obj] = parse_objects(json.dumps(A)[:-1] + ', "data": [1e3, "\\ud83d\\ude00"]}', Path("m.json"))
    assert obj["data"] == [1000, "\U0001f600"]


def test_folder_gives_its_manifests_by_name_without_leftovers(tmp_path):
    for name in ("b.YAML", "a.json", "._a.json", "README.md", "b.yaml~"):
        (tmp_path / name).touch()
    assert [each.name for each in manifest_files(tmp_path)] == ["a.json", "b.YAML"]
