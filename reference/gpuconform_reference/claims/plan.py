"""One pass over every object: a pure function from a snapshot to ordered writes.

A pass may stop after any write, by a refusal or a crash. Nothing is rolled back: each prefix of the writes leaves no
node overfull, and leaves a state that the next pass recognises as unfinished.
"""

from gpuconform_reference.claims import attachments, gates, rejections, sets, upkeep
from gpuconform_reference.claims.draft import Draft, Timers
from gpuconform_reference.claims.model import Graces, Snapshot


def plan(snapshot: Snapshot, *, graces: Graces, timers: Timers, now: float) -> Draft:
    draft = Draft(snapshot, graces, timers, now)
    upkeep.protect(draft)
    attachments.follow_vmis(draft)
    sets.repair_mixed(draft)
    rejections.expire(draft)
    gates.start_gated(draft)
    rejections.drop_refused_pods(draft)
    attachments.leave_bad_nodes(draft)
    sets.move_held(draft)
    sets.rebind_lost(draft)
    sets.bind_orders(draft)
    upkeep.release_deleted(draft)
    upkeep.report_classes(draft)
    return draft
