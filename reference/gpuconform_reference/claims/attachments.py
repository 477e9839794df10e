"""Claims that a VMI uses: they follow its life, and change node only while it waits at the gate."""

from gpuconform_reference.claims import health, placement
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Claim, Phase, Vmi
from gpuconform_reference.claims.writes import Delete


def follow_vmis(draft: Draft) -> None:
    for claim in list(draft.claims.values()):
        vmi = draft.vmi_of(claim)
        if vmi and not vmi.final:
            _attach(draft, claim, vmi)
        elif claim.template_of is not None:
            _follow_owner(draft, claim)
        elif claim.attached_to and not awaits_vmi(draft, claim):
            _detach(draft, claim)


def awaits_vmi(draft: Draft, claim: Claim) -> bool:
    """Admission records an attachment before the VMI exists, so a missing VMI may still be on its way."""
    if not claim.attached_to or claim.template_of is not None:
        return False
    if draft.vmi_of(claim) or claim.phase is Phase.ATTACHED:
        return False
    return not draft.has_lasted((claim.key, claim.uid, claim.attached_to), draft.graces.attach)


def _attach(draft: Draft, claim: Claim, vmi: Vmi) -> None:
    # Before its VMI has passed the gate, a Lost claim comes back only with the whole start set.
    past_gate = not vmi.unscheduled or draft.is_pinned(vmi)
    if claim.phase is Phase.BOUND or (claim.lost and past_gate and _can_return(draft, claim, vmi)):
        draft.update(claim, phase=Phase.ATTACHED)


def _can_return(draft: Draft, claim: Claim, vmi: Vmi) -> bool:
    node, pool = draft.nodes.get(claim.node), draft.pool(claim)
    return node is not None and node.ready and claim.count <= draft.free(pool) + draft.uncovered(pool, vmi.key)


def _detach(draft: Draft, claim: Claim) -> None:
    phase = Phase.BOUND if claim.held else claim.phase
    draft.update(claim, attached_to="", phase=phase, waiting="" if claim.held else claim.waiting)


def _follow_owner(draft: Draft, claim: Claim) -> None:
    if claim.deleting:
        return
    owner = next((vmi for vmi in draft.vmis.values() if vmi.uid == claim.template_of and not vmi.final), None)
    if owner:
        draft.update(claim, attached_to=owner.name, phase=claim.phase or Phase.PENDING)
    else:
        draft.writes.append(Delete(claim))


def leave_bad_nodes(draft: Draft) -> None:
    for vmi in draft.vmis.values():
        if vmi.final:
            continue
        held = [claim for claim in draft.claims_of(vmi) if claim.held]
        # A pin cannot be undone, so the only way to move these claims is to end their VMI.
        if vmi.unscheduled and draft.is_pinned(vmi) and not vmi.deleting and _should_restart(draft, vmi, held):
            draft.writes.append(Delete(vmi))
            continue
        for claim in held:
            if health.node_state(draft, claim) is NodeState.GONE:
                draft.update(claim, phase=Phase.LOST)


def _should_restart(draft: Draft, vmi: Vmi, held: list[Claim]) -> bool:
    states = {health.node_state(draft, claim) for claim in held}
    if any(state.must_leave for state in states):
        return True
    if NodeState.CORDONED not in states or health.has_stay_pin(draft, held):
        return False
    vm, pod = draft.vms.get((vmi.namespace, vmi.vm)), draft.launchers[vmi.key][0]
    return bool(vm and vm.restarts and placement.choose(draft, held, pod.can_run_on))
