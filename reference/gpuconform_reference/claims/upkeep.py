"""Finalizers, and the status of classes."""

from gpuconform_reference.claims import attachments, health
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.model import Claim, ClassStatus, GpuClass
from gpuconform_reference.claims.writes import SetClassStatus, SetFinalizer


def protect(draft: Draft) -> None:
    subjects: list[Claim | GpuClass] = [*draft.classes.values(), *draft.claims.values()]
    draft.writes += [SetFinalizer(each, True) for each in subjects if not each.protected and not each.deleting]


def release_deleted(draft: Draft) -> None:
    for claim in list(draft.claims.values()):
        if claim.deleting and claim.protected and not _is_in_use(draft, claim):
            draft.writes.append(SetFinalizer(claim, False))
            draft.forget(claim)
    for gpu_class in draft.classes.values():
        if gpu_class.deleting and gpu_class.protected and not _is_needed(draft, gpu_class):
            draft.writes.append(SetFinalizer(gpu_class, False))


def _is_needed(draft: Draft, gpu_class: GpuClass) -> bool:
    return any(claim.placed and claim.class_name == gpu_class.name for claim in draft.claims.values())


def _is_in_use(draft: Draft, claim: Claim) -> bool:
    vmi = draft.vmi_of(claim)
    if vmi is None:
        return attachments.awaits_vmi(draft, claim)
    pods = draft.launchers[vmi.key]
    waits_at_gate = bool(pods) and all(pod.gated for pod in pods)
    return not vmi.final and not waits_at_gate


def report_classes(draft: Draft) -> None:
    released = {write.subject.uid for write in draft.writes if isinstance(write, SetFinalizer) and not write.present}
    for gpu_class in draft.classes.values():
        status = _status(draft, gpu_class)
        if status != gpu_class.status and gpu_class.uid not in released:
            draft.writes.append(SetClassStatus(gpu_class, status))


def _status(draft: Draft, gpu_class: GpuClass) -> ClassStatus:
    resource = gpu_class.resource
    nodes = [node for node in draft.nodes.values() if gpu_class.selects(node)]
    free = [max(0, draft.free((node.name, resource))) for node in nodes if health.is_usable(draft, node, gpu_class)]
    ours = [node for node in nodes if resource in node.allocatable or draft.held[node.name, resource]]
    return ClassStatus(
        free=sum(free),
        max_free_per_node=max(free, default=0),
        lost_capacity=any(
            health.is_down(draft, node) or health.is_short(draft, (node.name, resource)) for node in ours
        ),
        conflict=any(health.is_contested(draft, node, gpu_class) for node in ours),
    )
