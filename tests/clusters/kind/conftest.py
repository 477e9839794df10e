"""One kind cluster for the tests that do not have to make their own."""

import pytest

from gpuconform.config.options import Options
from gpuconform.engine.runner import started_cluster
from gpuconform.engine.targets import load_target
from gpuconform_clusters.placeholders import Placeholders
from gpuconform_clusters.steps import run_command


@pytest.fixture(scope="module")
def kind(tmp_path_factory):
    """It has the reference's image, and nothing installed."""
    target, options = load_target("reference", "kind"), Options(out=tmp_path_factory.mktemp("kind"), cluster="kind")
    with started_cluster(options, target) as cluster:
        build, load = target.deployment.install[:2]
        run_command(cluster, Placeholders(cluster, target.path.parent), build.command, "Building the image")
        cluster.load_images(load.images)
        yield cluster
