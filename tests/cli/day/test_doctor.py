"""`doctor`, and what a run finds out before it starts a cluster."""

import platform

import pytest

from cli.defaults.vendor import write_target
from gpuconform_clusters import mounts

PLUGIN = '[share]\ndialect = "hami"\n[[process]]\nrole = "device-plugin"\ncommand = ["true"]\n'


def problems(done):
    return [" ".join(line.split()[1:]) for line in done.stdout.splitlines() if line.startswith("PROBLEM")]


def test_the_reference_could_start_and_nothing_is_left(quick_cli, tmp_path):
    done = quick_cli("doctor", "reference")
    assert (done.returncode, problems(done)) == (0, []), done.stdout
    assert list(tmp_path.iterdir()) == []


def test_each_missing_thing_is_named_at_once_with_what_to_do(quick_cli, tmp_path):
    (tmp_path / "plain").touch()
    more = '[[process]]\nrole = "scheduler"\ncommand = ["./plain", "${GPUCONFORM_UNSET}"]\n'
    done = quick_cli(
        "doctor", write_target(tmp_path, command=["bin/absent"], process=more, more='manifests = ["crds"]')
    )
    assert done.returncode == 3
    files, variable, absent, plain = problems(done)
    assert "crds: cannot be read" in files
    assert "GPUCONFORM_UNSET is not set. Export it" in variable
    assert "bin/absent: No such file or directory. Build it" in absent
    assert "./plain: Permission denied" in plain


def test_a_mistake_in_the_file_is_a_finding_too(quick_cli, tmp_path):
    done = quick_cli("doctor", write_target(tmp_path, tables='[gang]\ndialect = "volcanoe"\n'))
    assert done.returncode == 3
    assert "did you mean 'volcano'" in problems(done)[0]


@pytest.mark.parametrize(("tables", "status"), [(PLUGIN, 3), ('[gang]\ndialect = "volcano"\n', 0)])
def test_namespaces_matter_only_to_a_device_plugin(quick_cli, tmp_path, monkeypatch, tables, status):
    monkeypatch.setattr(mounts, "_try", lambda flags: "Operation not permitted")
    done = quick_cli("doctor", write_target(tmp_path, tables=tables))
    assert (done.returncode, "apparmor_restrict_unprivileged_userns" in done.stdout) == (status, True)


def test_kind_needs_its_programs(quick_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = "\n".join(problems(quick_cli("doctor", "reference", "--cluster=kind")))
    assert "Install Docker or Podman" in found
    assert "needs the program kind" in found


def test_another_system_is_named(quick_cli, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert problems(quick_cli("doctor", "reference")) == [
        "system The kit starts its clusters only on Linux, and this is Darwin. Use a container or a VM."
    ]


def test_a_run_starts_no_cluster_for_a_missing_program(cli, tmp_path):
    done = cli("run", write_target(tmp_path, command=["bin/absent"]), "--only=GANG-01")
    assert (done.returncode, "bin/absent: No such file" in done.stdout) == (3, True)
    assert list(tmp_path.rglob("*.log")) == []


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (["{python}", "schedular.py"], "schedular.py: No such file or directory"),
        (["python3 scheduler.py --verbose"], "Give each argument as a string of its own"),
    ],
)
def test_a_command_that_cannot_work_is_a_finding(quick_cli, tmp_path, command, told):
    (found,) = problems(quick_cli("doctor", write_target(tmp_path, command=command)))
    assert told in found
