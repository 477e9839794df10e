"""One pass over every object: a pure function from a snapshot to ordered writes.

A pass may stop after any write, by a refusal or a crash. Nothing is rolled back: each prefix of the writes leaves no
node overfull, and leaves a state that the next pass recognises as unfinished.
"""

from dataclasses import dataclass

from gpuconform_reference.claims import attachments, gates, rejections, sets, upkeep
from gpuconform_reference.claims.draft import Draft, Timers
from gpuconform_reference.claims.model import Graces, Snapshot
from gpuconform_reference.claims.writes import Write

STEPS = (
    upkeep.protect,
    attachments.follow_vmis,
    sets.repair_mixed,
    rejections.expire,
    gates.start_gated,
    rejections.drop_refused_pods,
    attachments.leave_bad_nodes,
    sets.move_held,
    sets.rebind_lost,
    sets.bind_orders,
    upkeep.release_deleted,
    upkeep.report_classes,
)


@dataclass(frozen=True)
class Plan:
    writes: tuple[Write, ...]
    timers: Timers
    """To be handed to the next pass."""
    wake_at: float | None
    """When the next grace runs out."""


def plan(snapshot: Snapshot, *, graces: Graces, timers: Timers, now: float) -> Plan:
    draft = Draft(snapshot, graces, timers, now)
    for step in STEPS:
        step(draft)
    return Plan(tuple(draft.writes), draft.timers, draft.wake_at)
