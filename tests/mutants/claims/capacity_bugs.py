"""Claim controllers that break a rule about capacity or orders."""

from dataclasses import replace

from gpuconform_reference.claims import attachments, health, placement, reading, sets, upkeep, writes
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.model import Object, Phase
from gpuconform_reference.claims.writing import Writer
from gpuconform_reference.informer import Informer
from mutants import mutant, replaces

HEARD_OF = set()


@mutant("CAP-01", neighbour="ORD-01")
@replaces(Draft.update)
def counts_its_placements_only_in_the_next_pass(original, self, claim, **changes):
    held = self.held.copy()
    original(self, claim, **changes)
    self.held = held


@mutant("CAP-02", neighbour="CAP-01", cases=("the_loss",))
@replaces(writes.ends_pass_if_it_fails)
def goes_on_after_a_failed_write(original, write):
    return False


@mutant("CAP-02", neighbour="GATE-01")
@replaces(Writer.apply)
def holds_back_only_pods_after_a_failed_write(original, self, planned):
    errors = []
    for write in planned:
        if not (errors and isinstance(write, writes.Release)):
            errors += original(self, [write])
    return errors


@mutant("CAP-03", neighbour="CAP-01")
@replaces(health.is_usable)
def places_on_tainted_nodes(original, draft, node, gpu_class):
    return original(draft, replace(node, taints=()), gpu_class)


@mutant("CAP-04", neighbour="CAP-01", cases=("plain_pod",))
@replaces(Draft.free)
def ignores_other_pods(original, self, pool):
    return self.allocatable(pool) - self.held[pool]


@mutant("CAP-04", neighbour="CAP-01", cases=("launcher_pod",))
@replaces(Draft.uncovered)
def counts_a_launcher_pod_and_its_claims(original, self, pool, vmi):
    return self._requested[pool][vmi]


@mutant("CAP-05", neighbour="ATT-03")
@replaces(attachments._attach)
def attaches_a_lost_claim_without_checking_room(original, draft, claim, vmi):
    if claim.lost and claim.node in draft.nodes and draft.nodes[claim.node].ready:
        draft.update(claim, phase=Phase.ATTACHED)
    else:
        original(draft, claim, vmi)


@replaces(Informer._store)
def notes_what_its_watches_bring(original, self, key, new):
    if new:
        HEARD_OF.add(new["metadata"]["uid"])
    original(self, key, new)


def heard_of(objects):
    return tuple(each for each in objects if each.uid in HEARD_OF)


@mutant("CAP-06", neighbour="CAP-04", also=[notes_what_its_watches_bring])
@replaces(reading.snapshot)
def skips_its_first_list_of_pods(original, names, objects):
    snapshot = original(names, objects)
    return replace(snapshot, pods=heard_of(snapshot.pods))


@mutant("CAP-06", neighbour="SET-07", also=[notes_what_its_watches_bring])
@replaces(reading.snapshot)
def skips_its_first_list_of_vms(original, names, objects):
    snapshot = original(names, objects)
    return replace(snapshot, vms=heard_of(snapshot.vms))


@mutant("ORD-01", neighbour="SET-04")
@replaces(sets.is_order)
def never_looks_again_at_a_pending_order(original, claim):
    return claim.phase is Phase.NEW and original(claim)


@mutant("ORD-02", neighbour="ORD-01")
@replaces(sets.rebind_lost)
def serves_lost_sets_and_orders_in_one_queue_by_age(original, draft):
    lost = [claims for claims in sets.find_sets(draft) if all(claim.lost for claim in claims)]
    orders = [
        [each] for each in filter(sets.is_order, draft.claims.values()) if not placement.class_obstacle(draft, each)
    ]
    for claims in sorted(lost + orders, key=lambda claims: claims[0].seniority):
        if node := placement.choose(draft, claims):
            placement.gather(draft, claims, node)
    original(draft)


@mutant("ORD-02", neighbour="SET-07")
@replaces(sets.rebind_lost)
def stops_at_the_first_lost_set_that_does_not_fit(original, draft):
    for claims in sets.find_sets(draft):
        if all(claim.lost for claim in claims):
            sets._gather_or_lose(draft, claims)
            if draft.claims[claims[0].key].lost:
                return


@mutant("ORD-02", neighbour="ORD-01")
@replaces(sets.rebind_lost)
def binds_orders_before_lost_sets(original, draft):
    sets.bind_orders(draft)
    original(draft)


@mutant("ORD-03", neighbour="ORD-01")
@replaces(placement._preference)
def takes_the_emptiest_node(original, draft, claims, node):
    already_here, free, name = original(draft, claims, node)
    return already_here, -free, name


@mutant("ORD-03", neighbour="ORD-01")
@replaces(Object.seniority)
def serves_orders_by_name(original, self):
    return self.key


@mutant("ORD-04", neighbour="SET-07")
@replaces(upkeep._status)
def counts_unusable_nodes_as_free(original, draft, gpu_class):
    free = [draft.free((node.name, gpu_class.resource)) for node in draft.nodes.values() if gpu_class.selects(node)]
    return replace(original(draft, gpu_class), free=sum(free), max_free_per_node=max(free, default=0))
