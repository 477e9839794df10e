"""Nothing under `--scenarios` is left out in silence, and a mistake there costs no earlier result."""

import shlex

import pytest

from cli.defaults.vendor import report_in, verdicts_in, write_target

HEAD = "import pytest\nfrom gpuconform import is_bound, requirement\n"
SCENARIO = """
@requirement("ACME-01", summary="A pod is bound.")
def test_bound(world, gangs):
    world.add_nodes(gpus=[1])
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""
FAILING = '@requirement("ACME-02", summary="All is well.")\ndef all_is_well(world):\n    assert False, "it is not"\n'
MISTAKES = {
    "no-decorator": ("def test_forgotten(world):\n    assert False\n", "test_forgotten: uses the kit's fixtures"),
    "one-name-twice": (SCENARIO.replace("ACME-01", "ACME-03") * 2, "line 4: pytest does not find test_bound"),
    "in-a-class": ('class A:\n    @requirement("GANG-01")\n    def test_a(self, world): ...', "does not find test_a"),
    "skips-itself": ('pytest.importorskip("absent_module")' + SCENARIO, "skips itself"),
    "import": ("import absent_module" + SCENARIO, "cannot be loaded: ModuleNotFoundError"),
    "exits": ("raise SystemExit(1)" + SCENARIO, "test_bad.py: cannot be loaded: it calls sys.exit"),
    "async": (SCENARIO.replace("def ", "async def "), "has to be a plain function"),
    "no-cases": (SCENARIO.replace('bound.")', 'bound.", cases={})'), "cases is empty"),
}


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/test_good.py").write_text(HEAD + SCENARIO)
    (tmp_path / "own/helper.py").write_text("raise SystemExit('this file has no test, so it is never imported')")
    return tmp_path / "own"


@pytest.mark.parametrize("name", MISTAKES)
def test_a_test_that_would_not_run_is_named_before_anything_starts(cli, own, tmp_path, name):
    text, told = MISTAKES[name]
    (own / "test_bad.py").write_text(HEAD + text)
    done = cli("run", write_target(tmp_path), "--scenarios=own", "--only=ACME-01", "-n=1")
    assert (done.returncode, told in done.stderr) == (2, True), done.stdout + done.stderr
    assert not (tmp_path / "gpuconform-report").exists()


@pytest.mark.parametrize(
    "name", ["build/test_a.py", ".ci/test_a.py", ".hidden.py", "UP.PY", "a.b.py", "test_x[1].py", "sub/test_good.py"]
)
def test_a_scenario_in_a_file_that_would_not_run_is_named(quick_cli, own, tmp_path, name):
    (own / name).parent.mkdir(exist_ok=True)
    (own / name).write_text(HEAD + FAILING)
    done = quick_cli("run", write_target(tmp_path), "--scenarios=own", "--only=ACME-01")
    assert (done.returncode, f"own/{name} " in done.stderr) == (2, True), done.stderr


def test_a_mistake_inside_a_scenario_is_located_there_and_accuses_nobody(cli, own, tmp_path):
    bodies = {2: "(world):\n    raise SystemExit(1)", 3: "(wrld):\n    pass", 4: "(world):\n    pytest.fail('no')"}
    text = "".join(f'@requirement("ACME-0{n}", summary="s")\ndef test_{n}{body}\n' for n, body in bodies.items())
    (own / "test_good.py").write_text(HEAD + text)
    cli("run", write_target(tmp_path), "--scenarios=own", "--only=ACME-*", "-n=1")
    assert [(each["verdict"], each["message"]) for each in report_in(tmp_path)["results"]] == [
        ("inconclusive", "The scenario stopped with SystemExit at test_good.py, line 5: 1"),
        ("inconclusive", "The scenario takes the argument wrld, and there is no such fixture."),
        ("failed", "The scenario's assertion at test_good.py, line 11 failed: no."),
    ]


def test_a_scenario_is_run_whatever_its_file_and_function_are_called(cli, own, tmp_path):
    (own / "promises.py").write_text(HEAD + FAILING)
    done = cli("run", write_target(tmp_path), "--scenarios=own", "--only=ACME-*", "-n=1")
    assert (done.returncode, verdicts_in(tmp_path)) == (1, {"ACME-01": "passed", "ACME-02": "failed"}), done.stdout


def test_a_plain_test_that_fails_is_told_and_leaves_no_verdict(cli, own, tmp_path):
    (own / "checks.py").write_text("def test_arithmetic():\n    assert 1 + 1 == 3, 'no luck'\n")
    (tmp_path / "t.toml").write_text(
        'name = "x"\n[share]\ndialect = "aliyun"\n[[process]]\nrole = "controller"\ncommand = ["a"]'
    )
    (own / "test_good.py").write_text(HEAD + SCENARIO.replace('bound.")', 'bound.", area="gang")'))
    assert (
        "have no @requirement, and so no verdict: own/checks.py"
        in cli("run", "t.toml", "--scenarios=own", "--only=ACME-01").stdout
    )
    done = cli("run", "t.toml", "--scenarios=own", "-n=2")
    assert (done.returncode, report_in(tmp_path)["conformant"]) == (3, False), done.stdout
    assert "own/checks.py::test_arithmetic failed and has no @requirement: AssertionError: no luck" in done.stdout


def test_neither_a_repeat_nor_a_mistyped_id_destroys_the_report(cli, own, tmp_path):
    target, out = write_target(tmp_path), tmp_path / "results"
    cli("run", target, "--scenarios=own", "--only=ACME-01,GANG-02", "--out=results", "-n=1")
    before = {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    for workers in ("-n=1", "-n=2"):
        done = cli("run", target, "--scenarios=own", "--only=ACME-1", "--out=results", workers)
        assert (done.returncode, "did you mean 'ACME-01'?" in done.stderr) == (2, True), done.stderr
        assert {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()} == before
    (tmp_path / "gpuconform-report").symlink_to(out)
    repeat = next(each["repeat"] for each in report_in(tmp_path)["results"] if each["verdict"] == "failed")
    assert repeat == "gpuconform run t.toml --scenarios own --only GANG-02 --out=results -n 1"
    assert cli(*shlex.split(repeat)[1:]).returncode == 1
    assert [
        path for path in before if path.name[0] != "." and (out / "earlier/1" / path).read_bytes() != before[path]
    ] == []
