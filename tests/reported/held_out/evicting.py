"""Reported bugs in preemption and reclaim."""

from gpuconform_reference import resources
from gpuconform_reference.scheduler import admission, queues, victims
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.transaction import Transaction
from mutants import replaces
from reported import reported


@reported("volcano-sh/volcano@047700dfb")
@replaces(victims.Search._with_gangs)
def asks_of_each_victim_alone_whether_its_gang_can_spare_it(original, search, picks):
    """A gang with one member to spare loses several at once, and is left running below its minimum."""
    return list({each.pod.uid: each for pick in picks for each in original(search, [pick])}.values())


@reported("volcano-sh/volcano#3079")
@replaces(victims.Search.on)
def cannot_preempt_on_a_node_at_its_pod_limit(original, search, info):
    """An urgent pod evicts nobody on a node that has as many pods as it allows."""
    return original(search, info) if info.now.get("pods", 0) < info.capacity.get("pods", 0) else None


@reported("kubernetes-sigs/kueue@33b9efbfa3")
@replaces(queues.reclaimable)
def cannot_reclaim_with_a_request_of_zero(original, cluster, name, pods):
    """A pod that spells out a request of 0 for a resource of which its queue has its full part reclaims nothing."""
    weights = {queue: queues._queue(cluster, queue).weight for queue in {*cluster.demand, name}}
    named = {resource for pod in pods for _, requests in pod.containers for resource in requests}
    for resource in named - {resource for pod in pods for resource in pod.requests}:
        total = sum(node.allocatable.get(resource, 0) for node in cluster.snapshot.nodes)
        if total and cluster.ledger.used[name].get(resource, 0) * sum(weights.values()) >= total * weights[name]:
            return {}
    return original(cluster, name, pods)


@replaces(admission._attempt)
def notes_who_waits_within_its_queues_part(original, cluster, gang, pods, needed):
    state = original(cluster, gang, pods, needed)
    if state is GangState.NO_ROOM:
        queue, asked = cluster.queue_of(pods[0]), {}
        weights = {name: queues._queue(cluster, name).weight for name in {*cluster.demand, queue}}
        for pod in pods[:needed]:
            resources.add(asked, pod.requests)
        totals = {name: sum(node.allocatable.get(name, 0) for node in cluster.snapshot.nodes) for name in asked}
        if all(amount * sum(weights.values()) <= totals[name] * weights[queue] for name, amount in asked.items()):
            vars(cluster).setdefault("ahead", []).append((queue, asked.keys() - {"pods"}))
    return state


@reported("kubernetes-sigs/kueue@ba4628526e", also=[notes_who_waits_within_its_queues_part])
@replaces(victims.choose)
def does_not_preempt_behind_a_waiting_gang_of_another_queue(original, cluster, pod, **keywords):
    """While an earlier gang of another queue waits with nobody to evict, no later gang evicts for that resource."""
    for queue, asked in getattr(cluster, "ahead", ()):
        if queue != cluster.queue_of(pod) and asked & pod.requests.keys():
            return None
    return original(cluster, pod, **keywords)


@reported("kubernetes-sigs/kueue@b6f7a1c9cf")
@replaces(Transaction.pipeline)
def evicts_a_victims_twin_while_the_victim_lingers(original, transaction, pod, placement):
    """While a victim is still going, a later attempt evicts another of the same priority, queue and second."""
    cluster = transaction._cluster
    here = list(cluster.ledger.nodes[placement.node].assignments.values())
    search = victims.Search(cluster, pod, [pod])
    if not transaction.victims:
        going = {(each.priority, each.queue, each.pod.bound_at) for each in here if each.pod.uid in cluster.deleting}
        for each in here:
            if (each.priority, each.queue, each.pod.bound_at) in going and search._is_eligible(each):
                for victim in search._with_gangs([each]):
                    transaction.evict(victim)
                break
    original(transaction, pod, placement)
