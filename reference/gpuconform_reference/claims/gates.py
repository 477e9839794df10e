"""Starting a VMI: gather everything that it names on one node, and only then let its pod go there."""

import hashlib
from collections.abc import Sequence

from gpuconform_reference.claims import health, placement
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Claim, Pod, Template, Vmi, Waiting
from gpuconform_reference.claims.writes import CreateClaim, Release

MAX_NAME = 253


def template_name(vmi: str, index: int) -> str:
    suffix = f"-gpu-{index}"
    if len(vmi + suffix) > MAX_NAME:
        suffix = f"-{hashlib.sha256(vmi.encode()).hexdigest()[:8]}{suffix}"
        vmi = vmi[: MAX_NAME - len(suffix)].rstrip(".-")
    return vmi + suffix


def start_gated(draft: Draft) -> None:
    starting = [vmi for vmi in draft.vmis.values() if vmi.references and not vmi.final and not vmi.deleting]
    gated = [(pod, vmi) for vmi in starting for pod in draft.launchers[vmi.key] if pod.gated and not pod.deleting]
    for pod, vmi in sorted(gated, key=lambda pair: pair[0].seniority):
        claims, obstacle = _start_set(draft, vmi)
        if obstacle:
            placement.wait(draft, claims, obstacle)
        elif len(claims) == len(vmi.references):
            _start(draft, vmi, pod, claims)


def _start_set(draft: Draft, vmi: Vmi) -> tuple[list[Claim], Waiting | None]:
    """The claims that the VMI has so far, and what keeps it from having them all. Makes missing template claims."""
    claims, obstacle = [], None
    for index, reference in enumerate(vmi.references):
        name = template_name(vmi.name, index) if isinstance(reference, Template) else reference
        claim = draft.claims.get((vmi.namespace, name))
        if not isinstance(reference, Template):
            if claim is None or claim.deleting or claim.template_of is not None:
                obstacle = Waiting.CLAIM_MISSING
                continue
        elif claim is None:
            draft.writes.append(CreateClaim(name, reference, vmi))
            continue
        elif claim.template_of is None:
            obstacle = obstacle or Waiting.NAME_TAKEN
            continue
        if draft.vmi_of(claim) is vmi and not claim.deleting:
            claims.append(claim)
    return claims, obstacle or next(filter(None, (placement.class_obstacle(draft, claim) for claim in claims)), None)


def _start(draft: Draft, vmi: Vmi, pod: Pod, claims: Sequence[Claim]) -> None:
    destination = _destination(draft, vmi, pod, claims)
    if isinstance(destination, Waiting):
        placement.wait(draft, claims, destination)
        return
    placement.gather(draft, claims, destination)
    draft.writes.append(Release(pod, destination))


def _destination(draft: Draft, vmi: Vmi, pod: Pod, claims: Sequence[Claim]) -> str | Waiting:
    home = draft.nodes.get(claims[0].node)
    if home and not all(placement.is_on(claim, home.name) for claim in claims):
        home = None
    in_use = not vmi.unscheduled or draft.is_pinned(vmi)
    if in_use or health.has_stay_pin(draft, claims):
        if home is None:
            return Waiting.CAPACITY if in_use else Waiting.CORDONED
        return home.name if pod.can_run_on(home) else Waiting.NODE_AFFINITY

    states = set()
    if home and pod.can_run_on(home):
        states = {health.node_state(draft, claim) for claim in claims}
    if home and states == {NodeState.FINE} and not placement.is_rejected(claims, home):
        return home.name
    if node := placement.choose(draft, claims, pod.can_run_on):
        return node
    if home and states == {NodeState.CORDONED}:
        return home.name
    return _why_not(draft, claims)


def _why_not(draft: Draft, claims: Sequence[Claim]) -> Waiting:
    if placement.choose(draft, claims):
        return Waiting.NODE_AFFINITY
    return Waiting.NODE_REJECTED if any(claim.rejections for claim in claims) else Waiting.CAPACITY
