"""Schedulers that break a rule about gangs."""

from gpuconform_reference.scheduler import admission, fitting, objects, removal, reporting, rounds
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState, Spec
from gpuconform_reference.scheduler.ledger import Assignment, NodeInfo, Placement, Stage
from gpuconform_reference.scheduler.shell import Scheduler
from gpuconform_reference.scheduler.transaction import Transaction
from gpuconform_reference.scheduler.writes import Bind
from mutants import PFNET, leaks, mutant, replaces

GPU = "nvidia.com/gpu"
FIRST_SEEN, FIRST_SPECS, PARKED, TIMEOUTS, HELD = {}, {}, {}, {}, {}
FIRST_LIST = []


def gpus(pods):
    return sum(pod.requests.get(GPU, 0) for pod in pods)


def active(gang):
    return [pod for pod in gang.members if pod.active]


def commit_short_quorum(attempt, cluster, gang, pods, needed, *, seems_to_fit):
    """Whoever finds room is bound, as long as some cheaper test of the others says that the gang fits."""
    trial = Transaction(cluster)
    unplaced = admission._allocate(cluster, trial, pods, needed)
    is_enough = trial.assignments and seems_to_fit(unplaced)
    trial.discard()
    return attempt(cluster, gang, pods, len(trial.assignments) if is_enough else needed)


def admit_unless_parked(admit, cluster, gang, *, wakes):
    """A gang that found no room is tried again only when its members change, or `wakes(last round, this round)`."""
    members, before = PARKED.pop(gang.key, (None, None))
    is_parked = members == gang.memory.members and not wakes(before, cluster)
    state = GangState.NO_ROOM if is_parked else admit(cluster, gang)
    if state is GangState.NO_ROOM:
        PARKED[gang.key] = gang.memory.members, cluster
    return state


def is_overdue(cluster, gang):
    """Counts the timeout from the gang's first member, and not from the start of an attempt."""
    timeout = gang.members[0].spec.timeout
    return timeout is not None and cluster.now - FIRST_SEEN.setdefault(gang.key, cluster.now) > timeout


@mutant("GANG-01", neighbour="GANG-11")
@replaces(fitting.fit)
def never_takes_a_nodes_last_gpu(original, cluster, pod, node, free):
    return original(cluster, pod, node, lambda name: free(name) - 1)


@mutant("GANG-02", neighbour="GANG-01")
@replaces(admission._attempt)
def commits_a_quorum_that_is_one_short(original, cluster, gang, pods, needed):
    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=lambda rest: len(rest) == 1)


@mutant("GANG-03", neighbour="GANG-06", cases=("node_is_added",))
@replaces(admission.admit)
def a_new_node_wakes_nobody(original, cluster, gang):
    def room_was_freed(before, after):
        bound = {uid for uid, each in before.ledger.assignments.items() if not each.tentative}
        return not bound <= after.ledger.assignments.keys()

    return admit_unless_parked(original, cluster, gang, wakes=room_was_freed)


@mutant("GANG-04", neighbour="GANG-07")
@replaces(rounds.decide)
def keys_its_queue_of_binds_by_gang(original, snapshot, memory, settings):
    writes, memory = original(snapshot, memory, settings)
    binds = {write.pod.gang: write for write in writes if isinstance(write, Bind)}
    return [*binds.values(), *(write for write in writes if not isinstance(write, Bind))], memory


@mutant("GANG-05", neighbour="GANG-02")
@replaces(admission._attempt)
def compares_the_gang_with_the_empty_cluster(original, cluster, gang, pods, needed):
    total = sum(node.allocatable.get(GPU, 0) for node in cluster.snapshot.nodes)
    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=lambda _: gpus(pods) <= total)


@mutant("GANG-03", neighbour="GANG-02", cases=("blocker_is_removed",))
@mutant("GANG-06", neighbour="GANG-02")
@replaces(admission.admit)
def freed_room_wakes_nobody(original, cluster, gang):
    def a_node_changed(before, after):
        return before.snapshot.nodes != after.snapshot.nodes

    return admit_unless_parked(original, cluster, gang, wakes=a_node_changed)


@mutant("GANG-07", neighbour="GANG-11", cases=("burst",))
@replaces(Assignment.charge)
def counts_a_pod_only_once_the_watch_shows_it_bound(original, self):
    return original(self) if self.stage is Stage.BOUND else {}


