"""Nothing in the user's folder gets into a run by its name alone."""

import os
import shutil
from pathlib import Path

import gpuconform
from cli.defaults.vendor import verdicts_in

OWN = """
from gpuconform import is_bound, requirement

@requirement("ACME-01", summary="A pod is bound.")
def test_own(world, gangs, gpus):
    world.add_nodes(gpus=gpus)
    world.eventually(is_bound(world.submit(world.pod("p"))))
"""


def test_a_project_with_the_kit_inside_it_and_files_of_telling_names(cli, tmp_path):
    shutil.copytree(Path(gpuconform.__file__).parent, tmp_path / ".venv/site/gpuconform")
    for name in ("conftest.py", "queue.py", "__init__.py"):
        (tmp_path / name).write_text("import torch_that_is_not_there\n")
    (tmp_path / "gpu").mkdir()
    (tmp_path / "gpu/test_own.py").write_text(OWN)
    (tmp_path / "gpu/conftest.py").write_text("import pytest\n\n@pytest.fixture\ndef gpus():\n    return [1]\n")
    env = os.environ | {"PYTHONPATH": str(tmp_path / ".venv/site")}
    done = cli("run", "kube-scheduler", "--only=GANG-01,ACME-01", "--scenarios=gpu", "-n=2", env=env)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert verdicts_in(tmp_path) == {"GANG-01": "passed", "ACME-01": "passed"}
    done = cli("run", "kube-scheduler", "--only=SET-01", env=env)
    assert verdicts_in(tmp_path) == {"SET-01": "unsupported"}, done.stdout + done.stderr
