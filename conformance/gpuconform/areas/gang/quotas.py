"""Quotas as a history has them: what each queue may use, what it does use, and the rule that it keeps its limit."""

import dataclasses
import functools
from collections.abc import Iterator

from gpuconform.areas.gang.conditions import is_admitted
from gpuconform.areas.gang.table import GangSection
from gpuconform.judge.conditions import Invariant, Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.history import Entry, Journal
from gpuconform_fixtures.objects import (
    SCENARIO_KEY,
    is_finished,
    is_probe,
    is_terminating,
    labels_of,
    name_of,
    requests_of,
    uid_of,
)
from gpuconform_fixtures.state import Change

MAIN_QUEUE = "queue"
QUEUE_LABEL = "gpuconform.io/queue"
"""On the pods of any other queue."""


@dataclasses.dataclass(frozen=True)
class Quota:
    guarantee: int = 0
    limit: int | None = None
    reserved: bool = False
    parent: str = ""
    is_parent: bool = False

    def __str__(self) -> str:
        limit = "no limit" if self.limit is None else f"limit {self.limit}"
        return f"{limit}, {'reserved ' * self.reserved}guarantee {self.guarantee}"


def named(queue: str) -> str:
    return "the usual queue" if queue == MAIN_QUEUE else f"queue {queue}"


def note_quota(journal: Journal, queue: str, quota: Quota) -> None:
    """Before the objects that say so are written."""
    text = f"{named(queue)} has {quota}" + f", under {quota.parent}" * bool(quota.parent)
    journal.note("quota", queue=queue, quota=dataclasses.asdict(quota), text=text)


def quotas_of(view: View) -> dict[str, Quota]:
    """Empty in a scenario that sets none."""
    return {entry["queue"]: Quota(**entry["quota"]) for entry in view.notes("quota")}


def believable_quotas(view: View, queue: str) -> list[Quota]:
    """A change counts from when the kit sends it, and what it replaced counts until the next settle is over."""
    ended = view.notes("settled")[-1]["seq"] if view.notes("settled") else 0
    began = max((entry["seq"] for entry in view.notes("settling") if entry["seq"] < ended), default=0)
    notes: list[Entry] = [entry for entry in view.notes("quota") if entry["queue"] == queue]
    known = sum(entry["seq"] < began for entry in notes)
    return [Quota(**entry["quota"]) for entry in notes[max(known - 1, 0) :]]


def queue_of(pod: Obj) -> str:
    return labels_of(pod).get(QUEUE_LABEL, MAIN_QUEUE)


def lineage(view: View, queue: str) -> Iterator[str]:
    """The queue, and those above it."""
    quotas = quotas_of(view)
    while queue in quotas:
        yield queue
        queue = quotas[queue].parent


def gpus_of(view: View, pod: Obj) -> int:
    return requests_of(pod)[view.tables[GangSection].resource] // 1000


def users_of(view: View, queue: str) -> list[Obj]:
    """The admitted pods in it or under it that have not ended and are not terminating."""
    below = {each for each in quotas_of(view) if queue in lineage(view, each)}
    return [pod for pod in view.all(POD) if queue_of(pod) in below and _is_charged(view, pod)]


def use_of(view: View, queue: str) -> int:
    return sum(gpus_of(view, pod) for pod in users_of(view, queue))


def _is_charged(view: View, pod: Obj) -> bool:
    """Placeholders are not the kit's, and planted pods are no scheduler's."""
    is_work = SCENARIO_KEY in labels_of(pod) and not is_probe(pod) and uid_of(pod) not in view.planted
    return is_work and is_admitted(view, pod) and not (is_finished(pod) or is_terminating(pod))


@condition(
    "the queues together use more than {gpus} GPUs",
    opposite="the queues together use at most {gpus} GPUs",
    name="quota/total-exceeds",
)
def total_exceeds(view: View, gpus: int) -> Seen:
    uses = {queue: use_of(view, queue) for queue, quota in quotas_of(view).items() if not quota.parent}
    text = ", ".join(f"{named(queue)} uses {use}" for queue, use in uses.items() if use) or "no queue uses any"
    return seen(sum(uses.values()) > gpus, text, *(pod for queue in uses for pod in users_of(view, queue)))


def _passes_a_limit(feature: str, view: View, change: Change, *, of_parents: bool) -> Seen | None:
    pod = change.new
    if change.kind != POD.key or not (view.notes("quota") and view.tables.claims("gang", feature)):
        return None
    if not change.old or is_admitted(view, change.old) or not (_is_charged(view, pod) and gpus_of(view, pod)):
        return None
    queues = list(lineage(view, queue_of(pod)))
    for queue in queues[1:] if of_parents else queues[:1]:
        limits, use = [each.limit for each in believable_quotas(view, queue)], use_of(view, queue)
        if all(limit is not None and use > limit for limit in limits):
            text = f"pod {name_of(pod)} was admitted, and {named(queue)} then uses {use} GPUs of at most {limits[-1]}"
            return seen(True, text, pod, *users_of(view, queue))
    return None


QUOTA_INVARIANTS = (
    Invariant("QUOTA-01", functools.partial(_passes_a_limit, "queue-limit", of_parents=False)),
    Invariant("QUOTA-10", functools.partial(_passes_a_limit, "queue-hierarchy", of_parents=True)),
)
