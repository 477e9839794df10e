"""One round of decisions: a pure function from a snapshot to writes. No I/O, and no clock.

Every round tries every waiting gang, so no wake-up can be missed. Only a pod whose Binding is sent keeps its room from
one round to the next. All other room is claimed afresh in order of precedence, so a hold can neither leak nor keep out
a more urgent gang.
"""

from gpuconform_reference.scheduler import admission, binding, groups, removal, reporting
from gpuconform_reference.scheduler.cluster import Cluster, Gang
from gpuconform_reference.scheduler.devices import writing
from gpuconform_reference.scheduler.gang_dialects import GangState
from gpuconform_reference.scheduler.settings import Settings
from gpuconform_reference.scheduler.snapshot import Memory, Snapshot
from gpuconform_reference.scheduler.writes import Write


def decide(snapshot: Snapshot, memory: Memory, settings: Settings) -> tuple[list[Write], Memory]:
    if settings.shares.reserves:
        snapshot = groups.with_named_cards(snapshot, memory)
    cluster = Cluster(snapshot, memory, settings)
    removal.note_deletions(cluster, memory)
    waiting = []
    for gang in cluster.gangs.values():
        removal.note_progress(cluster, gang)
        removal.remove_members(cluster, gang)
        if cluster.pending(gang):
            waiting.append(gang)
        elif gang.memory.nominations:
            gang.remember(nominations={}, holding_since=None, reclaiming=False)
    for gang in sorted(waiting, key=lambda gang: _precedence(cluster, gang)):
        _note_attempt(cluster, gang, admission.admit(cluster, gang))
    writing.write_claims(cluster)
    for info in cluster.ledger.nodes.values():
        binding.dispatch(cluster, info)
    if settings.shares.reserves:
        end_reservations(cluster)
    for gang in cluster.gangs.values():
        reporting.report(cluster, gang)
    return cluster.writes, cluster.memory()


def end_reservations(cluster: Cluster) -> None:
    assigned = (each.decision for each in cluster.ledger.assignments.values() if each.pod.ask and not each.tentative)
    for pod in groups.unused_reservations(cluster.snapshot, assigned):
        if not cluster.is_leaving(pod):
            cluster.delete([pod], "Released", "its group has no share left")


def _precedence(cluster: Cluster, gang: Gang) -> tuple[bool, bool, int, bool, bool, str]:
    """A half-admitted gang is finished first. Reclaimed room must not go back to its old queue, whatever priority."""
    return (
        not removal.is_half_admitted(cluster, gang),
        not gang.memory.reclaiming,
        -max(cluster.class_of(pod).value for pod in gang.members),
        admission.is_being_refused(gang),
        not gang.memory.nominations,
        min(pod.created for pod in gang.members),
    )


def _note_attempt(cluster: Cluster, gang: Gang, state: GangState) -> None:
    assignments = filter(None, (cluster.ledger.assignments.get(pod.uid) for pod in gang.members))
    nominations = {each.pod.uid: each.node for each in assignments if not each.pod.node}
    holds = any(pod.uid in nominations for pod in cluster.pending(gang))
    gang.remember(
        state=state,
        state_since=gang.memory.state_since if state is gang.memory.state else cluster.now,
        nominations=nominations,
        holding_since=(gang.memory.holding_since or cluster.now) if holds else None,
        reclaiming=gang.memory.reclaiming and bool(nominations),
    )
    if not holds and state is not GangState.REFUSED and removal.is_half_admitted(cluster, gang):
        removal.note_failure(cluster, gang)
