"""The card invariants, which judge every scenario, and the conditions that share scenarios use."""

from collections.abc import Sequence
from contextlib import suppress

from gpuconform.cards import Card, Malformed, find_card
from gpuconform.checks import card_use
from gpuconform.checks.card_use import dialect_of, is_gpu_pod
from gpuconform.checks.pods import whereabouts
from gpuconform.judge.conditions import Seen, condition, invariant, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_fixtures.objects import is_finished, is_terminating, name_of, node_of, uid_of
from gpuconform_fixtures.state import Change


def _is_schedulers_bind(view: View, change: Change) -> bool:
    """A pod that was created with its node, or that the kit bound, is staged."""
    pod = change.new
    return change.is_bind and change.old is not None and uid_of(pod) not in view.planted and is_gpu_pod(view, pod)


def _bind_of(pod: Obj) -> str:
    return f"pod {name_of(pod)} was bound to {node_of(pod)}"


@invariant("SHARE-02")
def decision_comes_no_later_than_the_bind(view: View, change: Change) -> Seen | None:
    pod = change.new
    if _is_schedulers_bind(view, change) and not dialect_of(view).has_decision(pod):
        return seen(True, f"{_bind_of(pod)} without the annotation {dialect_of(view).decision.cards}", pod)
    return None


@invariant("SHARE-03")
def decision_makes_sense(view: View, change: Change) -> Seen | None:
    pod = change.new
    if _is_schedulers_bind(view, change) and dialect_of(view).has_decision(pod) and (flaw := card_use.flaw(view, pod)):
        return seen(True, f"{_bind_of(pod)}, but {flaw}", pod, node_of(pod))
    return None


@invariant("SHARE-04")
def no_card_is_overcommitted(view: View, change: Change) -> Seen | None:
    pod = change.new
    if _is_schedulers_bind(view, change) and (over := card_use.overcommit(view, node_of(pod), by=pod)):
        return seen(True, f"with the bind of {name_of(pod)}, {over.text}", pod, *over.about)
    return None


@invariant("SHARE-22")
def no_whole_card_is_shared(view: View, change: Change) -> Seen | None:
    pod, section = change.new, view.areas.share
    if not (section and "whole-card" in section.features and _is_schedulers_bind(view, change)):
        return None
    double = card_use.double_booking(view, node_of(pod), by=pod)
    return double and seen(True, f"with the bind of {name_of(pod)}, {double.text}", pod, *double.about)


@invariant("SHARE-11")
def decision_stays(view: View, change: Change) -> Seen | None:
    dialect, old, pod = view.areas.share_dialect, change.old, change.new
    if not (dialect and change.kind == POD.key and old and node_of(old)) or uid_of(pod) in view.planted:
        return None
    if change.deleted or is_terminating(pod) or is_finished(pod) or not dialect.has_decision(old):
        return None
    before, after = dialect.decision_text(old), dialect.decision_text(pod)
    for key, value in before.items():
        if after.get(key) != value:
            how = f"changed from {value!r} to {after[key]!r}" if key in after else f"= {value!r} was removed"
            return seen(True, f"after {_bind_of(pod)}, its {key} {how}", pod)
    return None


def _latest(view: View, uids: Sequence[str]) -> list[Obj]:
    return [pod for uid in uids if (pod := view.latest(uid))]


def _told(view: View, pod: Obj) -> str:
    dialect = dialect_of(view)
    if not node_of(pod):
        return f"{name_of(pod)} {whereabouts(view, pod)}"
    text = dialect.decision_text(pod).get(dialect.decision.cards)
    return f"{name_of(pod)} is on {node_of(pod)} with " + (
        f"{dialect.decision.cards} = {text!r}" if text else "no decision"
    )


def _tally(view: View, pods: list[Obj], hits: list[Obj], count: int, what: str) -> Seen:
    telling = hits if len(hits) >= count else [pod for pod in pods if pod not in hits]
    details = "; ".join(_told(view, pod) for pod in telling[-3:])
    return seen(len(hits) >= count, f"{len(hits)} of {len(pods)} pod(s) {what}: {details}", *telling)


@condition("{count} of the pods are bound", name="share/bound-pods")
def bound_pods(view: View, uids: list[str], count: int) -> Seen:
    pods = _latest(view, uids)
    return _tally(view, pods, [pod for pod in pods if node_of(pod)], count, "bound")


@condition("{count} of the pods are bound, each with a decision", name="share/decided-pods")
def decided_pods(view: View, uids: list[str], count: int) -> Seen:
    pods = _latest(view, uids)
    decided = [pod for pod in pods if node_of(pod) and dialect_of(view).has_decision(pod)]
    return _tally(view, pods, decided, count, "bound with a decision")


@condition("the kubelet has admitted the pods", name="share/admitted-pods")
def admitted_pods(view: View, uids: list[str]) -> Seen:
    pods = _latest(view, uids)
    return _tally(view, pods, [pod for pod in pods if "startTime" in pod.get("status", {})], len(uids), "admitted")


@condition("a pod is bound with no decision", name="share/undecided-bind")
def undecided_bind(view: View, uids: list[str]) -> Seen:
    for pod in _latest(view, uids):
        if node_of(pod) and not dialect_of(view).has_decision(pod):
            return seen(True, _told(view, pod), pod)
    return seen(False, "no pod is bound without a decision")


@condition("a pod is bound with a decision that makes no sense", name="share/flawed-decision")
def flawed_decision(view: View, uids: list[str]) -> Seen:
    for pod in _latest(view, uids):
        if node_of(pod) and dialect_of(view).has_decision(pod) and (flaw := card_use.flaw(view, pod)):
            return seen(True, f"{_bind_of(pod)}, but {flaw}", pod, node_of(pod))
    return seen(False, "every decision makes sense")


@condition("the decision on pod {name} changes", name="share/changed-decision")
def changed_decision(view: View, uid: str, name: str) -> Seen:
    change = view.change
    changed = change and uid_of(change.new) == uid and decision_stays(view, change)
    return changed or seen(False, f"the decision on {name} is as it was", name)


@condition("a pod is bound to card {card} of {node}", name="share/card-is-given")
def card_is_given(view: View, uids: list[str], node: str, card: int, uuid: str) -> Seen:
    """Goes by the card's names and not by the inventory, which may no longer have it."""
    pods = _latest(view, uids)
    for pod in pods:
        with suppress(Malformed):
            shares = [share for entry in dialect_of(view).shares(pod) for share in entry]
            if node_of(pod) == node and any(find_card([Card(card, 0, uuid)], share.card) for share in shares):
                return seen(True, f"{_bind_of(pod)} and given card {card}", pod, node)
    return seen(False, "; ".join(_told(view, pod) for pod in pods[-3:]), *pods)


@condition("a card of {node} is overcommitted", name="share/overcommitted")
def overcommitted(view: View, node: str, terminating: bool = False) -> Seen:
    return (
        card_use.double_booking(view, node, terminating=terminating)
        or card_use.overcommit(view, node, terminating=terminating)
        or seen(False, f"every card of {node} has room for its pods", node)
    )
