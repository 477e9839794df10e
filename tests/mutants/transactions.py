"""Schedulers that break a rule about transactions: discard, preemption, reclaim and rollback."""

from contextlib import suppress

from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import admission, fitting, queues, removal, reporting, victims
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.ledger import Stage
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writer import Writer
from mutants import leaks, mutant, replaces

NO_VICTIM, WAITING_SINCE = {}, {}


def evict_all_the_same(cluster, transaction, which=lambda victim: True):
    for victim in filter(which, transaction.victims):
        cluster.delete([victim.pod], "Evict", "evicted to make room")


@mutant("TXN-01", neighbour="TXN-03")
@mutant("TXN-06", neighbour="TXN-03", cases=("equal",))
@replaces(victims.Search._is_eligible)
def preempts_pods_of_equal_priority(original, self, victim):
    return original(self, victim._replace(priority=victim.priority - 1))


@mutant("TXN-02", neighbour="GANG-01", also=[leaks.keeps_leaks])
@replaces(Transaction.discard)
def discard_forgets_the_first_step_in_the_nodes_sums(original, self):
    original(self)
    for assignment in self.assignments[:1]:
        leaks.leak(assignment)


@mutant("TXN-03", neighbour="TXN-01", cases=("is_admitted",))
@replaces(victims.choose)
def preempts_only_for_single_pods(original, cluster, pod, *, rest):
    return original(cluster, pod, rest=rest) if len(cluster.gangs[pod.gang].members) == 1 else None


@mutant("TXN-03", neighbour="TXN-11", cases=("protector",))
@replaces(victims.Search.on)
def remembers_that_a_node_has_no_victim_until_that_node_changes(original, self, info):
    question, node = (self.pod.uid, info.node.name), (info.node, dict(info.assignments))
    eviction = None if NO_VICTIM.get(question) == node else original(self, info)
    if eviction is None:
        NO_VICTIM[question] = node
    return eviction


@mutant("TXN-04", neighbour="TXN-03")
@replaces(Transaction.discard)
def preemption_is_not_undone(original, self):
    original(self)
    evict_all_the_same(self._cluster, self, lambda victim: victim.queue == self.assignments[0].queue)


@mutant("TXN-05", neighbour="GANG-11")
@replaces(admission.admit)
def makes_room_for_members_as_they_arrive(original, cluster, gang):
    state = original(cluster, gang)
    if state is GangState.INCOMPLETE:
        transaction, pods = Transaction(cluster), cluster.pending(gang)
        admission._make_room(cluster, transaction, pods, len(pods))
        evict_all_the_same(cluster, transaction)
    return state


@mutant("TXN-06", neighbour="TXN-01", cases=("higher",))
@replaces(victims.Search._is_eligible)
def priority_only_orders_the_victims(original, self, victim):
    return victim.priority != self.priority and original(self, victim._replace(priority=self.priority - 1))


@mutant("TXN-07", neighbour="TXN-03")
@replaces(Cluster.class_of)
def ignores_the_preemption_policy(original, self, pod):
    return original(self, pod)._replace(preempts=True)


@mutant("TXN-08", neighbour="GANG-02")
@replaces(Transaction.commit)
def binds_the_members_that_need_not_wait(original, self):
    original(self)
    for each in self.assignments:
        if each.stage is Stage.RESERVED:
            self._cluster.ledger.put(each.pod.uid, each._replace(stage=Stage.QUEUED))


@mutant("TXN-09", neighbour="TXN-03")
@replaces(fitting.find)
def overlooks_the_room_that_is_being_freed(original, cluster, pod, *, later):
    return None if later else original(cluster, pod, later=False)


@mutant("TXN-10", neighbour="TXN-03")
@replaces(Transaction.commit)
def holds_no_room_while_the_victims_go(original, self):
    original(self)
    for each in self.assignments if self.must_wait else ():
        self._cluster.ledger.put(each.pod.uid, None)


@mutant("TXN-11", neighbour="TXN-03", cases=("goes_whole",))
@replaces(victims.Search._with_gangs)
def takes_single_members_out_of_a_gang(original, self, picks):
    return list(picks)


@mutant("TXN-12", neighbour="TXN-03")
@replaces(queues._stays_within)
def reclaims_only_strictly_below_the_share(original, share, used, more):
    return used + more < share


@mutant("TXN-13", neighbour="TXN-04", cases=("fits_no_nodes",))
@replaces(Transaction.discard)
def reclaim_is_not_undone(original, self):
    original(self)
    evict_all_the_same(self._cluster, self, lambda victim: victim.queue != self.assignments[0].queue)


@mutant("TXN-13", neighbour="TXN-12", also=[reclaim_is_not_undone])
@replaces(victims.choose)
def reclaims_pod_by_pod(original, cluster, pod, *, rest):
    return original(cluster, pod, rest=[pod])


@mutant("TXN-14", neighbour="TXN-03")
@replaces(reporting._set_condition)
def keeps_nominations_to_itself(original, cluster, pod, message, nominated):
    original(cluster, pod, message, "")


@mutant("TXN-15", neighbour="GANG-01")
@replaces(Writer._bind)
def takes_a_refused_binding_for_done(original, self, bind):
    with suppress(ApiError):
        original(self, bind)


@mutant("TXN-16", neighbour="TXN-15")
@replaces(removal.note_failure)
def each_failure_starts_the_grace_again(original, cluster, gang):
    gang.remember(failures=(cluster.now, cluster.now))


@mutant("TXN-17", neighbour="TXN-12")
@replaces(queues._stays_within)
def reclaims_while_below_the_share_even_to_go_above_it(original, share, used, more):
    return used < share


@mutant("TXN-17", neighbour="TXN-12", also=[reclaims_while_below_the_share_even_to_go_above_it], deadline=8)
@replaces(victims.choose)
def evicts_for_ever_with_a_pause_between(original, cluster, pod, *, rest):
    eviction = original(cluster, pod, rest=rest)
    if eviction and cluster.now - WAITING_SINCE.setdefault(pod.uid, cluster.now) < 2:
        return None
    return eviction


@mutant("TXN-18", neighbour="TXN-03")
@replaces(Writer._delete)
def takes_a_refused_eviction_for_done(original, self, delete):
    with suppress(ApiError):
        original(self, delete)
