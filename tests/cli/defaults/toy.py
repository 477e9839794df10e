"""`python toy.py HABIT...`: binds each pod to the first node that has room for it. It knows no gangs."""

import json
import os
import sys
import time
from pathlib import Path

from kubernetes import client, config

HABITS = sys.argv[1:]
FATAL = set()


def listed(call):
    return json.loads(call(_preload_content=False).data)["items"]


def gpus_of(pod):
    return int(pod["spec"]["containers"][0]["resources"]["limits"].get("nvidia.com/gpu", 0))


def fits(pod, node, pods):
    used = sum(gpus_of(each) for each in pods if each["spec"].get("nodeName") == node["metadata"]["name"])
    is_selected = pod["spec"]["nodeSelector"].items() <= node["metadata"]["labels"].items()
    return is_selected and used + gpus_of(pod) <= int(node["status"]["allocatable"].get("nvidia.com/gpu", 0))


def schedule(core, turn):
    pods, nodes = listed(core.list_pod_for_all_namespaces), listed(core.list_node)
    fatal = {node["metadata"]["name"] for node in nodes if "toy/fatal" in node["metadata"]["labels"]}
    if "exits-when-a-node-goes" in HABITS and FATAL - fatal:
        time.sleep(1)
        sys.exit("panic: a node is gone")
    FATAL.update(fatal)
    for pod in (each for each in pods if not each["spec"].get("nodeName")):
        metadata = pod["metadata"]
        if "slow-gpu-cycle" in HABITS and gpus_of(pod) and not turn:
            continue
        if "exits-on-a-gang" in HABITS and "gang" in metadata["name"]:
            sys.exit("panic: gangs are not implemented")
        if "exits-once" in HABITS and gpus_of(pod) and not Path("has-exited").exists():
            Path("has-exited").touch()
            sys.exit("panic: the cache is cold")
        if node := next((each for each in nodes if fits(pod, each, pods)), None):
            pod["spec"]["nodeName"] = node["metadata"]["name"]
            told = {"toy/told": json.dumps(HABITS) + Path(os.environ["KUBECONFIG"]).read_text()}
            binding = {
                "metadata": {"name": metadata["name"], "annotations": told if "tells" in HABITS else {}},
                "target": {"name": node["metadata"]["name"]},
            }
            try:
                core.create_namespaced_pod_binding(
                    metadata["name"], metadata["namespace"], binding, _preload_content=False
                )
            except client.ApiException as error:
                print(error.reason, flush=True)


if __name__ == "__main__":
    if "tells" in HABITS:
        print(sys.argv, dict(os.environ), flush=True)
    config.load_kube_config()
    api = client.CoreV1Api()
    next_turn = 0
    while True:
        if turn := time.monotonic() > next_turn:
            next_turn = time.monotonic() + 3
        schedule(api, turn)  # it exits when the API server is gone
        if "chatters" in HABITS:
            print("x" * 100_000, flush=True)
        time.sleep(0.05)