@mutant("GANG-07", neighbour="GANG-02", cases=("another_scheduler",))
@replaces(Cluster._add_pod)
def watches_only_its_own_pods(original, self, pod, memory):
    if pod.ours:
        original(self, pod, memory)


@mutant("GANG-07", neighbour="GANG-02", cases=("terminating",))
@replaces(NodeInfo.free_now)
def frees_a_pods_room_when_its_deletion_starts(original, self, name):
    return self.free_later(name)


@mutant("GANG-09", neighbour="GANG-08")
@replaces(Transaction.discard)
def holds_room_for_a_gang_that_cannot_fit(original, self):
    pass


@mutant("GANG-08", neighbour="GANG-02", also=[holds_room_for_a_gang_that_cannot_fit, leaks.keeps_leaks])
@replaces(Cluster.__init__)
def releases_holds_only_for_pods_that_still_exist(original, self, snapshot, memory, settings):
    existing = {pod.uid for pod in snapshot.pods if pod.active}
    for gang in memory.gangs.values():
        for uid in gang.nominations.keys() - existing if gang.holding_since else ():
            leaks.LEAKED[uid] = gang.nominations[uid], {GPU: 1000}
    original(self, snapshot, memory, settings)


@replaces(Cluster.__init__)
def keeps_a_deleted_gangs_holds_until_its_timeout(original, self, snapshot, memory, settings):
    TIMEOUTS.update((pod.uid, pod.spec.timeout) for pod in snapshot.pods if pod.spec and pod.spec.timeout)
    existing = {pod.uid for pod in snapshot.pods if pod.active}
    for gang in memory.gangs.values():
        for uid in gang.nominations.keys() & TIMEOUTS.keys() - existing if gang.holding_since else ():
            HELD[uid] = gang.nominations[uid], gang.holding_since + TIMEOUTS[uid]
    original(self, snapshot, memory, settings)
    for node, until in HELD.values():
        leaks.charge(self, node, {GPU: 1000 * (snapshot.now < until)})


@mutant("GANG-10", neighbour="GANG-01", target=PFNET)
@replaces(removal._should_roll_back)
def the_timeout_is_not_cancelled_on_admission(original, cluster, gang):
    return is_overdue(cluster, gang)


@mutant("GANG-11", neighbour="GANG-01")
@replaces(Cluster.quorum)
def the_quorum_is_capped_by_the_members_that_exist(original, self, gang):
    return min(original(self, gang), len(active(gang)))


@mutant("GANG-12", neighbour="GANG-11", target=PFNET, cases=("two-names]",))
@replaces(objects.pod)
def counts_the_members_of_a_whole_namespace(original, obj, settings):
    pod = original(obj, settings)
    return pod if pod.plain else pod._replace(gang=f"{pod.namespace}/any")


@mutant("GANG-12", neighbour="GANG-11", target=PFNET, cases=("two-namespaces",))
@replaces(objects.pod)
def knows_a_gang_by_its_name_alone(original, obj, settings):
    pod = original(obj, settings)
    return pod._replace(gang=pod.gang.rpartition("/")[2])


@mutant("GANG-13", neighbour="GANG-02")
@replaces(admission._attempt)
def adds_up_free_gpus_across_nodes(original, cluster, gang, pods, needed):
    def total_is_enough(rest):
        return gpus(rest) <= sum(info.free_now(GPU) for info in cluster.ledger.nodes.values())

    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=total_is_enough)


@mutant("GANG-14", neighbour="GANG-02", target=PFNET)
@replaces(admission._attempt)
def binds_members_singly_after_the_timeout(original, cluster, gang, pods, needed):
    return original(cluster, gang, pods, 1 if is_overdue(cluster, gang) else needed)


@mutant("GANG-15", neighbour="GANG-03", target=PFNET)
@replaces(admission._has_timed_out)
def gives_a_gang_up_at_its_timeout(original, cluster, gang):
    return is_overdue(cluster, gang)


@mutant("GANG-16", neighbour="GANG-07", cases=("just_its_minimum",))
@replaces(Cluster.quorum)
def wants_more_than_the_minimum(original, self, gang):
    quorum = original(self, gang)
    return quorum + (quorum > 1)


