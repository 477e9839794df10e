"""Claim controllers that break a rule about the start of a VMI."""

from dataclasses import replace

from gpuconform_reference.claims import attachments, gates, health, placement, reading, rejections, writes, writing
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Pod, Waiting
from gpuconform_reference.claims.writing import Writer
from mutants import mutant, replaces

RELEASED = set()


@mutant("GATE-01", neighbour="GATE-02")
@replaces(gates._start)
def releases_the_pod_before_it_writes_the_set(original, draft, vmi, pod, claims):
    first = len(draft.writes)
    original(draft, vmi, pod, claims)
    draft.writes[first:] = sorted(draft.writes[first:], key=lambda write: not isinstance(write, writes.Release))


@mutant("GATE-02", neighbour="GATE-01", cases=("own_affinity",))
@replaces(Pod.can_run_on)
def ignores_the_pods_own_affinity(original, self, node):
    return original(replace(self, terms=()), node)


@mutant("GATE-02", neighbour="GATE-03", cases=("bound_volume",))
@replaces(Pod.can_run_on)
def ignores_volumes(original, self, node):
    return original(replace(self, volumes=()), node)


@mutant("GATE-02", neighbour="SET-04", cases=("two_classes",))
@replaces(placement.has_room)
def takes_a_set_to_be_of_one_class(original, draft, claims, node):
    return original(draft, [replace(claim, class_name=claims[0].class_name) for claim in claims], node)


@mutant("GATE-02", neighbour="GATE-03", cases=("troubled_node",))
@replaces(gates._destination)
def starts_a_set_wherever_it_may_stay(original, draft, vmi, pod, claims):
    is_together = all(placement.is_on(claim, claims[0].node) for claim in claims)
    if is_together and all(health.node_state(draft, claim) is NodeState.TROUBLED for claim in claims):
        return claims[0].node
    return original(draft, vmi, pod, claims)


@mutant("GATE-03", neighbour="GATE-02", cases=("fits_nowhere",))
@replaces(gates._start)
def releases_a_split_set_because_all_of_it_is_held(original, draft, vmi, pod, claims):
    original(draft, vmi, pod, claims)
    if all(draft.claims[claim.key].waiting and claim.held for claim in claims):
        draft.writes.append(writes.Release(pod, claims[0].node))


@mutant("GATE-03", neighbour="GATE-02", cases=("cordon",))
@replaces(gates._destination)
def never_pins_to_a_cordoned_node(original, draft, vmi, pod, claims):
    node = original(draft, vmi, pod, claims)
    return Waiting.CORDONED if node in draft.nodes and draft.nodes[node].cordoned else node


@mutant("GATE-04", neighbour="NODE-06")
@replaces(health.has_stay_pin)
def forgets_the_stay_pin_at_the_gate(original, draft, claims):
    return not any(claim.attached_to for claim in claims) and original(draft, claims)


@mutant("GATE-05", neighbour="GATE-02", cases=("users_claim",))
@replaces(gates._start_set)
def takes_a_users_claim_for_a_template(original, draft, vmi):
    claims, obstacle = original(draft, vmi)
    if obstacle is not Waiting.NAME_TAKEN:
        return claims, obstacle
    keys = [(vmi.namespace, gates.template_name(vmi.name, index)) for index in range(len(vmi.references))]
    namesakes = [draft.claims[key] for key in keys if key in draft.claims and draft.claims[key].template_of is None]
    return claims + namesakes, None


@mutant("GATE-05", neighbour="GATE-02", cases=("lives_and_ends",))
@replaces(attachments._follow_owner)
def keeps_a_template_claim_until_its_vmi_is_removed(original, draft, claim):
    if not any(vmi.uid == claim.template_of and vmi.final for vmi in draft.vmis.values()):
        original(draft, claim)


@mutant("GATE-06", neighbour="GATE-02")
@replaces(Writer._send)
def releases_each_pod_only_once(original, self, write):
    if isinstance(write, writes.Release):
        if write.pod.uid in RELEASED:
            return
        RELEASED.add(write.pod.uid)
    original(self, write)


@mutant("GATE-07", neighbour="GATE-06", cases=("cordon",))
@replaces(reading._vm)
def deletes_a_vmi_that_will_not_restart(original, names, obj):
    return replace(original(names, obj), restarts=True)


@mutant("GATE-07", neighbour="GATE-02", cases=("gated_vmi",))
@replaces(attachments.leave_bad_nodes)
def takes_every_unscheduled_vmi_for_pinned(original, draft):
    draft.is_pinned = lambda vmi: bool(draft.launchers[vmi.key])
    original(draft)
    del draft.is_pinned


@mutant("GATE-08", neighbour="GATE-06", cases=("avoided",))
@replaces(rejections._reject)
def deletes_a_refused_pod_without_rejecting_the_node(original, draft, claims, node):
    pass


@mutant("GATE-08", neighbour="GATE-02", cases=("avoided",))
@replaces(placement.is_rejected)
def records_rejections_and_never_reads_them(original, claims, node):
    return False


@mutant("GATE-08", neighbour="GATE-02", cases=("ends_its_rejection",))
@replaces(rejections._still_stands)
def ends_a_rejection_only_by_time(original, draft, rejection):
    return not draft.has_passed(rejection.until)


@mutant("GATE-10", neighbour="GATE-02")
@replaces(writing._released)
def clears_the_list_of_gates(original, names, pod, node):
    return {**original(names, pod, node), "schedulingGates": None}


@mutant("GATE-10", neighbour="GATE-02")
@replaces(reading._pod)
def looks_only_at_the_first_gate(original, names, obj, affinities):
    spec = {**obj["spec"], "schedulingGates": obj["spec"].get("schedulingGates", [])[:1]}
    return original(names, {**obj, "spec": spec}, affinities)
