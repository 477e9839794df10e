"""Runs the manual's `gpuconform` examples, each page's in order and in a folder of its own.

An example is a line of a `sh` block. It has to end with status 0, unless its comment says `exit status N`. Long runs
are cut down by adding options. One that needs an outside program is only parsed.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuconform.cli.main import parser
from gpuconform.config.load import bundled_targets
from gpuconform.config.requirements import select
from gpuconform.engine.registry import requirements
from gpuconform.engine.targets import load_target
from gpuconform_clusters.errors import BadInput

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(r"(?m)^ *(?:\$ )?((?:\w+=\S+ +)*(?:gpuconform|pytest --pyargs gpuconform) .*)")
SHORTER = {
    "sweep": ["-n=1"],
    "detect": ["--only=GANG-11"],
    "explore": ["-n=1", "--seconds=2"],
    "bench": ["--nodes=4", "--pods=16", "--workloads=pods"],
}


def examples(page):
    blocks = re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", page.read_text())
    return COMMAND.findall("".join(blocks).replace("\\\n", ""))


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if examples(page)]


def parsed(words):
    if words[0] == "pytest":  # the manual gives it only options that `run` has too
        words = ["gpuconform", "run", *(word for word in words[3:] if word != "--target")]
    return parser().parse_args(words[1:])


def needs_outside_program(arguments):
    if getattr(arguments, "gpuconform_cluster", None) in ("kind", "existing"):
        return True
    if arguments.main.__module__.endswith(".clean") or (getattr(arguments, "chart", None) and not shutil.which("helm")):
        return True
    if arguments.main.__module__.endswith(".up") or getattr(arguments, "gpuconform_attach", False):
        return True  # they take two terminals, which tests/cli/day/test_up.py has
    try:
        for name in {getattr(arguments, "target", ""), *getattr(arguments, "targets", ())} & {*bundled_targets()}:
            load_target(name)
    except BadInput:  # a real scheduler, whose binary is named by a variable
        return True
    return False


def shorter(words, arguments):
    if words[1] not in ("run", "--pyargs") or arguments.scenarios or "--failed" in words:
        return SHORTER.get(words[1], [])
    chosen = select(arguments.gpuconform_only, requirements())
    return [f"--only={chosen[0]}"] if len(chosen) > 2 else []


@pytest.fixture
def project(tmp_path):
    """A vendor's checkout. Their scheduler is played by the reference."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "examples/tandem/chart", tmp_path / "deploy/chart")
    (tmp_path / "bin").mkdir()
    program = shlex.join([sys.executable, "-m", "gpuconform_reference", "scheduler", "--scheduler-name=acme"])
    (tmp_path / "bin/acme").write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    (tmp_path / "bin/acme").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, project):
    verdicts = {}
    for line in examples(page):
        words = shlex.split(re.split(r" [>|] ", line)[0], comments=True)
        bare = [word for word in words if not re.match(r"[A-Z_]+=", word)]
        arguments = parsed(bare)
        if bare != words or needs_outside_program(arguments):
            continue
        command = [sys.executable, "-m", *words, *shorter(words, arguments)]
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, check=False)
        status = int((re.findall(r"#.*exit status (\d)", line) or [0])[0])
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), f"{line}\n{done.stdout}{done.stderr}"
        if words[1] in ("run", "--pyargs"):
            results = json.loads((project / arguments.gpuconform_out / "report.json").read_text())["results"]
            seen = {each["requirement"]: each["verdict"] for each in results}
            assert ("failed" in seen.values()) == (status == 1), line
            chosen = arguments.target, arguments.gpuconform_only, arguments.gpuconform_shard
            assert verdicts.setdefault(chosen, seen) == seen  # pytest agrees
        if words[1] == "compare":
            assert f"```text\n{done.stdout}```" in page.read_text() or "```text\nRequirement" not in page.read_text()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_no_example_hides_outside_a_sh_block(page):
    assert len(COMMAND.findall(page.read_text().replace("\\\n", ""))) == len(examples(page))
