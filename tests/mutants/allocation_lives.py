"""Schedulers that take, keep or free the devices of a claim at the wrong time."""

from gpuconform_reference.scheduler import admission, fitting, objects
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.devices import claims
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.transaction import Transaction
from mutants import DRA, mutant, replaces
from mutants.gangs import admit_unless_parked

FIRST_NAMES, EVER_ALLOCATED, STILL_ASSUMED = {}, {}, {}
UNPUBLISHED, INSPECTED = set(), {}


@mutant("DRA-03", neighbour="DRA-02", target=DRA)
@replaces(admission.admit)
def allocates_claim_by_claim_and_binds_when_all_are(original, cluster, gang):
    state = original(cluster, gang)
    for pod in cluster.pending(gang) if state is GangState.NO_ROOM else ():
        for key, is_generated in pod.resource_claims.items():
            part, transaction = pod._replace(resource_claims={key: is_generated}), Transaction(cluster)
            if placement := fitting.find(cluster, part, later=False):
                transaction.allocate(part, placement)
                transaction.take_devices()
    return state


def admit_without_news_of(kind, admit, cluster, gang):
    """A probe may overtake its own claim, class or slice, and its objects would wake the others by chance."""

    def names(seen):
        kinds = {"resource_claims", "device_classes", "slices"} - {kind}
        named = {each: getattr(seen.snapshot, each) for each in kinds} | {"allocations": seen.ledger.allocations}
        return {(each, name) for each, objects in named.items() for name in objects if "probe" not in name}

    if "probe" in gang.members[0].name:
        return admit(cluster, gang)
    return admit_unless_parked(admit, cluster, gang, wakes=lambda before, after: names(before) != names(after))


@mutant("DRA-07", neighbour="DRA-05", target=DRA, cases=("its_claim",))
@replaces(admission.admit)
def a_new_claim_wakes_nobody(original, cluster, gang):
    return admit_without_news_of("resource_claims", original, cluster, gang)


@mutant("DRA-07", neighbour="DRA-05", target=DRA, cases=("its_class",))
@replaces(admission.admit)
def a_new_class_wakes_nobody(original, cluster, gang):
    return admit_without_news_of("device_classes", original, cluster, gang)


@mutant("DRA-07", neighbour="DRA-05", target=DRA, cases=("its_slice",))
@replaces(admission.admit)
def a_new_slice_wakes_nobody(original, cluster, gang):
    return admit_without_news_of("slices", original, cluster, gang)


@mutant("DRA-07", neighbour="DRA-05", target=DRA, cases=("its_template",))
@replaces(objects._resource_claims)
def reads_the_names_of_a_pods_claims_once(original, obj):
    return FIRST_NAMES.setdefault(obj["metadata"]["uid"], original(obj))


@mutant("DRA-12", neighbour="DRA-02", target=DRA)
@replaces(claims.reaches)
def has_nothing_to_check_for_an_allocated_claim(original, allocation, node):
    return True


@mutant("DRA-12", neighbour="DRA-02", target=DRA)
@replaces(claims.obstacle)
def takes_a_reserved_claim_for_taken(original, cluster, pod, key):
    if reason := original(cluster, pod, key):
        return reason
    users = {*cluster.consumers.get(key, ()), *cluster.snapshot.resource_claims[key].reserved_for}
    return "the claim is in use" if users - {pod.uid} else ""


@mutant("DRA-13", neighbour="DRA-15", target=DRA)
@replaces(Cluster._add_allocation)
def frees_a_device_when_its_pod_begins_to_terminate(original, self, key):
    users = self.snapshot.resource_claims[key].reserved_for.keys()
    if not users or not users <= {pod.uid for pod in self.snapshot.pods if pod.terminating}:
        original(self, key)


@mutant("DRA-13", neighbour="DRA-15", target=DRA, cases=("named",))
@replaces(Cluster._add_allocation)
def frees_a_device_only_when_its_claim_is_deleted(original, self, key):
    original(self, key)
    claim = self.snapshot.resource_claims[key]
    if claim.allocation:
        EVER_ALLOCATED[claim.uid] = claim.allocation
    elif claim.uid in EVER_ALLOCATED:
        self.ledger.allocate(key, EVER_ALLOCATED[claim.uid])


@mutant("DRA-15", neighbour="DRA-13", target=DRA, cases=("somebody_else",))
@replaces(Cluster._add_allocation)
def counts_only_the_claims_of_pods(original, self, key):
    if self.snapshot.resource_claims[key].reserved_for or key in self.sent_claims:
        original(self, key)


@mutant("DRA-15", neighbour="DRA-13", target=DRA, cases=("outlives",))
@replaces(Cluster._add_allocation)
def keeps_the_use_of_a_device_with_its_slice(original, self, key):
    claim = self.snapshot.resource_claims[key]
    if claim.allocation and any(use.device not in self.inventory.devices for use in claim.allocation.uses):
        UNPUBLISHED.add(claim.uid)
    if claim.uid not in UNPUBLISHED:
        original(self, key)


@mutant("DRA-16", neighbour="DRA-13", target=DRA)
@replaces(Cluster.__init__)
def frees_the_devices_of_an_admin_claim_that_ends(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    for key, allocation in self.ledger.allocations.items():
        if inspected := [use.device for use in allocation.uses if use.admin]:
            INSPECTED[key] = inspected
    for key in INSPECTED.keys() - self.ledger.allocations.keys():
        for other, allocation in list(self.ledger.allocations.items()):
            if snapshot.resource_claims[other].allocation and any(u.device in INSPECTED[key] for u in allocation.uses):
                self.ledger.allocate(other, allocation._replace(uses=[]))


@mutant("DRA-21", neighbour="DRA-03", target=DRA)
@mutant("DRA-22", neighbour="DRA-03", target=DRA)
@replaces(admission._attempt)
def leaves_claims_out_of_the_quorum(original, cluster, gang, pods, needed):
    if not (trial := admission._place_together(cluster, needed, [pod._replace(resource_claims={}) for pod in pods])):
        return GangState.NO_ROOM
    trial.discard()
    states = [original(cluster, gang, [pod], 1) for pod in pods]
    return next((each for each in states if not each.is_placed), GangState.ADMITTED)


@replaces(Cluster.__init__)
def keeps_the_devices_that_were_assumed(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    for key, allocation in STILL_ASSUMED.items():
        if key not in self.ledger.allocations:
            self.ledger.allocate(key, allocation)


@mutant("DRA-21", neighbour="DRA-03", target=DRA)
@replaces(Transaction.discard)
def writes_the_claims_of_each_member_that_fits(original, self):
    self.take_devices()
    for each in self.assignments:
        self._cluster.ledger.put(each.pod.uid, None)


@mutant("DRA-21", neighbour="DRA-03", target=DRA, also=[keeps_the_devices_that_were_assumed])
@replaces(Transaction.discard)
def does_not_give_back_the_devices_of_a_gang(original, self):
    """As in KAI-Scheduler#1217."""
    before = dict(self._cluster.ledger.allocations)
    original(self)
    STILL_ASSUMED.update({key: each for key, each in before.items() if key not in self._cluster.ledger.allocations})
