"""`gpuconform-reference scheduler`: the command line."""

import argparse
import gc
import os
import signal
from collections.abc import Sequence
from typing import NoReturn

from gpuconform_reference import kube
from gpuconform_reference.scheduler.cards import DIALECTS
from gpuconform_reference.scheduler.lease import Lease
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.shell import Shell
from gpuconform_reference.scheduler.styles import STYLES


def main(argv: Sequence[str]) -> NoReturn:
    options = _parser().parse_args(argv)
    settings = Settings(
        scheduler_name=options.scheduler_name,
        gangs=STYLES[options.gangs](),
        shares=DIALECTS[options.shares](),
        node_lock=options.node_lock,
        lock_expiry=options.lock_expiry,
        rollback_grace=options.rollback_grace,
    )
    client = kube.connect(options.kubeconfig)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: os._exit(0))  # it is safe to stop between any two writes
    gc.set_threshold(50_000)  # the picture of a large cluster is many objects and no cycles
    if not options.leader_elect:
        Shell(client, settings, lambda: None).run()
    lease = Lease(client, namespace=options.lease_namespace, name=options.scheduler_name, seconds=options.lease_seconds)
    lease.acquire()
    Shell(client, settings, lease.wait_until_safe).run()


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise argparse.ArgumentTypeError("must be a positive number of seconds")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpuconform-reference scheduler", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--kubeconfig", help="otherwise KUBECONFIG, otherwise the pod's service account")
    add("--scheduler-name", default=Settings.scheduler_name, help="the pods to schedule")
    add("--gangs", choices=STYLES, default="volcano", help="the gang dialect")
    add("--shares", choices=DIALECTS, default="volcano", help="the GPU share dialect")
    add("--node-lock", action=argparse.BooleanOptionalAction, default=True, help="where the share dialect has one")
    add("--lock-expiry", type=_positive, default=Settings.lock_expiry, help="seconds until a handshake is given up")
    add(
        "--rollback-grace",
        type=float,
        default=Settings.rollback_grace,
        help="seconds for which a half-admitted gang may fail before its members are deleted; negative for never",
    )
    add("--leader-elect", action="store_true", help="schedule only while holding the Lease named after the scheduler")
    add("--lease-namespace", default="kube-system", help="where the Lease is")
    add("--lease-seconds", type=_positive, default=15, help="how long a silent leader keeps the Lease")
    return parser
