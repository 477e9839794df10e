"""Schedulers that write claims in the wrong order, or go on wrongly after a failed write or a restart."""

from collections import Counter

from gpuconform_reference.kube import ApiError
from gpuconform_reference.scheduler import admission
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.devices import claims, writing
from gpuconform_reference.scheduler.devices.objects import FINALIZER
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Bind
from mutants import DRA, mutant, replaces
from mutants.shares import first_snapshot

TRIES, FAILED_AT = Counter(), {}


@replaces(writing.is_still_wanted)
def never_withdraws_an_allocation(original, cluster, key, allocation):
    return True


@mutant("DRA-05", neighbour="DRA-02", target=DRA, also=[never_withdraws_an_allocation])
@replaces(claims.are_reserved)
def binds_as_soon_as_the_allocation_is_sent(original, cluster, pod):
    return all(key in cluster.sent_claims for key in pod.resource_claims) or original(cluster, pod)


@mutant("DRA-05", neighbour="DRA-02", target=DRA)
@replaces(writing.needs_finalizer)
def adds_no_finalizer(original, claim):
    return False


@mutant("DRA-17", neighbour="DRA-18", target=DRA, cases=("status",))
@replaces(Cluster._add_allocation)
def rebuilds_the_use_of_devices_from_bound_pods(original, self, key):
    first = first_snapshot(self.snapshot)
    original(self, key)
    found, allocation = first.resource_claims.get(key), self.ledger.allocations.get(key)
    if allocation and found and found.allocation and not any(p.node and key in p.resource_claims for p in first.pods):
        self.ledger.allocate(key, allocation._replace(uses=[]))


@replaces(Cluster.__init__)
def notes_its_first_snapshot(original, self, snapshot, memory, settings):
    first_snapshot(snapshot)
    original(self, snapshot, memory, settings)


@mutant("DRA-17", neighbour="DRA-18", target=DRA, cases=("first-finalizer",), also=[notes_its_first_snapshot])
@replaces(claims.obstacle)
def takes_a_finalizer_that_it_finds_for_an_allocation_under_way(original, cluster, pod, key):
    found = first_snapshot(cluster.snapshot).resource_claims.get(key)
    is_under_way = found and FINALIZER in found.finalizers and not found.allocation
    return "another scheduler is allocating the claim" if is_under_way else original(cluster, pod, key)


@mutant("DRA-18", neighbour="DRA-02", target=DRA, cases=("node_closes",))
@replaces(writing.idle_pods)
def never_releases_a_waiting_pods_claims(original, cluster):
    return set()


def patch_once(writer, patch):
    writer._client.request_once("PATCH", patch.path, patch.body, "application/merge-patch+json")


def try_at_most(times, patch, send):
    """The pod is then left where it was, as if the write were on its way."""
    TRIES[key := (patch.path, patch.body["metadata"]["resourceVersion"])] += 1
    if TRIES[key] <= times:
        send()


@mutant("DRA-18", neighbour="DRA-02", target=DRA, cases=("[finalizer", "[status"))
@replaces(Writer._patch)
def only_logs_a_failed_write_to_a_claim(original, self, patch):
    if patch.awaited_by:
        try_at_most(1, patch, lambda: patch_once(self, patch))
    else:
        original(self, patch)


@mutant("DRA-18", neighbour="DRA-02", target=DRA, cases=("conflicts",))
@replaces(Writer._patch)
def gives_up_after_five_conflicts(original, self, patch):
    """As often as client-go's `RetryOnConflict` tries by default."""
    if patch.awaited_by:
        try_at_most(5, patch, lambda: original(self, patch))
    else:
        original(self, patch)


@mutant("DRA-18", neighbour="DRA-02", target=DRA, cases=("[binding",))
@replaces(Cluster.__init__)
def takes_a_pod_with_reserved_claims_for_done(original, self, snapshot, memory, settings):
    failed = [each for each in snapshot.failed if not (isinstance(each, Bind) and each.pod.resource_claims)]
    original(self, snapshot._replace(failed=failed), memory, settings)


@mutant(
    "DRA-18",
    neighbour="DRA-02",
    target=DRA,
    cases=("node_closes",),
    also=[never_releases_a_waiting_pods_claims],
)
@replaces(claims.choose)
def skips_the_device_filter_for_a_pod_that_has_its_claims(original, cluster, pod, node):
    exist = pod.resource_claims.keys() <= cluster.snapshot.resource_claims.keys()
    return {} if exist and claims.are_reserved(cluster, pod) else original(cluster, pod, node)


@replaces(Writer._patch)
def notes_the_version_at_which_a_write_failed(original, self, patch):
    if not patch.awaited_by:
        return original(self, patch)
    try:
        return patch_once(self, patch)
    except ApiError:
        FAILED_AT[patch.path.removesuffix("/status")] = patch.body["metadata"]["resourceVersion"]
        raise


@replaces(claims.obstacle)
def tries_again_when_the_claim_changes(original, cluster, pod, key):
    return original(cluster, pod, key) or ("its write failed" if has_failed(cluster, key) else "")


def has_failed(cluster, key):
    claim = cluster.snapshot.resource_claims.get(key)
    return claim and FAILED_AT.get(claim.path) == claim.version


@mutant(
    "DRA-19",
    neighbour="DRA-13",
    target=DRA,
    also=[notes_the_version_at_which_a_write_failed, tries_again_when_the_claim_changes],
)
@replaces(Cluster._may_land)
def takes_an_error_to_mean_that_nothing_was_allocated(original, self, key, sent):
    """As in kube-scheduler 1.34."""
    return original(self, key, sent) and not has_failed(self, key)


@mutant("DRA-19", neighbour="DRA-13", target=DRA, also=[notes_the_version_at_which_a_write_failed])
@replaces(Cluster._may_land)
def starts_each_round_with_no_trace_of_a_failed_allocation(original, self, key, sent):
    """As Volcano 1.15. The pod takes the device again in each round, so only one that comes before it can have it."""
    return takes_an_error_to_mean_that_nothing_was_allocated.function(original, self, key, sent)


@replaces(admission._stands_back)
def backs_off_for_a_minute(original, cluster, gang):
    """It takes a pod's claims in order, so the first is written before anything else can fail."""
    first = cluster.snapshot.resource_claims.get(next(iter(gang.members[0].resource_claims), ""))
    return first and first.allocation and gang.memory.failures and cluster.now < gang.memory.failures[1] + 60


@mutant("DRA-20", neighbour="DRA-13", target=DRA, also=[backs_off_for_a_minute])
@replaces(writing.without_pods)
def takes_back_the_entry_and_leaves_the_allocation(original, claim, uids):
    """As in kube-scheduler 1.34."""
    return original(claim._replace(finalizers=[]), uids)
