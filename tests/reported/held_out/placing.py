"""Reported bugs in following pods, nodes and groups, and in placing them."""

import sys

from gpuconform_reference.scheduler import admission, fitting
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.ledger import Stage
from mutants import replaces
from reported import reported


@reported("volcano-sh/volcano@db256af9b")
@replaces(admission._attempt)
def stops_at_the_first_gang_without_room(original, cluster, gang, *rest):
    """While one gang finds no room for its minimum, nothing behind it is placed, however much is free."""
    if getattr(cluster, "stopped", False):
        return GangState.NO_ROOM
    state = original(cluster, gang, *rest)
    cluster.stopped = state is GangState.NO_ROOM and len(cluster.placed(gang)) < cluster.quorum(gang)
    return state


@reported("volcano-sh/volcano@518da3339")
@replaces(Cluster._add_pod)
def crashes_when_a_node_loses_a_gpu_in_use(original, cluster, pod, *rest):
    """The scheduler crashes when a node's allocatable falls below what its bound pods hold."""
    original(cluster, pod, *rest)
    if not pod.finished and (info := cluster.ledger.nodes.get(pod.node)):
        bound = [each.pod.requests for each in info.assignments.values() if each.stage is Stage.BOUND]
        for name in pod.requests.keys() - {"pods"}:
            if sum(requests.get(name, 0) for requests in bound) > info.node.allocatable.get(name, 0):
                sys.exit(f"the idle {name} of node {pod.node} is negative")


FLUSH_SECONDS = 300
_turned_away = {}


@reported("kubernetes/kubernetes#127427")
@replaces(fitting.fit)
def does_not_retry_a_pod_that_comes_to_tolerate_a_cordon(original, cluster, pod, node, free):
    """A pod that a cordon kept out waits five more minutes after it has been given the toleration."""
    key = pod.uid, node.name
    if key in _turned_away:
        reason, seen, until = _turned_away[key]
        if seen == (node.taints, node.labels) and cluster.now < until:
            return reason
    result = original(cluster, pod, node, free)
    if isinstance(result, str) and "node.kubernetes.io/unschedulable" in result:
        _turned_away[key] = result, (node.taints, node.labels), cluster.now + FLUSH_SECONDS
    return result