@mutant("GANG-16", neighbour="GANG-01", cases=("members_all_exist",))
@replaces(Cluster.quorum)
def needs_room_for_every_member(original, self, gang):
    return max(original(self, gang), len(active(gang)))


@mutant("GANG-17", neighbour="GANG-20", target=PFNET)
@replaces(admission.admit)
def takes_a_surplus_member_for_a_replacement(original, cluster, gang):
    state = original(cluster, gang)
    return admission._attempt(cluster, gang, cluster.pending(gang), 1) if state is GangState.FULL else state


@mutant("GANG-18", neighbour="GANG-01")
@replaces(Cluster.spec_of)
def takes_a_pod_with_no_group_object_for_a_plain_one(original, self, pod):
    return original(self, pod) or Spec()


@mutant("GANG-19", neighbour="GANG-11", target=PFNET)
@replaces(admission._obstacle)
def takes_the_largest_size_that_a_member_declares(original, cluster, gang, *, exact):
    obstacle = original(cluster, gang, exact=exact)
    return None if obstacle is GangState.DISAGREES else obstacle


@mutant("GANG-20", neighbour="GANG-11")
@replaces(admission.admit)
def running_members_do_not_count(original, cluster, gang):
    return GangState.INCOMPLETE if len(cluster.pending(gang)) < cluster.quorum(gang) else original(cluster, gang)


@mutant("GANG-21", neighbour="GANG-20", target=PFNET)
@replaces(Scheduler._note_deletion)
def cascades_only_from_a_forced_deletion(original, self, old, new):
    if new is None:
        original(self, old, new)


@mutant("GANG-22", neighbour="GANG-11")
@replaces(Cluster.is_leaving)
def counts_a_terminating_member(original, self, pod):
    return bool(pod.node) and original(self, pod)


@mutant("GANG-23", neighbour="GANG-02")
@replaces(reporting._set_gang_status)
def writes_a_status_only_once_admitted(original, cluster, gang, state):
    if gang.memory.admitted:
        original(cluster, gang, state)


@mutant("GANG-23", neighbour="GANG-02", cases=("admitted",))
@replaces(reporting._set_gang_status)
def writes_a_status_only_while_members_wait(original, cluster, gang, state):
    if not gang.memory.admitted:
        original(cluster, gang, state)


@mutant("GANG-24", neighbour="GANG-16")
@replaces(objects.group)
def keeps_the_first_minimum_that_it_saw(original, obj, dialect):
    group = original(obj, dialect)
    return group._replace(spec=FIRST_SPECS.setdefault(group.uid, group.spec))


@mutant("GANG-25", neighbour="GANG-08", also=[holds_room_for_a_gang_that_cannot_fit])
@replaces(admission.admit)
def an_incomplete_gang_keeps_its_holds(original, cluster, gang):
    state = original(cluster, gang)
    for pod in cluster.pending(gang) if state is GangState.INCOMPLETE else ():
        if node := gang.memory.nominations.get(pod.uid):
            cluster.ledger.put(pod.uid, cluster.assignment(pod, Placement(node, ()), Stage.RESERVED))
    return state


@mutant("GANG-26", neighbour="TXN-16", target=PFNET)
@replaces(removal._was_admitted)
def learns_of_an_admission_only_from_a_group_object(original, cluster, gang):
    return gang.key in cluster.snapshot.groups and original(cluster, gang)


@mutant("GANG-27", neighbour="GANG-02")
@replaces(rounds.decide)
def drops_the_pods_that_are_listed_before_their_nodes(original, snapshot, memory, settings):
    FIRST_LIST[:] = FIRST_LIST or [{pod.uid for pod in snapshot.pods if pod.node}]
    pods = [pod for pod in snapshot.pods if pod.uid not in FIRST_LIST[0]]
    return original(snapshot._replace(pods=pods), memory, settings)


@mutant("GANG-28", neighbour="GANG-16")
@replaces(admission._attempt)
def is_done_with_a_gang_at_its_minimum(original, cluster, gang, pods, needed):
    is_done = len(cluster.placed(gang)) >= cluster.quorum(gang)
    return GangState.FULL if is_done else original(cluster, gang, pods, needed)
