"""Nodes that look healthy and yet refuse a pinned pod: the pod goes, and its claims avoid the node for a while."""

import hashlib
import json
import math

from gpuconform_reference.claims import health, placement
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.health import NodeState
from gpuconform_reference.claims.model import Claim, Node, Rejection
from gpuconform_reference.claims.writes import Delete

REFUSED = "The node refused the pinned pod, in state "


def _reason(node: Node) -> str:
    # The node's state is kept in the record itself, so that a change still ends the rejection after a restart.
    state = json.dumps([dict(node.allocatable), node.taints, node.ready, node.ready_changed], sort_keys=True)
    return REFUSED + hashlib.sha256(state.encode()).hexdigest()[:12]


def expire(draft: Draft) -> None:
    for claim in list(draft.claims.values()):
        draft.update(claim, rejections=tuple(each for each in claim.rejections if _still_stands(draft, each)))


def _still_stands(draft: Draft, rejection: Rejection) -> bool:
    node = draft.nodes.get(rejection.node)
    if node is None or draft.has_passed(rejection.until):
        return False
    return not rejection.reason.startswith(REFUSED) or rejection.reason == _reason(node)


def drop_refused_pods(draft: Draft) -> None:
    for vmi in draft.vmis.values():
        for pod in draft.launchers[vmi.key]:
            node = draft.nodes.get(pod.pinned_to)
            if node is None or vmi.final or pod.gated or pod.deleting or not pod.refused:
                continue
            claims = draft.claims_of(vmi)
            if not claims or not all(_is_well_on(draft, claim, node) for claim in claims):
                continue
            if pod.can_run_on(node):
                _reject(draft, claims, node)
            # Last, because the pod is the only evidence of the refusal.
            draft.writes.append(Delete(pod))


def _is_well_on(draft: Draft, claim: Claim, node: Node) -> bool:
    return placement.is_on(claim, node.name) and health.node_state(draft, claim) is NodeState.FINE


def _reject(draft: Draft, claims: list[Claim], node: Node) -> None:
    rejection = Rejection(node.name, _reason(node), math.ceil(draft.now + draft.graces.rejection))
    for claim in claims:
        if not placement.is_rejected([claim], node):
            draft.update(claim, rejections=(*claim.rejections, rejection))
