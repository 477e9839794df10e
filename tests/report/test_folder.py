"""`--out` never deletes or replaces a file that the kit did not write."""

import json
import subprocess
import sys

import pytest

from gpuconform.engine.registry import requirements
from gpuconform.report.folder import prepare_folder
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.outputs import LIST, own


def put(path, content="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def test_second_run_sets_its_own_files_aside_and_no_others(write, tmp_path):
    out = tmp_path / "out"
    write()
    stale = put(own(out / "histories/GANG-01.old.jsonl"))
    mine = [put(out / name) for name in ("notes.txt", "histories/notes.txt", "logs/build.log")]
    write({"GANG-02": "failed"})
    assert (stale.exists(), (out / "earlier/1/histories/GANG-01.old.jsonl").read_text()) == (False, "mine")
    assert json.loads((out / "earlier/1/report.json").read_text())["exit_status"] == 0
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert json.loads((out / "report.json").read_text())["exit_status"] == 1


def test_a_few_earlier_reports_stay_and_the_last_whole_one_outlasts_partial_ones(write, tmp_path):
    earlier = tmp_path / "out/earlier"
    write(name="old")
    write(name="whole")
    write({"GANG-02": "inconclusive"}, name="undecided")
    write(skip=["GANG-02"])
    mine = put(earlier / "1/notes.txt")
    for _ in range(6):
        write(skip=["GANG-02"])
    kept = {int(path.parent.name): json.loads(path.read_text()) for path in earlier.glob("*/report.json")}
    assert sorted(kept) == [2, 3, 5, 6, 7, 8, 9]
    assert [kept[n]["implementation"]["name"] for n in (2, 3)] == ["whole", "undecided"]
    assert [*(earlier / "1").iterdir()] == [mine]
    assert not (earlier / "4").exists()


@pytest.mark.parametrize(
    "name", ["report.json", "summary.md", "earlier", "logs", "histories/GANG-01.a.jsonl", "logs/main/a.log"]
)
def test_a_file_in_the_way_stops_the_run(write, tmp_path, name):
    path = put(tmp_path / "out" / name)
    with pytest.raises(BadInput, match=f"{name} is in the way"):
        write()
    assert path.read_text() == "mine"


def test_an_edited_report_is_the_users_and_nothing_beside_it_is_cleared(write, tmp_path):
    write()
    path = put(tmp_path / "out/summary.md")
    with pytest.raises(BadInput, match=r"summary\.md is in the way"):
        write()
    assert path.read_text() == "mine"
    assert (tmp_path / "out/report.html").exists()


def test_the_list_reaches_nothing_outside_the_folder(write, tmp_path):
    outside = put(tmp_path / "elsewhere/precious")
    names = ["../elsewhere/precious", str(outside), "link/precious"]
    put(tmp_path / "out" / LIST, "damaged\n" + "".join(json.dumps([name, ""]) + "\n" for name in names))
    (tmp_path / "out/link").symlink_to(outside.parent)
    write()
    assert outside.read_text() == "mine"


def test_two_runs_do_not_share_a_folder(write, tmp_path):
    prepare_folder(tmp_path / "out")
    command = [sys.executable, "-m", "gpuconform", "run", "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    write()
    assert done.returncode == 2
    assert "another run is writing" in done.stderr


def test_runs_that_judged_nothing_do_not_push_out_the_last_that_did(write, tmp_path):
    write(skip=["GANG-02"], name="partial")
    for _ in range(8):
        write(skip=list(requirements()))
    assert json.loads((tmp_path / "out/earlier/1/report.json").read_text())["implementation"]["name"] == "partial"
