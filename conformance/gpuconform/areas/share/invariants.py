"""The rules about cards that judge every scenario."""

from gpuconform.areas.share import card_use
from gpuconform.areas.share.card_use import dialect_of, is_gpu_pod
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.judge.conditions import Seen, cannot_tell, invariant, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.objects import is_finished, is_probe, is_terminating, name_of, node_of, uid_of
from gpuconform_fixtures.state import Change

LOST_RESERVATION = "lost reservation"
"""In the view's memo: the name of a pod that has broken SHARE-39."""


def _is_schedulers_bind(view: View, change: Change) -> bool:
    """A pod that was created with its node, or that the kit bound, is staged. A probe is not under test."""
    pod = change.new
    is_staged = change.old is None or uid_of(pod) in view.planted or is_probe(pod)
    return change.is_bind and not is_staged and is_gpu_pod(view, pod)


def bind_of(pod: Obj) -> str:
    return f"pod {name_of(pod)} was bound to {node_of(pod)}"


def _bind_without_a_decision(view: View, change: Change, *, on_an_older_node: bool) -> Seen | None:
    """On a node that is older than the scheduler's process, the fault is in how it starts."""
    pod, entry = change.new, view.entry
    if change.kind == NODE.key and change.old is None:
        view.memo.setdefault("node added", {})[name_of(pod)] = entry["seq"]
    if not _is_schedulers_bind(view, change) or dialect_of(view).has_decision(pod):
        return None
    table = dialect_of(view).decision
    added = view.memo.get("node added", {}).get(node_of(pod), entry["seq"])
    is_older = any(each.get("starts") == "scheduler" and each["seq"] > added for each in view.notes("fault"))
    text = f"{bind_of(pod)} without the {'label' if table.in_labels else 'annotation'} {table.cards}"
    text += ". The node was there when the scheduler started" * is_older
    return seen(True, text, pod) if is_older == on_an_older_node else None


@invariant("SHARE-02")
def decision_comes_no_later_than_the_bind(view: View, change: Change) -> Seen | None:
    return _bind_without_a_decision(view, change, on_an_older_node=False)


@invariant("SHARE-42")
def cards_of_earlier_nodes_are_known(view: View, change: Change) -> Seen | None:
    return _bind_without_a_decision(view, change, on_an_older_node=True)


@invariant("SHARE-03")
def decision_makes_sense(view: View, change: Change) -> Seen | None:
    pod = change.new
    if _is_schedulers_bind(view, change) and dialect_of(view).has_decision(pod) and (flaw := card_use.flaw(view, pod)):
        return seen(True, f"{bind_of(pod)}, but {flaw}", pod, node_of(pod))
    return None


@invariant("SHARE-04")
def no_card_is_overcommitted(view: View, change: Change) -> Seen | None:
    pod = change.new
    if not _is_schedulers_bind(view, change):
        return None
    if over := card_use.overcommit(view, node_of(pod), by=pod) or card_use.overcommit_in_total(view, node_of(pod)):
        return seen(True, f"with the bind of {name_of(pod)}, {over.text}", pod, *over.about)
    if unknown := card_use.unread(view, node_of(pod)):
        return cannot_tell(f"the cards of pod {name_of(unknown[0])} are unknown, so only its node's total was checked")
    return None


@invariant("SHARE-22")
def no_whole_card_is_shared(view: View, change: Change) -> Seen | None:
    pod = change.new
    if not (view.tables.claims("share", "whole-card") and _is_schedulers_bind(view, change)):
        return None
    double = card_use.double_booking(view, node_of(pod), by=pod)
    return double and seen(True, f"with the bind of {name_of(pod)}, {double.text}", pod, *double.about)


@invariant("SHARE-11")
def decision_stays(view: View, change: Change) -> Seen | None:
    dialect, old, pod = view.tables.get(ShareDialect), change.old, change.new
    if (
        not (dialect and change.kind == POD.key and old and node_of(old))
        or uid_of(pod) in view.planted
        or is_probe(pod)
    ):
        return None
    if change.deleted or is_terminating(pod) or is_finished(pod) or not dialect.has_decision(old):
        return None
    before, after = dialect.decision_text(old), dialect.decision_text(pod)
    for key, value in before.items():
        if after.get(key) != value:
            how = f"changed from {value!r} to {after[key]!r}" if key in after else f"= {value!r} was removed"
            return seen(True, f"after {bind_of(pod)}, its {key} {how}", pod)
    return None


@invariant("SHARE-39")
def reservation_lasts_as_long_as_its_shares(view: View, change: Change) -> Seen | None:
    """One watch orders a pod's end and its reservation's. The latter is a note, so it is judged at the next change."""
    last = {(each["node"], each["group"]): each["action"] for each in view.notes("reservation")}
    for node, group in (key for key, action in last.items() if action == "ended"):
        for pod in view.pods_on(node):
            is_staged = uid_of(pod) in view.planted or is_probe(pod)
            if not is_staged and group in (dialect_of(view).cards_text(pod) or "").split(","):
                view.memo[LOST_RESERVATION] = name_of(pod)
                text = f"{bind_of(pod)} in group {group}, whose reservation has ended, so no card is held for it"
                return seen(True, text, pod, node)
    return None
