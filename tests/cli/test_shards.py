"""Shards, merged, and workers on other machines give the report of one run."""

import dataclasses
import json
import os
import socket
import subprocess
import sys

import pytest
import yaml

from gpuconform.config.options import Options
from gpuconform.config.shard import Shard
from gpuconform.engine.durations import expected_seconds
from gpuconform.engine.registry import installed_areas, requirements
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from gpuconform.judge.results import Attempt, ScenarioResult
from gpuconform.judge.verdicts import Finding, Verdict
from gpuconform.report.build import ReportBuilder
from gpuconform.report.reading import load_report

TARGET = "kube-scheduler-dra"
DOUBLE = Finding(requirement="DRA-01", kind="invariant", message="Twice.", seq=1, at=0.1)


def verdicts_in(folder):
    return {each.requirement: each.verdict for each in load_report(folder).results}


@pytest.fixture
def write(tmp_path):
    """Writes the report of a run in which all passes, but for `findings` in the scenarios of DRA-19."""

    def run(shard="", findings=(), target=TARGET, without="", **options):
        options = Options(target=target, out=tmp_path / f"r{shard[:1]}", shard=shard, **options)
        target = load_target(target, settings=options.settings)
        builder, seconds = ReportBuilder("run", options, target), expected_seconds(catalogue(), target)
        own = Shard.parse(shard).part(seconds)
        builder.elsewhere = [id_ for id_ in seconds.keys() - own if seconds[id_]]
        builder.begin()
        for each in (each for each in catalogue() if each.requirement.id in own and each.name != without):
            id_ = each.requirement.id
            verdict = Verdict.UNSUPPORTED if target.why_unsupported(each.requirement) else Verdict.PASSED
            tried = Attempt(verdict=verdict, message="", findings=list(findings) * (id_ == "DRA-19"))
            builder.add(ScenarioResult(name=each.name, requirement=id_, tries=[tried]), each.requirement)
        builder.write()
        builder.release()
        return options.out

    return run


@pytest.mark.parametrize("count", [1, 4, 7])
def test_shards_share_out_the_suite_evenly(count):
    seconds = expected_seconds(catalogue(), load_target("reference"))
    parts = [Shard(n, count).part(seconds) for n in range(1, count + 1)]
    assert sorted(id_ for part in parts for id_ in part) == sorted(requirements())
    assert max(sum(map(seconds.get, part)) for part in parts) < 1.02 * sum(seconds.values()) / count


def test_recorded_durations_are_of_requirements():
    assert [id_ for area in installed_areas() for id_ in area.durations if id_ not in area.requirements] == []


def test_a_long_grace_counts():
    short, long = (load_target("reference", settings=[f"timing.rollback-grace={each}"]) for each in (1, 301))
    assert sum(expected_seconds(catalogue(), long).values()) >= sum(expected_seconds(catalogue(), short).values()) + 300


@pytest.mark.parametrize(
    ("findings", "settings", "status", "conformant"),
    [
        ([], (), 0, True),
        ([DOUBLE], (), 1, False),
        ([DOUBLE], ("expected-failures.DRA-01=known",), 0, False),
        ([], ("expected-failures.DRA-01=mended",), 0, True),
    ],
)
def test_merged_shards_are_one_run(write, quick_cli, tmp_path, findings, settings, status, conformant):
    single, *shards = (write(each, findings, settings=settings) for each in ("", "1/3", "2/3", "3/3"))
    assert not any(load_report(each).conformant for each in shards)
    assert quick_cli("merge", *shards, "--out=all").returncode == status
    merged, single = load_report(tmp_path / "all"), load_report(single)
    assert verdicts_in(tmp_path / "all") == {each.requirement: each.verdict for each in single.results}
    assert (merged.conformant, merged.whole_suite) == (single.conformant, True) == (conformant, True)
    assert merged.stale_expected_failures == single.stale_expected_failures


def test_a_missing_shard_leaves_no_verdict(write, quick_cli, tmp_path):
    shards = [write(f"{n}/3") for n in (1, 2, 3)]
    done = quick_cli("merge", shards[0], shards[2], "--out=all")
    assert (done.returncode, load_report(tmp_path / "all").whole_suite) == (3, False)
    assert "The report of shard 2 of 3 is missing." in done.stdout
    assert "No verdict." in done.stdout.splitlines()[-1]
    lost = {id_ for id_, verdict in verdicts_in(shards[1]).items() if verdict == "passed"}
    assert {id_ for id_, verdict in verdicts_in(tmp_path / "all").items() if verdict == "not-run"} == lost != set()


def test_an_empty_shard_says_why_and_the_merged_report_says_which(write, cli, quick_cli, tmp_path):
    done = cli("run", TARGET, "--only=DRA-02", "--shard=2/2", "--out=empty")
    assert (done.returncode, "more shards than requirements" in done.stdout) == (3, True)
    first = write("1/2", only="DRA-02")
    assert "Shard 2: There are more shards" in quick_cli("merge", first, "empty", "--out=all").stdout


def test_a_case_that_a_shard_left_out_makes_the_run_partial(write, quick_cli, tmp_path):
    shards = [write(f"{n}/2", without="allocation_lands_unseen[504]") for n in (1, 2)]
    assert quick_cli("merge", *shards, "--out=all").returncode == 0
    assert not load_report(tmp_path / "all").conformant


