"""Schedulers that keep a wrong account of a queue, or that reclaim too much or too little."""

from gpuconform_reference import resources
from gpuconform_reference.scheduler import admission, objects, queues, victims
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.ledger import Stage
from mutants import mutant, replaces
from mutants.gangs import commit_short_quorum

LIMITS, SEEN_PENDING, SKIPPED = {}, set(), set()


@mutant("QUOTA-01", neighbour="QUOTA-06", cases=("burst",))
@replaces(queues.obstacle)
def charges_a_pod_only_once_it_is_bound(original, cluster, pod, *, later, victims=()):
    on_their_way = [each for each in cluster.ledger.assignments.values() if each.stage is not Stage.BOUND]
    return original(cluster, pod, later=later, victims=[*victims, *on_their_way])


@mutant("QUOTA-04", neighbour="QUOTA-03")
@mutant("QUOTA-01", neighbour="QUOTA-03", cases=("lowered",))
@replaces(objects.queue)
def reads_a_limit_only_when_the_queue_is_created(original, obj):
    queue = original(obj)
    return queue._replace(limit=LIMITS.setdefault(obj["metadata"]["uid"], queue.limit))


@mutant("QUOTA-02", neighbour="GANG-02")
@replaces(admission._attempt)
def checks_the_limit_at_each_bind(original, cluster, gang, pods, needed):
    def lack_only_quota(rest):
        return rest and queues.obstacle(cluster, rest[0], later=False)

    return commit_short_quorum(original, cluster, gang, pods, needed, seems_to_fit=lack_only_quota)


@mutant("QUOTA-03", neighbour="QUOTA-04")
@replaces(Cluster._add_pod)
def releases_quota_only_when_a_pod_is_deleted(original, self, pod, memory):
    original(self, pod, memory)
    if pod.finished:
        resources.add(self.ledger.used[self.queue_of(pod)], pod.requests)


@mutant("QUOTA-05", neighbour="QUOTA-04")
@replaces(Cluster._add_pod)
def charges_a_queue_only_for_its_own_binds(original, self, pod, memory):
    original(self, pod, memory)
    if not pod.node:
        SEEN_PENDING.add(pod.uid)
    elif pod.active and pod.uid not in SEEN_PENDING:
        resources.add(self.ledger.used[self.queue_of(pod)], pod.requests, -1)


@mutant("QUOTA-06", neighbour="QUOTA-02")
@replaces(objects.queue)
def allocates_only_what_a_queue_deserves(original, obj):
    queue = original(obj)
    return queue._replace(limit=queue.guarantee)


@mutant("QUOTA-07", neighbour="TXN-12")
@replaces(objects.queue)
def reclaims_by_weight_alone(original, obj):
    return original(obj)._replace(guarantee={})


@mutant("QUOTA-08", neighbour="QUOTA-07", cases=("higher_priority",))
@replaces(victims.Search._is_eligible)
def preempts_by_priority_in_any_queue(original, self, victim):
    return original(self, victim) or original(self, victim._replace(queue=self.queue))


@mutant("QUOTA-08", neighbour="QUOTA-07", cases=("surplus",))
@replaces(victims.Search._is_eligible)
def takes_what_a_gang_can_spare_before_it_asks_the_queue(original, self, victim):
    gang = self.cluster.gangs[victim.pod.gang]
    is_spare = len(self.cluster.placed(gang)) > self.cluster.quorum(gang) and not victim.leaving
    return original(self, victim) or bool(is_spare and self.excess and victim.queue != self.queue)


@mutant("QUOTA-09", neighbour="QUOTA-07")
@replaces(admission.admit)
def skips_a_second_reclaimer_and_never_queues_it_again(original, cluster, gang):
    others = (each for each in cluster.gangs.values() if each is not gang and each.memory.reclaiming)
    if any(others) and not gang.members[0].plain and len(gang.members) > 1:
        SKIPPED.add(gang.key)
    return GangState.NO_ROOM if gang.key in SKIPPED else original(cluster, gang)


@mutant("QUOTA-10", neighbour="QUOTA-02")
@replaces(queues.use_under)
def charges_only_the_queue_that_a_pod_names(original, cluster, name, uses):
    return uses[name]


@mutant("QUOTA-11", neighbour="QUOTA-06")
@replaces(queues.idle_reserves)
def knows_only_the_queues_that_have_pods(original, cluster, resource, uses, own):
    idle = [name for name in cluster.snapshot.queues if name not in cluster.demand]
    return original(cluster, resource, uses, own + idle)
