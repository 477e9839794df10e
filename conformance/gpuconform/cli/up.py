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
from gpuconform_clusters.errors import BadInput, StartError

if TYPE_CHECKING:
    from gpuconform.config.target import Target
    from gpuconform_clusters.base import Cluster, Implementation


def declare(parser: argparse.ArgumentParser) -> None:
    Options.declare_target(parser)
    Options.declare(parser.add_argument, without=("only", "out", "context", "seed", "keep"))


def main(arguments: argparse.Namespace) -> int:
    from gpuconform.engine import clusters
    from gpuconform.engine.installation import install
    from gpuconform.engine.registry import needs_of
    from gpuconform.engine.runner import started_cluster
    from gpuconform.engine.targets import target_of
    from gpuconform.report.terminal import Terminal
    from gpuconform_clusters import kept
    from gpuconform_clusters.api import ApiError

    options = Options.parsed(arguments, arguments.target, starts_it=False)
    if options.cluster == "existing":
        raise BadInput("--cluster existing is up already. `up` makes a cluster, which is local or kind")
    target, terminal = target_of(options, own_ids=True), Terminal(options.out)
    needs = needs_of(target)
    with kept.reserved(target.path), started_cluster(options, target, worker="") as cluster:
        try:
            implementation = install(target, cluster, needs, "up")
            if target.deployment.pods:
                implementation.start()
            lines = list(_how_to_use(options, target, cluster, implementation))
            kept.offer(cluster, target.path, clusters.purpose_of(options, target, needs))
        except ApiError as error:
            raise StartError(cluster.trouble() or str(error)) from None
        terminal.say("\n".join([f"The cluster of {target.file.name} is up: Kubernetes {cluster.kubernetes}.", *lines]))
        with contextlib.suppress(KeyboardInterrupt):
            while not (trouble := cluster.trouble()):
                interrupts.check()
                time.sleep(0.5)
            raise StartError(trouble)
    return 0


def _how_to_use(options: Options, target: Target, cluster: Cluster, running: Implementation) -> Iterator[str]:
    from gpuconform_clusters.node_roles import NODE_ROLES, title_of
    from gpuconform_clusters.processes import Processes
    from gpuconform_clusters.redaction import SECRETS

    run = shlex.join(["gpuconform", "run", options.target_word, "--attach", *options.flags("cluster", "nvml")])
    anew = "images loaded and its pods" if target.deployment.pods else "processes"
    yield from map(SECRETS.blank, cluster.notes)
    yield f"\nTo look at it:\n  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}"
    yield f"To run scenarios on it, with the target's {anew} started anew:\n  {run} --only ID"
    if isinstance(running, Processes) and options.cluster == "local":
        for role in dict.fromkeys(each.role for each in running.programs):
            if role in NODE_ROLES:
                yield f"The kit starts the {title_of(role)} for each node that a scenario makes."
            else:
                yield f"To run the {role} yourself, start it as below, and add --external {role} to that:"
                yield from (f"  {running.command_line(each)}" for each in running.programs if each.role == role)
        if target.file.private_network:
            yield "What you start yourself is outside the target's private network, so mind its open ports."
    yield "\nCtrl-C removes the cluster."