@pytest.mark.parametrize(
    ("other", "told"),
    [
        ({"shard": "2/2", "seed": 5}, "the --seed is 0 in the one, and 5 in the other"),
        ({"shard": "2/2", "target": "kube-scheduler"}, "the implementation is"),
        ({"shard": "2/2", "settings": ("timing.deadline=5",)}, "the --set is"),
        ({"shard": "2/3"}, "the number of shards is"),
        ({"shard": ""}, "is not the report of a shard"),
    ],
)
def test_shards_of_other_runs_are_refused(write, quick_cli, tmp_path, other, told):
    done = quick_cli("merge", write("1/2"), write(**other), "--out=all")
    assert (done.returncode, (tmp_path / "all").exists()) == (2, False)
    assert told in done.stderr


def test_another_target_file_has_another_digest():
    target = load_target(TARGET)
    moved = dataclasses.replace(target, path=target.path.with_name("moved.toml"))
    assert target.digest == moved.digest != load_target(TARGET, settings=["dra.features=restart"]).digest


@pytest.mark.parametrize(
    ("arguments", "told"), [(["r1", "r1"], "are both shard 1 of 2"), (["r1", "--out=r1"], "is the folder of a shard")]
)
def test_a_shard_counts_once_and_is_not_overwritten(write, quick_cli, arguments, told):
    write("1/2")
    done = quick_cli("merge", *arguments)
    assert (done.returncode, told in done.stderr) == (2, True)


@pytest.mark.parametrize("history", ["../secret", "/etc/hostname", "histories/../../secret", "histories/link.jsonl"])
def test_no_file_from_outside_a_shard_is_copied(write, quick_cli, tmp_path, history):
    (tmp_path / "secret").write_text("hush")
    (report := write("1/1") / "report.json").write_text(
        report.read_text().replace('"history": ""', f'"history": "{history}"')
    )
    (report.parent / "histories").mkdir()
    (report.parent / "histories/link.jsonl").symlink_to(tmp_path / "secret")
    done = quick_cli("merge", report.parent, "--out=all")
    assert "is not in the report's folder" in done.stderr or "could not be copied" in done.stdout
    assert [path for path in tmp_path.glob("all/**/*") if path.is_file() and path.read_text() == "hush"] == []


@pytest.mark.parametrize("text", ["0/2", "3/2", "2", "1/0", "a/b", "1/999", ""])
def test_a_bad_shard_is_named(quick_cli, capsys, text):
    with pytest.raises(SystemExit, match="2"):
        quick_cli("run", f"--shard={text}")
    assert "is not K/N" in capsys.readouterr().err


def test_init_writes_a_matrix_and_a_job_that_merges(quick_cli, tmp_path):
    assert quick_cli("init", "--shards=3").returncode == 0
    runs, verdict = yaml.safe_load((tmp_path / ".github/workflows/gpuconform.yml").read_text())["jobs"].values()
    assert runs["strategy"] == {"fail-fast": False, "matrix": {"shard": [1, 2, 3]}}
    assert {"run": "gpuconform run gpuconform.toml --shard ${{ matrix.shard }}/3"} in runs["steps"]
    assert any(each.get("run", "").startswith("gpuconform merge") for each in verdict["steps"])


def test_real_shards_bring_their_histories(cli, tmp_path):
    done = [cli("run", TARGET, "--only=DRA-01,DRA-19", f"--shard={n}/2", f"--out={n}", "-n=1") for n in "12"]
    assert sorted(each.returncode for each in done) == [0, 1]
    merged = cli("merge", "1", "2")
    assert (merged.returncode, "shard" in merged.stdout.partition("Repeat:")[2].partition("\n")[0]) == (1, False)
    out = tmp_path / "gpuconform-report"
    assert verdicts_in(out) == {"DRA-01": "failed", "DRA-19": "failed"}
    assert cli("check", out / load_report(out).results[1].history).returncode == 1
    assert "<svg" in (out / "report.html").read_text()
    assert {path.parent.parent.name for path in out.glob("logs/*/*/*.log")} == {"shard-1", "shard-2"}


@pytest.fixture
def other_machine(tmp_path):
    """execnet's own server on loopback, in a folder of its own. A worker there is as remote as one behind ssh."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (folder := tmp_path / "there").mkdir()
        code = "import socket, sys; from execnet import gateway_base; from execnet.script import socketserver as s\n"
        code += "s.execmodel = gateway_base.get_execmodel('main_thread_only')\n"
        code += "s.startserver(socket.socket(fileno=int(sys.argv[1])), loop=False)"
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        command = [sys.executable, "-c", code, str(listener.fileno())]
        with subprocess.Popen(command, cwd=folder, env=env, pass_fds=[listener.fileno()]) as server:
            yield folder, f"--tx=socket=127.0.0.1:{listener.getsockname()[1]}//chdir={folder}"
            server.terminate()


@pytest.mark.parametrize(("edit", "verdict"), [("", "passed"), ("[timing]\nquiet = 1\n", "inconclusive")])
def test_a_remote_worker_sends_its_files_home(other_machine, tmp_path, edit, verdict):
    there, worker = other_machine
    text = load_target(TARGET).path.read_text()
    (tmp_path / "t.toml").write_text(text)
    (there / "t.toml").write_text(text + edit)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--pyargs",
        "gpuconform",
        "--target=t.toml",
        "--only=DRA-02",
        "-d",
        worker,
    ]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    out = tmp_path / "gpuconform-report"
    (result,) = json.loads((out / "report.json").read_text())["results"]
    assert (result["verdict"], (there / "gpuconform-report").exists()) == (verdict, False), done.stdout
    if edit:
        assert "has another target file" in result["message"]
    else:
        assert (out / result["history"]).is_file()
        assert (out / "logs/gw0/kube-apiserver.log").is_file()
