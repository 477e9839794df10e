"""`gpuconform-reference scheduler`: the command line."""

import argparse

from gpuconform_reference import kube
from gpuconform_reference.scheduler.cards import SHARE_DIALECTS
from gpuconform_reference.scheduler.gang_dialects import GANG_DIALECTS
from gpuconform_reference.scheduler.lease import Lease
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.shell import Scheduler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--scheduler-name", default=Settings.scheduler_name, help="the pods to schedule")
    add("--gangs", choices=GANG_DIALECTS, default="volcano", help="the gang dialect")
    add("--shares", choices=SHARE_DIALECTS, default="volcano", help="the GPU share dialect")
    add("--dra", action=argparse.BooleanOptionalAction, default=False, help="allocate ResourceClaims")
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


def run(options: argparse.Namespace) -> None:
    settings = Settings(
        scheduler_name=options.scheduler_name,
        gangs=GANG_DIALECTS[options.gangs](),
        shares=SHARE_DIALECTS[options.shares](),
        dra=options.dra,
        node_lock=options.node_lock,
        lock_expiry=options.lock_expiry,
        rollback_grace=options.rollback_grace,
    )
    config = kube.load_config(options.kubeconfig)
    client = kube.Client(config)
    if options.leader_elect:
        lease = Lease(client, options.lease_namespace, options.scheduler_name, options.lease_seconds)
        lease.acquire()
        client = kube.Client(config, before_write=lease.wait_until_safe)
    Scheduler(client, settings).run()


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise argparse.ArgumentTypeError("must be a positive number of seconds")
    return float(text)
