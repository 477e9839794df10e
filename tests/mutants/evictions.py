"""Schedulers that evict in vain where preemption meets another rule, or that hold on to an earlier choice."""

from gpuconform_reference.scheduler import admission, victims
from gpuconform_reference.scheduler.cluster import Cluster
from mutants import leaks, mutant, replaces
from mutants.gangs import GPU
from mutants.pods import counting, knows_no_scheduling_gates

HAS_EVICTED, NOMINATED = {}, {}


@mutant("TXN-20", neighbour="TXN-09")
@replaces(victims.choose)
def evicts_nobody_else_while_a_victim_terminates(original, cluster, pod, *, rest):
    """As in kubernetes#92600."""
    if not HAS_EVICTED.get(pod.uid, set()).isdisjoint(cluster.ledger.assignments):
        return None
    eviction = original(cluster, pod, rest=rest)
    HAS_EVICTED[pod.uid] = {victim.pod.uid for victim in eviction.victims} if eviction else set()
    return eviction


@mutant("TXN-21", neighbour="TXN-06")
@replaces(victims.Search._is_eligible)
def takes_what_a_gang_can_spare_whatever_its_priority(original, self, victim):
    """As in volcano#2612."""
    gang = self.cluster.gangs[victim.pod.gang]
    is_spare = len(self.cluster.placed(gang)) > self.cluster.quorum(gang)
    return original(self, victim._replace(priority=self.priority - 1) if is_spare else victim)


mutant("TXN-22", neighbour="TXN-04", cases=("gated",))(knows_no_scheduling_gates)


@mutant("TXN-22", neighbour="TXN-04", cases=("not-selected", "cordoned", "lacks-cpu"))
@replaces(victims.Search._try)
def looks_only_at_gpus_when_it_chooses_victims(original, self, info, picks):
    pod, node = self.pod, info.node
    if GPU in pod.requests:
        self.pod, info.node = counting(pod, GPU.__eq__)._replace(selector={}), node._replace(taints=[])
    try:
        return original(self, info, picks)
    finally:
        self.pod, info.node = pod, node


@mutant("TXN-22", neighbour="TXN-04", cases=("on-two-nodes",))
@replaces(admission._make_room)
def adds_up_the_victims_of_all_nodes(original, cluster, transaction, pods, needed):
    original(cluster, transaction, pods, needed)
    if len(pods) == needed == 1 and not transaction.assignments:
        lower = list(filter(victims.Search(cluster, pods[0], pods)._is_eligible, cluster.ledger.assignments.values()))
        if 0 < pods[0].requests.get(GPU, 0) <= sum(each.pod.requests.get(GPU, 0) for each in lower):
            cluster.delete([each.pod for each in lower if GPU in each.pod.requests], "Evict", "evicted to make room")


@mutant("TXN-23", neighbour="TXN-03", cases=("free_room",))
@replaces(admission._attempt)
def preempts_before_it_allocates(original, cluster, gang, pods, needed):
    if not gang.memory.nominations and GPU in pods[0].requests:
        eviction = victims.choose(cluster, pods[0], rest=pods)
        for victim in eviction.victims if eviction else ():
            cluster.delete([victim.pod], "Evict", "evicted to make room")
    return original(cluster, gang, pods, needed)


@mutant("TXN-23", neighbour="TXN-03", cases=("no_gpu",))
@replaces(victims.Search.on)
def spares_none_of_the_victims_that_it_went_through(original, self, info):
    eviction = original(self, info)
    highest = max(each.priority for each in eviction.victims) if eviction else 0
    passed = [each for each in info.assignments.values() if self._is_eligible(each) and each.priority < highest]
    return eviction and eviction._replace(victims=passed + eviction.victims)


@mutant("TXN-24", neighbour="TXN-03", also=[leaks.keeps_leaks], cases=("no_longer",))
@replaces(Cluster.__init__)
def ends_a_nomination_only_by_a_bind_to_that_node(original, self, snapshot, memory, settings):
    for gang in memory.gangs.values():
        for uid, node in gang.nominations.items() if gang.holding_since else ():
            NOMINATED.setdefault(uid, node)
    nodes = {pod.uid: pod.node for pod in snapshot.pods}
    for uid, node in NOMINATED.items():
        if nodes.get(uid) not in ("", node):
            leaks.LEAKED[uid] = node, {GPU: 1000}
        elif nodes[uid]:
            NOMINATED[uid] = ""
    original(self, snapshot, memory, settings)


@mutant("SHARE-52", neighbour="SHARE-30")
@replaces(victims.Search._may_add)
def takes_one_victim_for_a_share(original, self, victim, picks):
    return not (picks and self.pod.ask) and original(self, victim, picks)


@mutant("TXN-30", neighbour="TXN-03")
@replaces(victims.Search.on)
def looks_for_victims_only_where_gpus_are_short(original, self, info):
    return original(self, info) if info.free_later(GPU) < self.pod.requests.get(GPU, 0) else None
