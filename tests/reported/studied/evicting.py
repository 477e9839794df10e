"""Reported bugs in preemption and reclaim."""

import sys
from collections import Counter
from itertools import takewhile

from gpuconform_reference import resources
from gpuconform_reference.fields import dig
from gpuconform_reference.scheduler import fitting, rounds, victims
from gpuconform_reference.scheduler.cards import volcano
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writes import Patch
from mutants import replaces
from reported import reported

_nominating, _phantoms = {}, {}


@replaces(rounds.decide)
def keeps_a_nomination_that_could_not_be_written(original, snapshot, *rest):
    present = {f"{pod.path}/status": pod for pod in snapshot.pods}
    for write in snapshot.failed:
        if isinstance(write, Patch) and write.path in _nominating and write.path not in present:
            pod, node = _nominating.pop(write.path)
            _phantoms[pod.uid] = pod, node
    writes, memory = original(snapshot, *rest)
    for write in writes:
        if isinstance(write, Patch) and (node := dig(write.body, "status", "nominatedNodeName")):
            _nominating[write.path] = present[write.path], node
    return writes, memory


@reported("kubernetes/kubernetes#102339", also=[keeps_a_nomination_that_could_not_be_written])
@replaces(fitting.fit)
def holds_room_for_a_preemptor_deleted_in_mid_attempt(original, cluster, pod, node, free):
    """A preemptor that is deleted just before its nomination is written keeps the room from all but higher pods."""
    held = [each.requests for each, name in _phantoms.values() if name == node.name and each.priority >= pod.priority]
    return original(cluster, pod, node, lambda name: free(name) - sum(requests.get(name, 0) for requests in held))


@reported("volcano-sh/volcano@98f47f5d3")
@replaces(victims.choose)
def reclaims_on_nodes_that_it_then_passes_over(original, cluster, pod, *, rest):
    """A reclaim also evicts pods on the nodes that were tried first and turned out too small."""
    eviction = original(cluster, pod, rest=rest)
    if not eviction:
        return None
    search = victims.Search(cluster, pod, rest)
    if not any(victim.queue in search.excess for victim in eviction.victims):
        return eviction
    taken = {victim.pod.uid: victim for victim in eviction.victims}
    for info in takewhile(lambda info: info.node.name != eviction.placement.node, cluster.ledger.nodes.values()):
        if isinstance(fitting.fit(cluster, pod, info.node, lambda _: sys.maxsize), str) or search.on(info):
            continue
        picks = []
        for each in info.assignments.values():
            if each.queue in search.excess and search._is_eligible(each) and search._may_add(each, picks):
                picks.append(each)
        taken |= {victim.pod.uid: victim for victim in search._with_gangs(picks)}
    return eviction._replace(victims=list(taken.values()))


@reported("volcano-sh/volcano@3e7386508")
@replaces(victims.Search.on)
def reclaims_as_if_nothing_were_idle(original, search, info):
    """A reclaim evicts until the victims alone cover the request, though part of it was free on the node."""
    eviction = original(search, info)
    if not eviction or not any(victim.queue in search.excess for victim in eviction.victims):
        return eviction
    picks = list(eviction.victims)
    for each in sorted(filter(search._is_eligible, info.assignments.values()), key=search._order):
        here = [pick.pod.requests for pick in picks if pick.node == info.node.name]
        short = any(sum(one.get(name, 0) for one in here) < need for name, need in search.pod.requests.items())
        if short and each.queue in search.excess and each not in picks and search._may_add(each, picks):
            picks = search._with_gangs([*picks, each])
    return eviction._replace(victims=picks)


@reported("volcano-sh/volcano@4659159e0")
@replaces(victims.Search.on)
def spares_the_lowest_victim_first(original, search, info):
    """Where either of two victims could be spared, the one of lower priority stays and the higher one is evicted."""
    eviction = original(search, info)
    if not eviction or any(victim.queue in search.excess for victim in eviction.victims):
        return eviction
    picks = []
    for each in sorted(filter(search._is_eligible, info.assignments.values()), key=search._order):
        if search._may_add(each, picks) and not (picks and search._try(info, picks)):
            picks.append(each)
    for each in picks[:-1]:
        fewer = [pick for pick in picks if pick is not each]
        picks = fewer if search._try(info, fewer) else picks
    return search._try(info, picks)


@reported("volcano-sh/volcano@61c31eb86")
@replaces(Transaction.discard)
def leaves_a_spared_victim_marked_as_going(original, transaction):
    """Behind a gang whose preemption is called off, a smaller preemptor waits for room that nobody is freeing."""
    original(transaction)
    for victim in transaction.victims:
        info = transaction._cluster.ledger.nodes.get(victim.node)
        if info and not info.assignments[victim.pod.uid].leaving:
            info.assignments[victim.pod.uid] = victim
            resources.add(info.later, victim.charge, -1)


@reported("NVIDIA/KAI-Scheduler@ca8aaaa2")
@replaces(victims.Search._is_eligible)
def takes_from_an_elastic_gang_only_once(original, search, victim):
    """A gang waits for ever if two of its members each need a spare member of the same elastic gang."""
    cluster = search.cluster
    siblings = filter(None, (cluster.ledger.assignments.get(pod.uid) for pod in cluster.gangs[victim.pod.gang].members))
    already_picked = any(each.leaving and not cluster.is_leaving(each.pod) for each in siblings)
    return not already_picked and original(search, victim)


@reported("NVIDIA/KAI-Scheduler@41028299")
@replaces(victims.Search.on)
def crashes_on_reclaiming_fewer_than_a_gangs_minimum(original, search, info):
    """The scheduler crashes when a reclaim takes spare members of an elastic gang, fewer of them than its minimum."""
    eviction = original(search, info)
    reclaimed = [victim.pod.gang for victim in eviction.victims if victim.queue in search.excess] if eviction else []
    for key, count in Counter(reclaimed).items():
        if count < search.cluster.quorum(search.cluster.gangs[key]):
            sys.exit(f"gang {key} has too few victims to take its minimum from")
    return eviction


@reported("NVIDIA/KAI-Scheduler@1c0905b4")
@replaces(victims.Search._try)
def sees_no_card_freed_by_evicting_memory_shares(original, search, info, picks):
    """A pod that wants a whole card never gets one from victims that ask for GPU memory."""
    counted = [pick for pick in picks if volcano.MEMORY not in pick.pod.requests]
    if volcano.NUMBER in search.pod.requests and counted != picks and not original(search, info, counted):
        return None
    return original(search, info, picks)
