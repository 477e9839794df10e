"""A toy gang scheduler, so that this example has something to test. It polls, and never preempts."""

import collections
import copy
import time

from kubernetes import client, config
from kubernetes.utils import parse_quantity

CREW = "acme.example/crew"


def amounts(*tables):
    total = collections.Counter()
    for table in tables:
        total.update({name: parse_quantity(value) for name, value in (table or {}).items()})
    return total


def needs(pod):
    return amounts(*(each.resources.requests for each in pod.spec.containers))


def may_use(pod, node):
    selected = (pod.spec.node_selector or {}).items() <= (node.metadata.labels or {}).items()
    tolerated = {each.key for each in pod.spec.tolerations or ()}
    return selected and not node.spec.unschedulable and all(each.key in tolerated for each in node.spec.taints or ())


def seat(pods, nodes, free):
    """Returns a seat for each pod that finds one, and the room that is then left. The emptiest node is filled first."""
    seats, left = [], copy.deepcopy(free)
    nodes = sorted(nodes, key=lambda node: -free[node.metadata.name]["nvidia.com/gpu"])
    for pod in pods:
        usable = (node.metadata.name for node in nodes if may_use(pod, node))
        if name := next((name for name in usable if not needs(pod) - +left[name]), None):
            seats.append((pod, name))
            left[name].subtract(needs(pod))
    return seats, left


def schedule(core, custom):
    pods, nodes = core.list_pod_for_all_namespaces().items, core.list_node().items
    crews = custom.list_cluster_custom_object("acme.example", "v1", "crews")["items"]
    sizes = {(each["metadata"]["namespace"], each["metadata"]["name"]): each["spec"]["size"] for each in crews}
    free = collections.defaultdict(amounts, {node.metadata.name: amounts(node.status.allocatable) for node in nodes})
    bound, waiting = collections.Counter(), collections.defaultdict(list)
    for pod in pods:
        crew = (pod.metadata.labels or {}).get(CREW)
        key = (pod.metadata.namespace, crew or f"pod/{pod.metadata.name}")
        if not crew:
            sizes[key] = 1
        if pod.spec.node_name and pod.status.phase not in ("Succeeded", "Failed"):
            free[pod.spec.node_name].subtract(needs(pod))
            bound[key] += not pod.metadata.deletion_timestamp
        elif not pod.spec.node_name and pod.spec.scheduler_name == "acme":
            waiting[key].append(pod)
    born = {key: min(pod.metadata.creation_timestamp for pod in pods) for key, pods in waiting.items()}
    for key in sorted(born.keys() & sizes.keys(), key=lambda key: (-bound[key], born[key], key)):  # half-bound first
        seats, left = seat(waiting[key], nodes, free)
        if bound[key] + len(seats) >= sizes[key]:
            free = left
            for pod, node in seats:
                bind(core, pod, node)


def bind(core, pod, node):
    name, namespace = pod.metadata.name, pod.metadata.namespace
    binding = {"metadata": {"name": name, "uid": pod.metadata.uid}, "target": {"name": node}}
    try:
        # The client cannot parse the answer to a Binding, so it is not asked to.
        core.create_namespaced_pod_binding(name, namespace, binding, _preload_content=False).read()
        print(f"bound {name} to {node}", flush=True)
    except client.ApiException as error:
        print(f"could not bind {name}: {error.reason}", flush=True)


if __name__ == "__main__":
    config.load_kube_config()  # the kit sets KUBECONFIG
    apis = client.CoreV1Api(), client.CustomObjectsApi()
    while True:
        schedule(*apis)
        time.sleep(0.1)
