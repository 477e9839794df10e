"""Claim controllers that break a rule."""

from dataclasses import replace

from gpuconform_reference import affinity
from gpuconform_reference.claims import attachments, gates, health, placement, reading, rejections, sets, upkeep, writes
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Object, Phase, Pod, Waiting
from gpuconform_reference.claims.writing import Writer
from gpuconform_reference.fields import dig
from gpuconform_reference.kube import ApiError
from mutants import mutant, replaces

CONFLICTED, RELEASED = [], set()


def is_mixed(claims):
    return any(claim.lost for claim in claims) and any(claim.held for claim in claims)


def must_leave(draft, claim):
    return health.node_state(draft, claim).must_leave


def is_pinned_by_stay(draft, claim):
    return draft.nodes[claim.node].cordoned and draft.classes[claim.class_name].stays


# Sets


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


@mutant("SET-06", neighbour="SET-05")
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


@mutant("SET-08", neighbour="SET-07")
@replaces(sets.repair_mixed)
def places_the_rest_of_a_half_written_rebind_alone(original, draft):
    for claims in filter(is_mixed, sets.find_sets(draft)):
        rest = [claim for claim in claims if claim.lost]
        sets._gather_or_lose(draft, rest if placement.choose(draft, rest) else claims)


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


@mutant("SET-11", neighbour="SET-01")
@replaces(sets.is_member)
def counts_attached_claims_as_members(original, claim):
    return original(replace(claim, attached_to=""))


@replaces(sets._wish_to_move)
def does_not_know_an_unfinished_move(original, claims, states):
    return Waiting.CORDONED if NodeState.CORDONED in states else ""


@mutant("SET-12", neighbour="SET-04", also=[does_not_know_an_unfinished_move])
@replaces(placement._write_order)
def writes_a_move_oldest_first(original, draft, claim):
    return claim.lost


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


# Capacity and orders


@mutant("CAP-01", neighbour="ORD-01")
@replaces(Draft.update)
def counts_its_placements_only_in_the_next_pass(original, self, claim, **changes):
    held = self.held.copy()
    original(self, claim, **changes)
    self.held = held


@mutant("CAP-02", neighbour="CAP-01")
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


@mutant("CAP-04", neighbour="CAP-01")
@replaces(Draft.free)
def ignores_other_pods(original, self, pool):
    return self.allocatable(pool) - self.held[pool]


@mutant("CAP-04", neighbour="CAP-01")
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


@mutant("ORD-01", neighbour="SET-04")
@replaces(sets.is_order)
def never_looks_again_at_a_pending_order(original, claim):
    return claim.phase is Phase.NEW and original(claim)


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


# Nodes


@mutant("NODE-01", neighbour="NODE-02")
@replaces(health.serves)
def leaves_a_tainted_node(original, draft, node, gpu_class):
    return original(draft, node, gpu_class) and gpu_class.tolerates(node)


@mutant("NODE-01", neighbour="NODE-03")
@replaces(health.is_short)
def gives_a_shortfall_no_grace(original, draft, pool):
    return draft.allocatable(pool) < draft.held[pool]


@mutant("NODE-02", neighbour="NODE-04")
@replaces(health.node_state)
def stays_on_a_node_that_is_no_longer_selected(original, draft, claim):
    state, gpu_class = original(draft, claim), draft.classes.get(claim.class_name)
    is_deselected = state is NodeState.UNSERVED and gpu_class and not gpu_class.selects(draft.nodes[claim.node])
    return NodeState.FINE if is_deselected else state


@replaces(health.is_short)
def judges_a_shortfall_once_in_a_pass(original, draft, pool):
    return vars(draft).setdefault("short", {}).setdefault(pool, original(draft, pool))


@mutant("NODE-03", neighbour="NODE-02", also=[judges_a_shortfall_once_in_a_pass])
@replaces(health._excess)
def sheds_every_unattached_claim_of_a_short_node(original, draft, pool):
    return [claim for claim in draft.claims.values() if draft.pool(claim) == pool and not claim.attached_to]


@mutant("NODE-04", neighbour="NODE-02")
@replaces(reading._class)
def treats_move_as_stay(original, names, obj):
    return replace(original(names, obj), stays=dig(obj, "spec", "onCordon") is not None)


@mutant("NODE-05", neighbour="NODE-04")
@replaces(placement.wait)
def loses_a_cordoned_set_that_fits_nowhere(original, draft, claims, reason):
    if reason == Waiting.CORDONED and all(map(sets.is_member, claims)):
        sets._lose(draft, claims)
    else:
        original(draft, claims, reason)


@mutant("NODE-06", neighbour="NODE-04")
@replaces(health.has_stay_pin)
def pins_only_a_set_of_nothing_but_stay_claims(original, draft, claims):
    return original(draft, claims) and all(is_pinned_by_stay(draft, claim) for claim in claims if claim.held)


