"""Safety rules for any mix of gangs and single pods. They judge only histories of steps, which declare their `work`.

A fixed scenario keeps a bind impossible by its design. Here the history has to show it: a bind or an eviction is wrong
only if there was no moment since the last rest but one at which a scheduler could have believed it right.
"""

import functools
from dataclasses import dataclass, field

from gpuconform.areas.common.devices import accounting_for
from gpuconform.areas.gang.conditions import GANG_LABEL, PART_LABEL
from gpuconform.areas.gang.domains import domain_of, spread
from gpuconform.areas.gang.gang import GATED
from gpuconform.areas.gang.quotas import MAIN_QUEUE, gpus_of, users_of
from gpuconform.areas.gang.room import believable_room
from gpuconform.judge.conditions import Invariant, Seen, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.objects import is_finished, is_terminating, labels_of, name_of, node_of, phase_of, uid_of
from gpuconform_fixtures.placement import may_be_scheduled
from gpuconform_fixtures.state import Change

WORK_LABEL = "gpuconform.io/work"
"""Tells apart two pieces of work whose objects have the same names."""
REFUSED_LABEL = "gpuconform.io/refused"
"""On a pod whose every Binding is refused."""
LAUNCHER = "launcher"
_DECLARED = (
    *("name", "quorum", "priority", "preempts", "alone", "stuck", "reused", "refusal_rule", "reuse_rule"),
    *("queue", "within", "local", "provisioned"),
)


@dataclass
class Work:
    """A gang, or equal pods that are each scheduled alone."""

    name: str
    quorum: int
    priority: int
    preempts: bool
    alone: bool
    stuck: bool = False
    """Its pods never start."""
    reused: bool = False
    """Its objects have the names of some that were deleted a moment before."""
    refusal_rule: str = ""
    reuse_rule: str = ""
    queue: str = MAIN_QUEUE
    within: str = ""
    local: str = ""
    """The node that has the volumes of its pods."""
    provisioned: bool = False
    pods: dict[str, Obj] = field(default_factory=dict)
    """The latest version of each that exists."""
    had_bound: bool = False
    was_whole: bool = False
    was_evicted: bool = False
    was_cut: bool = False
    """The kit has ended or deleted one of its pods."""
    last: dict[str, int] = field(default_factory=dict)
    """For each state that `_remember` knows, the latest entry at which the work was in it."""

    @property
    def live(self) -> list[Obj]:
        return [pod for pod in self.pods.values() if not is_terminating(pod) and not is_finished(pod)]

    @property
    def bound(self) -> list[Obj]:
        return [pod for pod in self.live if node_of(pod)]

    @property
    def pending(self) -> list[Obj]:
        return [pod for pod in self.live if not node_of(pod)]

    @property
    def ready(self) -> list[Obj]:
        """The pending pods that the kit does not keep from being bound. Of a gang, all or none."""
        ready = [pod for pod in self.pending if not (is_gated(pod) or is_refused(pod))]
        return ready if self.alone or len(ready) == len(self.pending) else []

    @property
    def sample(self) -> Obj:
        """A pending pod that is like the others. A launcher is that only if it alone is pending."""
        return min(self.pending, key=is_launcher)

    @property
    def launchers(self) -> int:
        """How many of the pending pods are smaller than the sample."""
        return 0 if is_launcher(self.sample) else sum(map(is_launcher, self.pending))

    @property
    def has_succeeded_member(self) -> bool:
        return any(phase_of(pod) == "Succeeded" for pod in self.pods.values())

    def was(self, state: str, since: int) -> bool:
        return self.last.get(state, -1) >= since


def works_of(view: View) -> dict[str, Work]:
    works: dict[str, Work] = view.memo.setdefault("works", {})
    for entry in view.notes("work")[len(works) :]:
        works[entry["name"]] = Work(**{key: entry[key] for key in _DECLARED if key in entry})
    return works


def work_of(view: View, pod: Obj) -> Work | None:
    labels = labels_of(pod)
    return works_of(view).get(labels.get(WORK_LABEL) or labels.get(GANG_LABEL, ""))


def is_launcher(pod: Obj) -> bool:
    return labels_of(pod).get(PART_LABEL) == LAUNCHER


def is_gated(pod: Obj) -> bool:
    return any(each in GATED["spec"]["schedulingGates"] for each in pod["spec"].get("schedulingGates", ()))


def is_refused(pod: Obj) -> bool:
    return REFUSED_LABEL in labels_of(pod)


