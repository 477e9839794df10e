"""`--pause`: tells how to look at the cluster, and waits for the user."""

import contextlib
import os
import select
import shlex
from collections.abc import Iterator

from gpuconform.config.options import Options
from gpuconform.report.terminal import Terminal
from gpuconform_clusters import interrupts
from gpuconform_clusters.kinds import EVENT, NAMESPACE, NODE, POD
from gpuconform_fixtures.objects import PROBE_LABEL, SCENARIO_KEY
from gpuconform_fixtures.stage import Stage

_TICK = 0.1


def pause(terminal: Terminal, options: Options, stage: Stage, failure: str) -> None:
    """After Ctrl-C it returns too, so that the failure is reported before the run ends."""
    with terminal.standing_still():
        terminal.say(f"\n{failure}", "bold red")
        terminal.say(
            "\n  ".join(["Paused, with no deadline running. In another terminal:", *_commands(options, stage)])
        )
        terminal.say("Enter goes on with the run, and Ctrl-C ends it.")
        with contextlib.suppress(KeyboardInterrupt):
            _wait_for_enter(stage)


def _commands(options: Options, stage: Stage) -> Iterator[str]:
    kubectl = shlex.join(["kubectl", *options.flags("context")])
    if not options.context:
        yield f"export KUBECONFIG={shlex.quote(str(stage.cluster.kubeconfig))}"
    own = f"{SCENARIO_KEY}={stage.id}"
    for kind in (POD, NODE):
        yield f"{kubectl} get {kind.key} {'-A ' * kind.namespaced}-l '{own},!{PROBE_LABEL}' -o wide"
    others = [kind for kind in stage.kinds if kind not in (POD, NODE, NAMESPACE, EVENT)]
    if cluster_wide := ",".join(kind.key for kind in others if not kind.namespaced):
        yield f"{kubectl} get {cluster_wide} -l {own}"
    for namespace in stage.namespaces:
        yield f"{kubectl} get {','.join(kind.key for kind in (*others, EVENT) if kind.namespaced)} -n {namespace}"


def _wait_for_enter(stage: Stage) -> None:
    """With no input to be had, only a signal ends it. The journal's lock is let go, since the proxy needs it."""
    has_input = True
    while not stage.cluster.trouble():
        interrupts.check()
        with stage.journal.changed:
            stage.journal.changed.wait(_TICK)
        try:
            typed = os.read(0, 1) if has_input and _is_in_front() and select.select([0], [], [], 0)[0] else None
        except OSError:
            typed = b""
        if typed == b"\n":
            return
        has_input &= typed != b""


def _is_in_front() -> bool:
    """A background job that read from its terminal would be stopped."""
    return not os.isatty(0) or os.tcgetpgrp(0) == os.getpgrp()
