"""Schedulers that go wrong when they start, or when one replica takes over from another."""

from gpuconform_reference.scheduler import fitting, objects, rounds
from gpuconform_reference.scheduler.lease import Lease
from mutants import PFNET, mutant, replaces
from mutants.shares import first_snapshot, without_decisions

OWN, MISSED_BINDS, MISSED_DELETIONS = set(), set(), []


@mutant("SHARE-31", neighbour="SHARE-14", target=PFNET, cases=("new_leader",))
@mutant("SHARE-18", neighbour="SHARE-14")
@replaces(rounds.decide)
def knows_only_its_own_decisions(original, snapshot, memory, settings):
    OWN.update(memory.assumed)
    return original(without_decisions(snapshot, lambda pod: pod.uid not in OWN), memory, settings)


@mutant("SHARE-19", neighbour="SHARE-18")
@replaces(rounds.decide)
def first_list_wakes_no_gpu_pod(original, snapshot, memory, settings):
    unchanged = [pod for pod in first_snapshot(snapshot).pods if pod.ask and not pod.node]
    return original(snapshot._replace(pods=[pod for pod in snapshot.pods if pod not in unchanged]), memory, settings)


@replaces(Lease.acquire)
def lists_pods_before_it_leads(original, self):
    def bound():
        pods = self._client.get("/api/v1/pods")["items"] or ()
        return {pod["metadata"]["uid"]: pod for pod in pods if pod["spec"].get("nodeName")}

    at_start = bound()
    original(self)
    by_now = bound()
    MISSED_BINDS.update(by_now.keys() - at_start.keys())
    MISSED_DELETIONS.extend(pod for uid, pod in at_start.items() if uid not in by_now)


@mutant("SHARE-31", neighbour="SHARE-14", target=PFNET, also=[lists_pods_before_it_leads], cases=("two_replicas",))
@replaces(rounds.decide)
def follower_keeps_the_cache_of_its_start(original, snapshot, memory, settings):
    known = [pod for pod in snapshot.pods if pod.uid not in MISSED_BINDS]
    gone = [objects.pod(pod, settings) for pod in MISSED_DELETIONS]
    return original(snapshot._replace(pods=known + gone), memory, settings)


@replaces(Lease.wait_until_safe)
def writes_without_the_lease(original, self):
    pass


@mutant("SHARE-31", neighbour="SHARE-14", target=PFNET, also=[writes_without_the_lease], cases=("two_replicas",))
@replaces(Lease.acquire)
def holds_no_election(original, self):
    pass


@replaces(rounds.decide)
def notes_its_first_list(original, snapshot, memory, settings):
    first_snapshot(snapshot)
    return original(snapshot, memory, settings)


@mutant("SHARE-42", neighbour="SHARE-04", also=[notes_its_first_list])
@replaces(fitting.fit)
def reads_nodes_before_its_share_mode_is_on(original, cluster, pod, node, free):
    """As Volcano does. A node of the first list has no cards to check until it changes."""
    is_unread = node in first_snapshot(cluster.snapshot).nodes
    return original(cluster, pod._replace(ask=()) if is_unread else pod, node, free)
