"""The command `gpuconform-reference device-plugin`."""

import argparse
import os
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import pynvml

from gpuconform_reference.kube import ConfigError, connect
from gpuconform_reference.plugin.cards import Card, Health, discover
from gpuconform_reference.plugin.hami import Hami
from gpuconform_reference.plugin.handshake import Dialect
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Aliyun, Volcano


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpuconform-reference device-plugin", epilog="NODE_NAME names the node.")
    parser.add_argument("--shares", choices=["volcano", "aliyun", "hami"], default="volcano", help="the dialect")
    parser.add_argument("--unit-mib", type=int, default=1024, help="the unit of memory requests, except under hami")
    parser.add_argument("--kubelet-dir", type=Path, default=Path("/var/lib/kubelet/device-plugins"))
    parser.add_argument("--kubeconfig")
    options = parser.parse_args(argv)
    if options.unit_mib < 1:
        parser.error("--unit-mib must be at least 1")
    if not os.environ.get("NODE_NAME"):
        parser.error("set NODE_NAME to the name of this node")
    if not options.kubelet_dir.is_dir():
        parser.error(f"--kubelet-dir: {options.kubelet_dir} is not a folder")
    return options


def _dialect(options: argparse.Namespace, cards: list[Card]) -> Dialect:
    if not cards:
        raise ConfigError("NVML lists no cards")
    if options.shares == "hami":
        return Hami(cards)
    return Aliyun(cards, options.unit_mib) if options.shares == "aliyun" else Volcano(cards, options.unit_mib)


def main(argv: Sequence[str]) -> int:
    options = _parse(argv)
    # There is nothing to save, and the first process of a container ignores a signal that has no handler.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    client = connect(options.kubeconfig)
    try:
        cards = discover()
        health = Health(cards)
    except pynvml.NVMLError as error:
        raise ConfigError(f"NVML: {error}") from None
    dialect = _dialect(options, cards)
    node = Node(client, os.environ["NODE_NAME"], dialect, health)
    health.listeners.append(node.wake.set)
    upkeep = threading.Thread(target=node.keep_up, name="upkeep", daemon=True)
    upkeep.start()
    folder = options.kubelet_dir.absolute()
    servers = [Server(folder, resource, ids, node, health) for resource, ids in dialect.devices().items()]
    while upkeep.is_alive():
        for server in servers:
            server.stay_registered()
        time.sleep(0.1)
    os._exit(1)  # the open streams would keep a plugin that no longer works from exiting