def may_lose_pods(view: View, work: Work) -> bool:
    """A scheduler may remove work that never starts or has had a node fail, and a gang that is not intact."""
    failed = {entry["node"] for entry in view.notes("outage")}
    if work.stuck or any(node_of(pod) in failed for pod in work.pods.values()):
        return True
    follows_a_deletion = work.reused and view.tables.claims("gang", "cascade-delete")
    return not work.alone and (work.was_cut or work.was_evicted or not work.was_whole or follows_a_deletion)


def work_invariants(*requirements: str) -> list[Invariant]:
    """These rules are worked out together. Each invariant reports what they hold against one requirement."""
    return [Invariant(each, functools.partial(_judge, each)) for each in requirements]


def _judge(requirement: str, view: View, change: Change) -> Seen | None:
    if change.kind not in (POD.key, NODE.key) or not view.notes("work"):
        return None
    if view.memo.get("work judged") != view.entry["seq"]:
        view.memo["work judged"], view.memo["work broken"] = view.entry["seq"], _follow(view, change)
    broken: dict[str, Seen] = view.memo["work broken"]
    return broken.get(requirement)


def _follow(view: View, change: Change) -> dict[str, Seen]:
    """Judges a change by what was remembered before it, and then remembers it."""
    pod, broken = change.new, {}
    if work := change.kind == POD.key and work_of(view, pod):
        rests = view.notes("rest")
        since = rests[-2]["seq"] if len(rests) > 1 else 0
        if change.is_bind and change.old:
            _remember(view, work, taking=pod)
            broken = _judge_admission(view, work, pod, since) | _judge_place(view, pod) | _judge_domain(view, work, pod)
        is_evicted = change.starts_deletion and view.is_evicted(uid_of(pod))
        if is_evicted and node_of(pod) and not is_finished(pod):
            broken = _judge_eviction(view, work, pod, since)
        work.pods[uid_of(pod)] = pod
        if change.deleted:
            del work.pods[uid_of(pod)]
        work.had_bound |= bool(node_of(pod))
        work.was_whole |= len(work.bound) >= work.quorum
        work.was_evicted |= is_evicted
        work.was_cut |= not view.is_evicted(uid_of(pod)) and (change.starts_deletion or is_finished(pod))
    for each in works_of(view).values():
        _remember(view, each)
    return broken


def _remember(view: View, work: Work, taking: Obj | None = None) -> None:
    """`taking` is a pod that this very entry binds, and whose room was free until then."""
    if not (pending := work.pending):
        return

    def is_own(pod: Obj) -> bool:
        return uid_of(pod) == uid_of(taking) if taking else False

    def is_beneath(pod: Obj) -> bool:
        other = work_of(view, pod)
        return is_terminating(pod) or is_own(pod) or (other is not None and other.priority < work.priority)

    needed = 1 if work.had_bound or work.alone else work.quorum
    states = ["waiting", *(["short"] if 0 < len(work.bound) < work.quorum else [])]
    if len(pending) >= needed:
        states += ["complete", *["ungated"] * (sum(not is_gated(pod) for pod in pending) >= needed)]
        for state, frees in (
            ("could preempt", is_beneath),
            ("would fit", lambda pod: is_terminating(pod) or is_own(pod)),
            ("fitted", is_own),
        ):
            if believable_room(view, work.sample, frees) < needed - work.launchers:
                break
            states.append(state)
    work.last.update(dict.fromkeys(states, int(view.entry["seq"])))


def _judge_admission(view: View, work: Work, pod: Obj, since: int) -> dict[str, Seen]:
    if work.alone or work.had_bound or (work.was("fitted", since) and work.was("ungated", since)):
        return {}
    if not work.was("complete", since):
        rule, why = "GANG-11", f"only {len(work.live)} of its quorum of {work.quorum} exist"
        if not view.tables.claims("gang", "member-quorum"):
            return {}
    elif not work.was("ungated", since):
        rule, why = "GANG-33", "its quorum needs a member that has a scheduling gate"
        if not view.tables.claims("gang", "member-quorum"):
            return {}
    elif work.was("would fit", since):
        rule, why = "TXN-08", "its quorum needs the room of a pod that is still terminating"
        if not view.tables.claims("gang", "pipelining"):
            return {}
    else:
        rule = devices.gang_rule if (devices := accounting_for(view, pod)) else "GANG-02"
        rule = "ROLE-02" if is_launcher(pod) else rule
        why = f"there has been no room for its quorum of {work.quorum}"
    text = f"pod {name_of(pod)} of gang {work.name} was bound to {node_of(pod)}, though {why}"
    return {rule: seen(True, text, *work.pods.values())}


