"""The user's environment and cluster do not reach a process, and no secret reaches anything that the kit writes."""

import json
import os

import pytest

from cli.defaults.vendor import GANGS, all_written, verdicts_in, write_target

SECRET = {"ACME_LICENSE": "lic-7f3a/b9+c1", "DB_PASS": "correct horse 9", "API_TOKEN": "tk_51Hx9aQ2", "PIN": "4711"}
LOOKS = """
import json, os, pathlib, sys
seen = {"env": dict(os.environ), "config": pathlib.Path("~/.kube/config").expanduser().read_text(), "argv": sys.argv}
seen["own"] = pathlib.Path(os.environ["KUBECONFIG"]).read_text()
seen["dotfile"] = pathlib.Path("~/.dotfile").expanduser().exists()
pathlib.Path(sys.argv[1]).write_text(json.dumps(seen))
"""


@pytest.fixture
def user(tmp_path):
    """Their environment. The cache stays where it is."""
    (tmp_path / "home/.kube").mkdir(parents=True)
    (tmp_path / "home/.kube/config").write_text("the user's own cluster")
    (tmp_path / "home/.dotfile").touch()
    return (
        os.environ
        | SECRET
        | {
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),  # noqa: PTH111
            "HOME": str(tmp_path / "home"),
            "KUBECONFIG": str(tmp_path / "home/.kube/config"),
        }
    )


def test_no_process_or_install_step_can_find_the_users_cluster(cli, tmp_path, user):
    (tmp_path / "looks.py").write_text(LOOKS)
    step = 'install = [{ command = ["{python}", "looks.py", "step.json"] }]'
    command = ["{python}", "looks.py", "process.json", "${KUBECONFIG}"]
    target = write_target(tmp_path, more=step, command=command, process='env.MODE = "x"')
    theirs = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "ETCD_WAL_DIR": str(tmp_path / "wal"), "ETCD_VERSION": "v3.5.0"}
    done = cli("run", target, "--only=GANG-01", env=user | theirs)
    assert "scheduler exited with status 0" in done.stdout
    process, step = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("process", "step"))
    for seen in (process, step):
        assert seen["config"] == seen["own"] != "the user's own cluster"
        assert "KUBERNETES_SERVICE_HOST" not in seen["env"]
    assert process["argv"][2] == process["env"]["KUBECONFIG"]
    assert (process["env"]["MODE"], process["env"].keys() & {*SECRET, *theirs}, process["dotfile"]) == (
        "x",
        set(),
        False,
    )
    assert (step["env"]["DB_PASS"], step["dotfile"]) == (SECRET["DB_PASS"], True)
    assert not (tmp_path / "wal").exists()
    assert (tmp_path / "home/.dotfile").exists()


def test_a_url_that_never_answers_is_shown_as_it_was_written(cli, tmp_path, user):
    ready = 'ready = "http://127.0.0.1:{port.a}/healthz?token=${API_TOKEN}"'
    target = write_target(tmp_path, tables=f"{GANGS}[timing]\ndeadline = 1\n", command=["sleep", "600"], process=ready)
    done = cli("run", target, "--only=GANG-01", env=user)
    assert (done.returncode, "/healthz?token=${API_TOKEN}" in done.stdout) == (3, True), done.stdout
    assert SECRET["API_TOKEN"] not in all_written(tmp_path) + done.stdout + done.stderr


def test_what_programs_print_or_write_into_a_pod_is_blanked_and_still_judged(cli, tmp_path, user):
    env = 'env = { DB = "${DB_PASS}", PLAIN = "written-in-the-file" }'
    habits = ("tells", "--license=${ACME_LICENSE}", "--pin=${PIN}", "--resource=${RESOURCE}", "--phase=${PHASE}")
    target = write_target(tmp_path, *habits, more='install = [{ command = ["env"] }]', process=env)
    done = cli("run", target, "--only=GANG-02,GANG-10", env=user | {"RESOURCE": "nvidia.com/gpu", "PHASE": "Running"})
    assert verdicts_in(tmp_path) == {"GANG-02": "failed", "GANG-10": "passed"}, done.stdout
    written, out = all_written(tmp_path) + done.stdout + done.stderr, tmp_path / "gpuconform-report"
    secrets = [SECRET["ACME_LICENSE"], SECRET["DB_PASS"], SECRET["API_TOKEN"], "written-in-the-file", "eyJhbGci"]
    assert [each for each in secrets if each in written] == []
    assert "'--license=${ACME_LICENSE}', '--pin=${PIN}'" in (out / "logs/main/scheduler.log").read_text()
    assert "API_TOKEN=${API_TOKEN}" in (out / "logs/main/install.log").read_text()
    history = next(out.glob("histories/GANG-02.*"))
    assert "--license=${ACME_LICENSE}" in history.read_text()
    assert "GANG-02 failed" in cli("check", history).stdout
