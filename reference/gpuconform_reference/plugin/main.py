"""`gpuconform-reference device-plugin`: the command line."""

import argparse
import logging
import os
import threading
import time
from pathlib import Path

import pynvml

from gpuconform_reference.kube import Client, ConfigError, load_config
from gpuconform_reference.plugin.cards import Card, Health, discover
from gpuconform_reference.plugin.hami import Hami
from gpuconform_reference.plugin.handshake import Dialect
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Aliyun, Volcano

SCAN_PERIOD = 0.5

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "NODE_NAME names the node."
    parser.add_argument("--shares", choices=["volcano", "aliyun", "hami"], default="volcano", help="the dialect")
    parser.add_argument("--unit-mib", type=int, default=1024, help="the unit of memory requests, except under hami")
    parser.add_argument("--kubelet-dir", type=Path, default=Path("/var/lib/kubelet/device-plugins"))


def run(options: argparse.Namespace) -> None:
    if options.unit_mib < 1:
        raise ConfigError("--unit-mib must be at least 1")
    if not os.environ.get("NODE_NAME"):
        raise ConfigError("set NODE_NAME to the name of this node")
    if not options.kubelet_dir.is_dir():
        raise ConfigError(f"--kubelet-dir: {options.kubelet_dir} is not a folder")
    client = Client(load_config(options.kubeconfig))
    try:
        cards = discover()
        health = Health(cards)
    except pynvml.NVMLError as error:
        raise ConfigError(f"NVML: {error}") from None
    dialect = _dialect(options, cards)
    node = Node(client, os.environ["NODE_NAME"], dialect, health)
    health.listeners.append(node.wake.set)
    threading.Thread(target=node.keep_node_current, daemon=True).start()
    folder = options.kubelet_dir.absolute()
    servers = {resource: Server(folder, resource, ids, node, health) for resource, ids in dialect.devices().items()}
    threading.Thread(target=_follow_cards, args=(options, cards, health, node, servers), daemon=True).start()
    while True:
        for server in servers.values():
            server.stay_registered()
        time.sleep(0.1)


def _follow_cards(
    options: argparse.Namespace, cards: list[Card], health: Health, node: Node, servers: dict[str, Server]
) -> None:
    """NVML has no event for a card that comes or returns."""
    while True:
        time.sleep(SCAN_PERIOD)
        try:
            health.look_again()
        except pynvml.NVMLError as error:
            log.warning("looking for cards: %s", error)
        if health.cards != cards:
            cards = health.cards
            dialect = _dialect(options, cards)
            node.use(dialect)  # first, so that no card is offered before it can be granted
            for resource, ids in dialect.devices().items():
                servers[resource].offer(ids)


def _dialect(options: argparse.Namespace, cards: list[Card]) -> Dialect:
    if not cards:
        raise ConfigError("NVML lists no cards")
    if options.shares == "hami":
        return Hami(cards)
    return Aliyun(cards, options.unit_mib) if options.shares == "aliyun" else Volcano(cards, options.unit_mib)
