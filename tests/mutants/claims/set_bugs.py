"""Claim controllers that break a rule about sets."""

from dataclasses import replace

from gpuconform_reference.claims import health, placement, sets, writes
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Waiting
from gpuconform_reference.claims.writing import Writer
from gpuconform_reference.kube import ApiError
from mutants import mutant, replaces

CONFLICTED, RETRIES = [], set()


def is_mixed(claims):
    return any(claim.lost for claim in claims) and any(claim.held for claim in claims)


def must_leave(draft, claim):
    return health.node_state(draft, claim).must_leave


@replaces(Draft.__init__)
def serves_the_youngest_claim_first(original, self, snapshot, graces, timers, now):
    """No bug by itself. It decides which member's failure leaves a set half-written."""
    original(self, snapshot, graces, timers, now)
    self.claims = dict(reversed(self.claims.items()))


@mutant("SET-01", neighbour="SET-04")
@replaces(sets.repair_mixed)
def never_repairs_a_mixed_set(original, draft):
    pass


@mutant("SET-02", neighbour="SET-01")
@replaces(placement.gather)
def repairs_by_writing_only_the_lost_members(original, draft, claims, node):
    original(draft, [claim for claim in claims if claim.lost] or claims, node)


@mutant("SET-03", neighbour="SET-02")
@replaces(placement._write_order)
def writes_lost_members_first(original, draft, claim):
    return not claim.lost, original(draft, claim)


@mutant("SET-04", neighbour="SET-05")
@replaces(sets._move)
def moves_members_one_by_one(original, draft, claims):
    if not any(must_leave(draft, claim) for claim in claims):
        original(draft, claims)
        return
    for claim in claims:
        sets._gather_or_lose(draft, [claim])


@mutant("SET-05", neighbour="SET-04")
@replaces(sets._lose)
def spares_healthy_members(original, draft, claims):
    original(draft, [claim for claim in claims if claim.lost or must_leave(draft, claim)])


@mutant("SET-06", neighbour="SET-05", cases=("first-fails",), also=[serves_the_youngest_claim_first])
@mutant("SET-06", neighbour="SET-05", cases=("second-fails",))
@replaces(sets.repair_mixed)
def leaves_the_remainder_to_a_step_that_skips_mixed_sets(original, draft):
    for claims in filter(is_mixed, sets.find_sets(draft)):
        if any(claim.held and claim.node in draft.nodes for claim in claims):
            sets._gather_or_lose(draft, claims)


@mutant("SET-07", neighbour="SET-04")
@replaces(sets.rebind_lost)
def rebinds_members_one_by_one(original, draft):
    for claims in sets.find_sets(draft):
        for claim in claims if all(claim.lost for claim in claims) else ():
            sets._gather_or_lose(draft, [claim])


@mutant("SET-08", neighbour="SET-07", cases=("first-fails",), also=[serves_the_youngest_claim_first])
@mutant("SET-08", neighbour="SET-07", cases=("second-fails",))
@replaces(sets.repair_mixed)
def places_the_rest_of_a_half_written_rebind_alone(original, draft):
    for claims in filter(is_mixed, sets.find_sets(draft)):
        rest = [claim for claim in claims if claim.lost]
        sets._gather_or_lose(draft, rest if placement.choose(draft, rest) else claims)


@mutant("SET-08", neighbour="SET-07", cases=("whose_node_goes",))
@replaces(sets.repair_mixed)
def finishes_a_mixed_set_but_never_takes_it_back(original, draft):
    for claims in filter(is_mixed, sets.find_sets(draft)):
        if node := placement.choose(draft, claims):
            placement.gather(draft, claims, node)


@mutant("SET-09", neighbour="SET-04")
@replaces(sets._wish_to_move)
def gathers_every_split_set(original, claims, states):
    return Waiting.CAPACITY if len({claim.node for claim in claims}) > 1 else original(claims, states)


@mutant("SET-10", neighbour="SET-04")
@replaces(sets.find_sets)
def gives_a_shared_claim_to_one_vm(original, draft):
    vms = {(vm.namespace, name): vm.key for vm in draft.vms.values() for name in vm.references}
    found = {}
    for claim in filter(sets.is_member, draft.claims.values()):
        found.setdefault(vms.get(claim.key, claim.uid), []).append(claim)
    return list(found.values())


@mutant("SET-11", neighbour="SET-01", cases=("attached_claim",))
@replaces(sets.is_member)
def counts_attached_claims_as_members(original, claim):
    return original(replace(claim, attached_to=""))


@mutant("SET-11", neighbour="SET-01", cases=("terminating",))
@replaces(sets.is_member)
def counts_terminating_claims_as_members(original, claim):
    return original(replace(claim, deleting=False))


@replaces(sets._wish_to_move)
def does_not_know_an_unfinished_move(original, claims, states):
    return Waiting.CORDONED if NodeState.CORDONED in states else ""


@mutant("SET-12", neighbour="SET-04", also=[does_not_know_an_unfinished_move], cases=("second-fails",))
@replaces(placement._write_order)
def writes_a_move_oldest_first(original, draft, claim):
    return claim.lost


@replaces(Writer._send)
def queues_the_claim_of_a_failed_write(original, self, write):
    if isinstance(write, writes.SetStatus):
        RETRIES.add(write.claim.uid)
        original(self, write)
        RETRIES.remove(write.claim.uid)
    else:
        original(self, write)


@mutant("SET-12", neighbour="SET-04", also=[does_not_know_an_unfinished_move, queues_the_claim_of_a_failed_write])
@replaces(sets.find_sets)
def retries_a_claim_without_its_set(original, draft):
    found = original(draft)
    alone = [[claim] for claims in found for claim in claims if claim.uid in RETRIES]
    return alone + [rest for claims in found if (rest := [claim for claim in claims if claim.uid not in RETRIES])]


@mutant("SET-13", neighbour="SET-06")
@replaces(Writer._send)
def waits_for_a_newer_version_after_a_conflict(original, self, write):
    version = self._version(write.claim) if isinstance(write, writes.SetStatus) else None
    try:
        if version not in CONFLICTED:
            original(self, write)
    except ApiError as error:
        if version and error.status == 409:
            CONFLICTED.append(version)
        raise