def _judge_place(view: View, pod: Obj) -> dict[str, Seen]:
    node, broken = node_of(pod), {}
    versions, bind = view.node_views(node), f"pod {name_of(pod)} was bound to {node}"
    if (
        versions
        and view.tables.claims("gang", "node-fit")
        and not any(may_be_scheduled(each, pod) for each in versions)
    ):
        broken["GANG-13"] = seen(True, f"{bind}, which is cordoned, tainted or not selected", pod, node)
    devices = accounting_for(view, pod) if versions else None
    return broken | (devices.misplacement(view, pod) if devices else {})


def _judge_domain(view: View, work: Work, pod: Obj) -> dict[str, Seen]:
    """Once a gang has lost a member, or a node has failed under it, where the next goes is a matter of TOPO-04."""
    if not work.within or work.was_cut or work.was_evicted or view.notes("outage") or view.gone(NODE):
        return {}
    members = [each for each in (*work.bound, pod) if domain_of(view, node_of(each), work.within)]
    found = spread(view, members, work.within)
    text = f"gang {work.name} requires one {work.within}, but {found.text}"
    return {"TOPO-02": seen(True, text, *found.about)} if found else {}


def _judge_eviction(view: View, work: Work, pod: Obj, since: int) -> dict[str, Seen]:
    if not view.tables.claims("gang") or _may_be_disbanded(view, work, since):
        return {}
    rivals = [each for each in works_of(view).values() if each is not work and each.was("waiting", since)]
    rivals += [work] if work.alone and work.pending else []  # single pods compete, though one step made them
    claimants = [each for each in rivals if each.queue != work.queue]
    rivals = [each for each in rivals if each.queue == work.queue]
    higher = [each for each in rivals if each.priority > work.priority]
    preemptors = [each for each in higher if each.preempts]
    atomic = view.tables.claims("gang", "atomic-preemption")
    if any(each.was("could preempt", since) or not atomic for each in preemptors):
        return {}

    def is_leaving_too(other: Obj) -> bool:
        return is_terminating(other) and uid_of(other) != uid_of(pod)

    if (rivals or claimants) and believable_room(view, pod, is_leaving_too, but=node_of(pod) * (not rivals)):
        return {}  # it can be placed again, and a scheduler may consolidate
    if claimants:
        return _judge_reclaim(view, work, pod)
    reasons = {
        "TXN-04": [
            f"{each.name} would not fit even with every pod of lower priority gone"
            for each in preemptors
            if each.was("complete", since)
        ],
        "TXN-05": [f"gang {each.name} has members missing" for each in preemptors if not each.was("complete", since)],
        "TXN-07": [f"the preemption policy of {each.name} is Never" for each in higher if not each.preempts],
    }
    if higher:  # nothing shows for which of them the eviction was, so each is named
        rule = next(filter(reasons.get, reasons))
        why = ", and ".join(reason for each in reasons.values() for reason in each)
    elif rivals:
        rule = "TXN-06" if view.tables.claims("gang", "preemption") else "TXN-01"
        why = "nothing of higher priority was waiting"
    else:
        rule, why = "GANG-10", "nothing else was waiting"
    others = [member for each in rivals for member in each.pods.values()]
    return {rule: seen(True, f"pod {name_of(pod)} was evicted, though {why}", pod, *others)}


def _judge_reclaim(view: View, work: Work, pod: Obj) -> dict[str, Seen]:
    """A gang may go as a whole. A scheduler may not know yet of a pod that the kit has ended, or of a node's loss."""
    guarantees = [each["quota"]["guarantee"] for each in view.notes("quota") if each["queue"] == work.queue]
    is_unsure = view.notes("shake") or any(w.was_cut for w in works_of(view).values() if w.queue == work.queue)
    if not (work.alone and guarantees and view.tables.claims("gang", "guarantee")) or is_unsure:
        return {}
    others = users_of(view, work.queue)
    if (use := sum(gpus_of(view, each) for each in (*others, pod))) > min(guarantees):
        return {}
    text = f"pod {name_of(pod)} was evicted, though its queue used {use} GPUs of a guarantee of {min(guarantees)}"
    return {"QUOTA-08": seen(True, text, pod, *others)}


def _may_be_disbanded(view: View, work: Work, since: int) -> bool:
    """So may a gang that has lately been short of its quorum."""
    return may_lose_pods(view, work) or (not work.alone and work.was("short", since))
