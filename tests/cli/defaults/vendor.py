"""A vendor's folder, and what a run leaves in it."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

TOY = str(Path(__file__).with_name("toy.py"))
GANGS = '[gang]\ndialect = "coscheduling"\n'
PATIENT = '[timing]\ndeadline = "2m"\nstall = "2m"\n'
"""No verdict then depends on how busy the machine is."""
GPUCONFORM = [sys.executable, "-m", "gpuconform"]


def write_target(folder, *habits, more="", tables=GANGS + PATIENT, process="", command=None, name="t.toml"):
    command = json.dumps(command or ["{python}", TOY, *habits])
    text = f'name = "toy"\n{more}\n{tables}\n[[process]]\nrole = "scheduler"\ncommand = {command}\n{process}'
    (folder / name).write_text(text)
    return name


def report_in(folder):
    return json.loads((folder / "gpuconform-report/report.json").read_text())


def verdicts_in(folder):
    return {each["requirement"]: each["verdict"] for each in report_in(folder)["results"]}


def all_written(folder):
    return "".join(path.read_text() for path in (folder / "gpuconform-report").rglob("*") if path.is_file())


def wait_for(find):
    """A test that hangs here fails by its time-out."""
    while not (found := find()):
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def started(folder, *arguments, **more):
    """A run in a process group of its own, whose output is in `folder/output`."""
    with (folder / "output").open("w") as output:
        streams = {"stdout": output, "stderr": subprocess.STDOUT} | more
        run = subprocess.Popen([*GPUCONFORM, *arguments], cwd=folder, start_new_session=True, **streams)
    try:
        yield run
    finally:
        if run.poll() is None:
            os.killpg(run.pid, 9)
        run.wait()


def descendants(process, name):
    found = []
    for each in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):  # an implementation that is being restarted
            found += [each] if each.name() == name else []
    return found


HELD = """
import os, pathlib
from gpuconform import is_bound, requirement

@requirement("ACME-01", summary="A pod is bound.", cases={"a": 1, "b": 2})
def test_held(world, gangs, case):
    world.add_nodes(gpus=[1])
    if case == 2 and not pathlib.Path("held").exists():
        pathlib.Path("held.new").write_text(str(os.getpid()))
        pathlib.Path("held.new").rename("held")
        while not pathlib.Path("go").exists():
            world.sleep(0.2)
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""


@contextlib.contextmanager
def held_run(folder, *arguments, top="", **more):
    """Yields the run, and the worker that stands still in a scenario until the file `go` is there."""
    (folder / "test_held.py").write_text(HELD)
    own = ("--scenarios=test_held.py", "--only=ACME-01")
    with started(folder, "run", write_target(folder, more=top), *own, *arguments, **more) as run:
        wait_for(lambda: (folder / "held").exists() or run.poll() is not None)
        yield run, psutil.Process(int((folder / "held").read_text()))
