"""Runs that make a kind cluster of their own: a Helm chart, and the host's driver."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from gpuconform_clusters.errors import StartError
from gpuconform_fixtures.nvml import build
from gpuconform_fixtures.nvml.host import host_driver

TANDEM = Path(__file__).parents[3] / "examples/tandem/gpuconform.toml"
each_cluster = pytest.mark.parametrize("cluster", ["local", pytest.param("kind", marks=pytest.mark.kind)])
ONE_CARD = """
#include <stdio.h>
#include <string.h>
static char cards[] = "GPU-11111111-2222-3333-4444-555555555555 23028 0 Card of the host\\n";
FILE *built_in(const char *path, const char *mode) {
    return strstr(path, "/cards") ? fmemopen(cards, strlen(cards), mode) : NULL;
}
"""


def results_in(folder):
    results = json.loads((folder / "gpuconform-report/report.json").read_text())["results"]
    return {each["requirement"]: each for each in results}


@each_cluster
def test_scheduler_extender_and_webhook_are_tested_from_one_file(cli, tmp_path, cluster):
    done = cli("run", TANDEM, "--cluster", cluster, "--only", "SHARE-01,SHARE-05,SHARE-18")
    assert [each["verdict"] for each in results_in(tmp_path).values()] == ["passed"] * 3, done.stdout
    assert (
        "tandem-profile" in (tmp_path / "gpuconform-report" / results_in(tmp_path)["SHARE-01"]["history"]).read_text()
    )


@pytest.fixture
def host_with_one_card(tmp_path):
    """The environment of a machine whose driver is a library that needs no files."""
    (tmp_path / "card.c").write_text(ONE_CARD)
    compiler = build.compilers()[0]
    subprocess.run([*compiler, "-fPIC", "-c", "card.c", "-o", "card.o"], cwd=tmp_path, check=True)
    command = [*compiler, *build._FLAGS, "-Dfopen=built_in", "-o", build.SONAME, build._SOURCE, "card.o"]
    subprocess.run(command, cwd=tmp_path, check=True)
    return {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}


@each_cluster
def test_scenarios_adapt_to_the_cards_of_the_host(cli, tmp_path, host_with_one_card, cluster):
    only = "HAND-02,HAND-03,HAND-11,HAND-22"
    done = cli("run", "--cluster", cluster, "--nvml=real", "--only", only, env=host_with_one_card)
    results = results_in(tmp_path)
    assert [each["verdict"] for each in results.values()] == ["passed", "passed", "not-run", "not-run"], done.stdout
    assert "this machine has cards of [23028] MiB" in results["HAND-11"]["message"]
    assert "GPU-11111111-" in (tmp_path / "gpuconform-report" / results["HAND-03"]["history"]).read_text()


@each_cluster
@pytest.mark.gpu
def test_handshake_on_a_real_card(cli, tmp_path, cluster):
    try:
        cards = host_driver().cards
    except StartError as error:
        pytest.skip(str(error))
    done = cli("run", "--cluster", cluster, "--nvml=real", "--only=HAND-01,HAND-02,HAND-03")
    results = results_in(tmp_path)
    assert [each["verdict"] for each in results.values()] == ["passed"] * 3, done.stdout
    assert cards[-1].uuid in (tmp_path / "gpuconform-report" / results["HAND-03"]["history"]).read_text()


@pytest.mark.parametrize(("present", "advice"), [((), "kubernetes-kind"), (("kind",), "Install Docker or Podman")])
def test_a_missing_program_is_named(cli, tmp_path, present, advice):
    for name in present:
        (tmp_path / name).touch(0o755)
    done = cli("run", "--cluster=kind", "--only=GANG-01", env={**os.environ, "PATH": str(tmp_path)})
    assert done.returncode == 3
    assert advice in done.stdout
