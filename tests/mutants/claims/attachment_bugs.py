"""Claim controllers that break a rule about attachment or deletion."""

from dataclasses import replace

from gpuconform_reference.claims import attachments, gates, placement, reading, upkeep
from gpuconform_reference.claims.model import Phase, Waiting
from gpuconform_reference.fields import dig
from mutants import mutant, replaces


@mutant("ATT-01", neighbour="ATT-03", cases=("succeeded",))
@replaces(reading._vmi)
def takes_only_a_failed_vmi_as_final(original, names, obj):
    return replace(original(names, obj), final=dig(obj, "status", "phase") == "Failed")


@mutant("ATT-01", neighbour="ATT-03", cases=("removed",))
@replaces(attachments._detach)
def detaches_only_from_a_vmi_that_it_sees_end(original, draft, claim):
    if draft.vmi_of(claim) or claim.phase is not Phase.ATTACHED:
        original(draft, claim)


@mutant("ATT-02", neighbour="ATT-01")
@replaces(reading._vmi)
def takes_a_terminating_vmi_as_final(original, names, obj):
    vmi = original(names, obj)
    return replace(vmi, final=vmi.final or vmi.deleting)


@mutant("ATT-02", neighbour="GATE-02")
@replaces(gates._start_set)
def starts_a_vmi_on_the_claim_of_another(original, draft, vmi):
    claims, obstacle = original(draft, vmi)
    named = [
        claim for claim in draft.claims.values() if claim.namespace == vmi.namespace and claim.name in vmi.references
    ]
    return claims + [claim for claim in named if claim.attached_to and claim not in claims], obstacle


@mutant("ATT-03", neighbour="ATT-02", cases=("node-returns",))
@replaces(attachments._can_return)
def counts_the_vmis_own_pod_against_its_return(original, draft, claim, vmi):
    return original(draft, claim, vmi) and claim.count <= draft.free(draft.pool(claim))


@mutant("ATT-03", neighbour="ATT-01", cases=("vmi-fails",))
@replaces(attachments._detach)
def detaches_only_held_claims(original, draft, claim):
    if claim.held:
        original(draft, claim)


@mutant("ATT-04", neighbour="NODE-04")
@replaces(attachments.awaits_vmi)
def gives_an_attachment_no_grace(original, draft, claim):
    return False


@mutant("ATT-04", neighbour="ATT-01")
@replaces(attachments.awaits_vmi)
def starts_the_attachment_grace_again_in_every_pass(original, draft, claim):
    return original(draft, replace(claim, uid=str(draft.now)))


@mutant("DEL-01", neighbour="ATT-01")
@replaces(upkeep._is_in_use)
def keeps_a_deleted_claim_only_while_its_vmi_starts(original, draft, claim):
    vmi = draft.vmi_of(claim)
    return original(draft, claim) and (vmi is None or vmi.unscheduled)


@mutant("DEL-02", neighbour="DEL-01", cases=("[lost]",))
@replaces(upkeep._is_needed)
def lets_a_class_go_under_a_lost_claim(original, draft, gpu_class):
    return any(claim.held and claim.class_name == gpu_class.name for claim in draft.claims.values())


@mutant("DEL-02", neighbour="ORD-01")
@replaces(placement.class_obstacle)
def binds_orders_of_a_deleted_class(original, draft, claim):
    obstacle = original(draft, claim)
    return None if obstacle is Waiting.CLASS_DELETED else obstacle
