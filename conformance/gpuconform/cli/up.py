"""Keep a cluster with the target's manifests, for `run --attach`, kubectl and a debugger."""

from __future__ import annotations

import argparse
import contextlib
import shlex
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpuconform.config.options import Options
from gpuconform_clusters import interrupts
from gpuconform_clusters.errors import StartError

if TYPE_CHECKING:
    from gpuconform_clusters.base import Cluster
    from gpuconform_clusters.processes import Processes


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.engine import clusters
    from gpuconform.engine.installation import install
    from gpuconform.engine.registry import needs_of
    from gpuconform.engine.runner import started_cluster
    from gpuconform.engine.targets import target_of
    from gpuconform.report.terminal import Terminal
    from gpuconform_clusters import kept
    from gpuconform_clusters.api import ApiError
    from gpuconform_clusters.processes import Processes

    options = Options.parsed(arguments, arguments.target)
    target, terminal = target_of(options, own_ids=True), Terminal(options.out)
    needs = needs_of(target)
    with kept.reserved(target.path), started_cluster(options, target, worker="") as cluster:
        try:
            processes = install(target, cluster, needs, "up")
            assert isinstance(processes, Processes)
            lines = list(_how_to_use(options, cluster, processes))
        except ApiError as error:
            raise StartError(cluster.trouble() or str(error)) from None
        kept.offer(cluster, target.path, clusters.purpose_of(target, needs))
        if target.file.private_network:
            lines.insert(-1, "What you start yourself is outside the target's private network, so mind its open ports.")
        terminal.say("\n".join([f"The cluster of {target.file.name} is up: Kubernetes {cluster.kubernetes}.", *lines]))
        with contextlib.suppress(KeyboardInterrupt):
            while not (trouble := cluster.trouble()):
                interrupts.check()
                time.sleep(0.5)
            raise StartError(trouble)
    return 0


def _how_to_use(options: Options, cluster: Cluster, processes: Processes) -> Iterator[str]:
    from gpuconform_clusters.processes import PLUGIN
    from gpuconform_clusters.redaction import SECRETS

    run = shlex.join(["gpuconform", "run", options.target_word, "--attach"])
    yield from map(SECRETS.blank, cluster.notes)
    yield f"\nTo look at it:\n  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}"
    yield f"To run scenarios on it, with the target's processes started anew:\n  {run} --only ID"
    for role in dict.fromkeys(each.role for each in processes.programs):
        if role == PLUGIN:
            yield "The kit starts the device plugin for each node that a scenario makes."
        else:
            yield f"To run the {role} yourself, start it as below, and add --external {role} to that:"
            yield from (f"  {processes.command_line(each)}" for each in processes.programs if each.role == role)
    yield "\nCtrl-C removes the cluster."
