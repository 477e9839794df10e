"""A small model of progress: which work a scheduler plainly still owes, and under which requirement.

It never says what should have been admitted first, or where. It only says that the cluster cannot be at rest like this.
"""

from collections.abc import Iterator

from gpuconform.areas.common.devices import accounting_for
from gpuconform.areas.common.pods import whereabouts
from gpuconform.areas.gang import job_room
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.room import plain_room
from gpuconform.areas.gang.table import GangSection
from gpuconform.areas.gang.work import Work, is_gated, is_refused, work_of, works_of
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import is_terminating, name_of, phase_of

EXPECTED = {
    "GANG-03": "a gang or pod that has room is admitted",
    "GANG-04": "an undisturbed gang that has a bound member reaches its quorum",
    "GANG-09": "a gang that does not fit blocks nothing that does",
    "GANG-20": "the replacement of a gang's member is admitted",
    "TXN-03": "a gang or pod that fits once single pods of lower priority are gone is admitted",
    "TXN-11": "a gang that lost a member to preemption has its quorum or no bound member",
    "TXN-15": "an interrupted gang ends whole or wholly removed",
    "TXN-16": "a half-bound gang that cannot be completed is rolled back",
    "TXN-19": "a gang or pod that has room is admitted while another pod's Bindings are refused",
    "ROLE-01": "a gang with a launcher is admitted when it has room",
    "VOL-01": "a gang or pod is admitted when it has room where its volumes can be",
    "TOPO-01": "a gang that has room in one rack or block is admitted",
    "QUOTA-06": "a gang or pod that has room is admitted while its queue can borrow",
    "QUOTA-07": "a gang or pod within its queue's guarantee is admitted in the place of borrowers",
}


@condition("{what}", name="pod-steps/owes-nothing")
def owes_nothing(view: View, rule: str, what: str) -> Seen:
    if view.memo.get("owed at") != view.entry["seq"]:
        view.memo["owed at"], view.memo["owed"] = view.entry["seq"], list(owed(view))
    for requirement, work, text in view.memo["owed"]:
        if requirement == rule:
            return seen(False, text, *work.pods.values())
    return seen(True, "nothing is owed")


def owed(view: View) -> Iterator[tuple[str, Work, str]]:
    """Terminating pods count as gone, since the kubelet stand-in is about to end them."""
    works = [each for each in works_of(view).values() if each.alone or not each.has_succeeded_member]
    waiting = [each for each in works_of(view).values() if each.pending and _needed(each) > 0]
    if keepers := [each for each in works_of(view).values() if _keeps_quota(view, each)]:
        waiting = [each for each in waiting if each in keepers]
    fitting = [each for each in waiting if _fits(view, each)]
    section = view.tables.get(GangSection)
    strict = section is not None and section.strict_queue
    refused = [each for each in works_of(view).values() if any(map(is_refused, each.pending))]
    reuse_rule = next((each.reuse_rule for each in works_of(view).values() if each.reused), "")
    for work in works:
        blocked = any(strict or not each.alone for each in waiting if each is not work and each not in fitting)
        if work in waiting and not (strict and blocked) and (due := _admission(view, work, waiting, work in fitting)):
            if not refused:
                yield "GANG-09" if blocked and work in fitting else reuse_rule or due[0], work, due[1]
            elif not strict and work in fitting and all(_is_behind(each, work) for each in refused):
                yield "GANG-09" if blocked else work.refusal_rule, work, f"{due[1]}, while a Binding is refused"
        elif not work.alone and 0 < len(work.bound) < work.quorum and (rule := _half_bound(view, work)):
            yield rule, work, f"{_standing(view, work)}, and {len(work.pending)} pending"


def _keeps_quota(view: View, work: Work) -> bool:
    """A gate promises quota, and an admitted gang may keep that of the members which it has lost for the next ones."""
    dialect, staying = view.tables.get(GangDialect), [pod for pod in work.pods.values() if not is_terminating(pod)]
    has_lost = work.was_cut and sum(phase_of(pod) != "Failed" for pod in staying) < work.quorum
    return bool(dialect and dialect.gate and not work.alone and work.had_bound and staying and has_lost)


def _is_behind(refused: Work, work: Work) -> bool:
    """Room may be kept for a gang, or for a more urgent pod, for as long as its Binding is tried."""
    return refused.alone and refused.priority <= work.priority


def _needed(work: Work) -> int:
    return 1 if work.alone else work.quorum - len(work.bound)


def _fits(view: View, work: Work, *, locked: bool = True) -> bool:
    return job_room.fits(view, work, _needed(work), is_terminating, locked=locked)


def _standing(view: View, work: Work) -> str:
    if work.alone:
        first, *others = work.ready or work.pending
        return f"pod {name_of(first)} {whereabouts(view, first)}" + f", like {len(others)} more" * bool(others)
    return f"gang {work.name} has {len(work.bound)} of its quorum of {work.quorum} bound"


def _admission(view: View, work: Work, waiting: list[Work], fits: bool) -> tuple[str, str] | None:
    devices, is_gang = accounting_for(view, work.pending[0]), not work.alone
    if is_gang and work.was_whole and not view.tables.claims("gang", "refill"):
        return None
    if not fits:
        if job_room.can_reclaim(view, work, _needed(work)):
            return "QUOTA-07", f"{_standing(view, work)}, within its queue's guarantee, and no borrower is leaving"
        if _can_preempt(view, work, waiting):
            return (
                devices.preemption_rule if devices else "TXN-03",
                f"{_standing(view, work)}, and no victim is leaving for it",
            )
        return None
    room = plain_room(view, work.sample, is_terminating)
    text = f"{_standing(view, work)}, though there is room for {room} such pod(s)"
    if devices and not _fits(view, work, locked=False):
        return devices.lock_rule, f"{text} on nodes whose lock is taken"
    if is_gang and work.had_bound:
        return "GANG-20" if work.was_whole else "TXN-15", text
    return devices.binding_rule if devices else job_room.rule_of(view, work, _needed(work)) or "GANG-03", text


def _can_preempt(view: View, work: Work, waiting: list[Work]) -> bool:
    """Whether members of a gang, or pods that never start, may be victims is policy. So is the order of preemptors."""
    pod = work.pending[0]
    if devices := accounting_for(view, pod):
        is_claimed = work.alone and devices.owes_preemption(view, pod)
    else:
        is_claimed = view.tables.claims("gang", "preemption")
    if not (is_claimed and work.preempts and job_room.is_plain(view, work)) or (work.had_bound and not work.alone):
        return False
    if any(each.priority >= work.priority for each in waiting if each is not work):
        return False

    def is_victim(holder: Obj) -> bool:
        other = work_of(view, holder)
        is_lower = other is not None and other.alone and not other.stuck and other.priority < work.priority
        return is_terminating(holder) or is_lower

    return min(len(work.ready), plain_room(view, pod, is_victim, locked=False)) >= _needed(work)


def _half_bound(view: View, work: Work) -> str:
    """The gang has some members bound, and the rest do not plainly fit. That may be the kit's doing."""
    if work.was_cut:
        return ""
    if work.was_evicted:
        has_rival = any(each.priority > work.priority for each in works_of(view).values())
        if has_rival:
            return "TXN-11" if view.tables.claims("gang", "victim-gang-integrity") else ""
        return "" if work.was_whole else "TXN-15"
    if work.was_whole or len(work.live) < work.quorum or any(map(is_gated, work.pending)):
        return ""
    return "TXN-16" if view.notes("fault") or view.notes("shake") else "GANG-04"
