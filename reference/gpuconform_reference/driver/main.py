"""`gpuconform-reference dra-driver`: the command line."""

import argparse
import os
from pathlib import Path

import pynvml

from gpuconform_reference.driver.cards import DRIVER, discover
from gpuconform_reference.driver.claims import Claims
from gpuconform_reference.driver.files import CdiFiles, Checkpoint
from gpuconform_reference.driver.server import Server
from gpuconform_reference.driver.slices import Publisher
from gpuconform_reference.kube import Client, ConfigError, load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "NODE_NAME names the node."
    parser.add_argument("--kubelet-dir", type=Path, default=Path("/var/lib/kubelet"), help="as the kubelet sees it")
    parser.add_argument("--cdi-dir", type=Path, default=Path("/var/run/cdi"), help="where the runtime reads CDI files")


def run(options: argparse.Namespace) -> None:
    kubelet = options.kubelet_dir.absolute()
    if not (node := os.environ.get("NODE_NAME")):
        raise ConfigError("set NODE_NAME to the name of this node")
    if not (kubelet / "plugins_registry").is_dir():
        raise ConfigError(f"--kubelet-dir: {kubelet} has no folder plugins_registry")
    client, own = Client(load_config(options.kubeconfig)), kubelet / "plugins" / DRIVER
    try:
        cards = discover()
        for folder in (own, options.cdi_dir):
            folder.mkdir(parents=True, exist_ok=True)
    except pynvml.NVMLError as error:
        raise ConfigError(f"NVML: {error}") from None
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None
    if not cards:
        raise ConfigError("NVML lists no cards")
    server = Server(kubelet, Claims(client, node, cards, Checkpoint(own / "prepared.json"), CdiFiles(options.cdi_dir)))
    server.start()
    Publisher(client, node, cards).run()