@mutant("NODE-06", neighbour="NODE-04")
@replaces(health.has_stay_pin)
def drops_the_pin_on_a_tainted_node(original, draft, claims):
    return original(draft, claims) and any(
        health.node_state(draft, claim) is NodeState.CORDONED and is_pinned_by_stay(draft, claim)
        for claim in claims
        if claim.held
    )


@mutant("NODE-07", neighbour="NODE-06")
@replaces(sets._move)
def keeps_the_pin_on_a_down_node(original, draft, claims):
    if all(claim.node in draft.nodes for claim in claims) and any(is_pinned_by_stay(draft, each) for each in claims):
        placement.wait(draft, claims, "")
    else:
        original(draft, claims)


# Attachment and deletion


@mutant("ATT-01", neighbour="ATT-03")
@replaces(reading._vmi)
def takes_only_a_failed_vmi_as_final(original, names, obj):
    return replace(original(names, obj), final=dig(obj, "status", "phase") == "Failed")


@mutant("ATT-02", neighbour="ATT-01")
@replaces(reading._vmi)
def takes_a_terminating_vmi_as_final(original, names, obj):
    vmi = original(names, obj)
    return replace(vmi, final=vmi.final or vmi.deleting)


@mutant("ATT-03", neighbour="ATT-02")
@replaces(attachments._can_return)
def counts_the_vmis_own_pod_against_its_return(original, draft, claim, vmi):
    return original(draft, claim, vmi) and claim.count <= draft.free(draft.pool(claim))


@mutant("ATT-04", neighbour="ATT-01")
@replaces(attachments.awaits_vmi)
def starts_the_attachment_grace_again_in_every_pass(original, draft, claim):
    return original(draft, replace(claim, uid=str(draft.now)))


@mutant("DEL-01", neighbour="ATT-01")
@replaces(upkeep._is_in_use)
def keeps_a_deleted_claim_only_while_its_vmi_starts(original, draft, claim):
    vmi = draft.vmi_of(claim)
    return original(draft, claim) and (vmi is None or vmi.unscheduled)


@mutant("DEL-02", neighbour="DEL-01")
@replaces(upkeep._is_needed)
def lets_a_class_go_under_a_lost_claim(original, draft, gpu_class):
    return any(claim.held and claim.class_name == gpu_class.name for claim in draft.claims.values())


# Starting a VMI


@mutant("GATE-01", neighbour="GATE-02")
@replaces(gates._start)
def releases_the_pod_before_it_writes_the_set(original, draft, vmi, pod, claims):
    first = len(draft.writes)
    original(draft, vmi, pod, claims)
    draft.writes[first:] = sorted(draft.writes[first:], key=lambda write: not isinstance(write, writes.Release))


@mutant("GATE-02", neighbour="GATE-01")
@replaces(Pod.can_run_on)
def ignores_the_pods_own_affinity(original, self, node):
    return affinity.selects(self.selector, node.labels)


@mutant("GATE-03", neighbour="GATE-02")
@replaces(gates._start)
def releases_a_split_set_because_all_of_it_is_held(original, draft, vmi, pod, claims):
    original(draft, vmi, pod, claims)
    if all(draft.claims[claim.key].waiting and claim.held for claim in claims):
        draft.writes.append(writes.Release(pod, claims[0].node))


@mutant("GATE-04", neighbour="NODE-06")
@replaces(health.has_stay_pin)
def forgets_the_stay_pin_at_the_gate(original, draft, claims):
    return not any(claim.attached_to for claim in claims) and original(draft, claims)


@mutant("GATE-05", neighbour="GATE-02")
@replaces(gates._start_set)
def takes_a_users_claim_for_a_template(original, draft, vmi):
    claims, obstacle = original(draft, vmi)
    if obstacle is not Waiting.NAME_TAKEN:
        return claims, obstacle
    keys = [(vmi.namespace, gates.template_name(vmi.name, index)) for index in range(len(vmi.references))]
    namesakes = [draft.claims[key] for key in keys if key in draft.claims and draft.claims[key].template_of is None]
    return claims + namesakes, None


@mutant("GATE-06", neighbour="GATE-02")
@replaces(Writer._send)
def releases_each_pod_only_once(original, self, write):
    if isinstance(write, writes.Release):
        if write.pod.uid in RELEASED:
            return
        RELEASED.add(write.pod.uid)
    original(self, write)


@mutant("GATE-07", neighbour="GATE-06")
@replaces(reading._vm)
def deletes_a_vmi_that_will_not_restart(original, names, obj):
    return replace(original(names, obj), restarts=True)


@mutant("GATE-08", neighbour="GATE-06")
@replaces(rejections._reject)
def deletes_a_refused_pod_without_rejecting_the_node(original, draft, claims, node):
    pass
