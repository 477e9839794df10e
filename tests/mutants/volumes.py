"""Schedulers that assume, write or undo volumes wrongly."""

from gpuconform_reference.scheduler import admission, victims, volumes
from gpuconform_reference.scheduler.cluster import Cluster
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.transaction import Transaction
from mutants import mutant, replaces

STILL_ASSUMED, ORDERED = {}, {}


def with_claims(pod, wanted):
    return pod._replace(claims=tuple(filter(wanted, pod.claims)))


@mutant("VOL-01", neighbour="VOL-03", cases=("unbound",))
@replaces(volumes.reaches)
def ignores_the_node_affinity_of_volumes(original, volume, node):
    return volume is not None


@mutant("VOL-01", neighbour="VOL-02", cases=("[bound",))
@replaces(volumes.choose)
def has_nothing_to_check_for_a_bound_claim(original, cluster, pod, node):
    bound = {key for key, claim in cluster.snapshot.claims.items() if claim.is_bound}
    return original(cluster, with_claims(pod, lambda key: key not in bound), node)


@mutant("VOL-02", neighbour="VOL-03", cases=("a_volume",))
@replaces(Transaction.assume)
def only_filters_by_volumes_while_it_places(original, self, choice):
    self.volumes[choice.claim] = choice


@mutant("VOL-02", neighbour="VOL-01", cases=("a_claim",))
@replaces(volumes.choose)
def skips_a_claim_that_it_cannot_find(original, cluster, pod, node):
    return original(cluster, with_claims(pod, cluster.snapshot.claims.__contains__), node)


@mutant("VOL-03", neighbour="VOL-01")
@replaces(Transaction.assume)
def writes_a_volume_as_it_assumes_it(original, self, choice):
    original(self, choice)
    self.take_volumes()


@replaces(Cluster.__init__)
def keeps_what_is_assumed(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    self.ledger.volumes |= {key: choice for key, choice in STILL_ASSUMED.items() if key in snapshot.claims}


@mutant("VOL-04", neighbour="VOL-01", also=[keeps_what_is_assumed])
@replaces(Transaction.discard)
def does_not_revert_volumes(original, self):
    """As in volcano#1984."""
    original(self)
    STILL_ASSUMED.update(self.volumes)


@mutant("VOL-05", neighbour="VOL-03")
@replaces(Transaction.take_volumes)
def binds_as_soon_as_the_order_is_sent(original, self):
    original(self)
    self.volumes.clear()


@mutant("VOL-06", neighbour="VOL-05")
@replaces(volumes._written)
def remembers_an_order_and_waits_for_it(original, cluster, key):
    """As in volcano#4369."""
    if choice := original(cluster, key):
        ORDERED[key] = choice
    return ORDERED.get(key)


@mutant("VOL-07", neighbour="VOL-01")
@replaces(admission.admit)
def waits_for_volumes_in_its_one_loop(original, cluster, gang):
    """As in volcano#2843."""
    others = (each for each in cluster.gangs.values() if each is not gang and cluster.pending(each))
    is_blocked = any(each.memory.state is GangState.PROVISIONING for each in others)
    return GangState.HOLDING if is_blocked else original(cluster, gang)


@mutant("VOL-08", neighbour="VOL-05")
@replaces(volumes.is_open_to)
def ties_every_user_of_a_claim_to_its_selected_node(original, order, claim, node):
    return order.node == node.name


@mutant("VOL-09", neighbour="TXN-03")
@replaces(victims.choose)
def looks_for_victims_without_the_volume_filter(original, cluster, pod, *, rest):
    return original(cluster, pod._replace(claims=()), rest=rest)
