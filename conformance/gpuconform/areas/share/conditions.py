"""Conditions on pods that ask for shares, on their decisions, and on cards."""

from collections.abc import Sequence
from contextlib import suppress

from gpuconform.areas.common.pods import whereabouts
from gpuconform.areas.share import card_use
from gpuconform.areas.share.card_use import dialect_of
from gpuconform.areas.share.cards import Card, Malformed, find_card, make_cards, wants_gpu
from gpuconform.areas.share.invariants import bind_of, decision_stays
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_fixtures.objects import name_of, node_of, uid_of


def _latest(view: View, uids: Sequence[str]) -> list[Obj]:
    return [pod for uid in uids if (pod := view.latest(uid))]


def _told(view: View, pod: Obj) -> str:
    dialect = dialect_of(view)
    if not node_of(pod):
        return f"{name_of(pod)} {whereabouts(view, pod)}"
    text = dialect.cards_text(pod)
    return f"{name_of(pod)} is on {node_of(pod)} with " + (
        f"{dialect.decision.cards} = {text!r}" if text else "no decision"
    )


def _is_decided(view: View, pod: Obj) -> bool:
    """Or its cards are left to the kubelet."""
    is_left = wants_gpu(card_use.request_of(view, pod)) and not card_use.is_gpu_pod(view, pod)
    return is_left or dialect_of(view).has_decision(pod)


def _tally(view: View, pods: list[Obj], hits: list[Obj], count: int, what: str, *, hopeless: bool = False) -> Seen:
    telling = hits if len(hits) >= count else [pod for pod in pods if pod not in hits]
    details = "; ".join(_told(view, pod) for pod in telling[-3:])
    return seen(len(hits) >= count, f"{len(hits)} of {len(pods)} pod(s) {what}: {details}", *telling, hopeless=hopeless)


@condition(
    "{count} of the pods are bound", opposite="fewer than {count} of the pods are bound", name="share/bound-pods"
)
def bound_pods(view: View, uids: list[str], count: int) -> Seen:
    pods = _latest(view, uids)
    return _tally(view, pods, [pod for pod in pods if node_of(pod)], count, "bound")


@condition(
    "{count} of the pods are bound, each with a decision",
    opposite="fewer than {count} of the pods are bound with a decision",
    name="share/decided-pods",
)
def decided_pods(view: View, uids: list[str], count: int) -> Seen:
    pods = _latest(view, uids)
    decided = [pod for pod in pods if node_of(pod) and _is_decided(view, pod)]
    may_be = len(uids) - sum(bool(node_of(pod)) for pod in pods) + len(decided)
    return _tally(view, pods, decided, count, "bound with a decision", hopeless=may_be < count)


@condition("the kubelet has admitted the pods", name="share/admitted-pods")
def admitted_pods(view: View, uids: list[str]) -> Seen:
    pods = _latest(view, uids)
    return _tally(view, pods, [pod for pod in pods if "startTime" in pod.get("status", {})], len(uids), "admitted")


@condition(
    "a pod is bound with no decision", opposite="no pod is bound without a decision", name="share/undecided-bind"
)
def undecided_bind(view: View, uids: list[str]) -> Seen:
    for pod in _latest(view, uids):
        if node_of(pod) and not dialect_of(view).has_decision(pod):
            return seen(True, _told(view, pod), pod)
    return seen(False, "no pod is bound without a decision")


@condition(
    "a pod is bound with a decision that makes no sense",
    opposite="every decision makes sense",
    name="share/flawed-decision",
)
def flawed_decision(view: View, uids: list[str]) -> Seen:
    for pod in _latest(view, uids):
        if node_of(pod) and dialect_of(view).has_decision(pod) and (flaw := card_use.flaw(view, pod)):
            return seen(True, f"{bind_of(pod)}, but {flaw}", pod, node_of(pod))
    return seen(False, "every decision makes sense")


@condition(
    "the decision on pod {name} changes", opposite="the decision on pod {name} stays", name="share/changed-decision"
)
def changed_decision(view: View, uid: str, name: str) -> Seen:
    change = view.change
    changed = change and uid_of(change.new) == uid and decision_stays.check(view, change)
    return changed or seen(False, f"the decision on {name} is as it was", name)


@condition(
    "a pod is bound to card {card} of {node}",
    opposite="no pod is bound to card {card} of {node}",
    name="share/card-is-given",
)
def card_is_given(view: View, uids: list[str], node: str, card: int, uuid: str) -> Seen:
    """Goes by the card's names and not by the inventory, which may no longer have it."""
    pods = _latest(view, uids)
    for pod in pods:
        with suppress(Malformed):
            shares = [
                share for entry in dialect_of(view).shares(pod, card_use.reserved_for(view, pod)) for share in entry
            ]
            if node_of(pod) == node and any(find_card([Card(card, 0, uuid)], share.card) for share in shares):
                return seen(True, f"{bind_of(pod)} and given card {card}", pod, node)
    return seen(False, "; ".join(_told(view, pod) for pod in pods[-3:]), *pods)


@condition(
    "a card of {node} is overcommitted", opposite="no card of {node} is overcommitted", name="share/overcommitted"
)
def overcommitted(view: View, node: str, terminating: bool = False) -> Seen:
    return (
        card_use.double_booking(view, node, terminating=terminating)
        or card_use.overcommit(view, node, terminating=terminating)
        or card_use.overcommit_in_total(view, node)
        or seen(False, f"every card of {node} has room for its pods", node)
    )


@condition("a reservation pod is made on {node}", name="share/reservation-made")
def reservation_made(view: View, node: str) -> Seen:
    table, is_made = dialect_of(view).reservation, any(each["node"] == node for each in view.notes("reservation"))
    return seen(is_made, f"no pod of the namespace {table and table.namespace} is on it", node)


@condition("no reservation is left on {node}", name="share/no-reservation-left")
def no_reservation_left(view: View, node: str) -> Seen:
    last = {each["group"]: each["action"] for each in view.notes("reservation") if each["node"] == node}
    left = [group for group, action in last.items() if action == "made"]
    return seen(not left, f"the reservation of group {left[0]} still holds a card" if left else "none is left", node)


@condition("pod {name} is granted the cards that are reserved for it", name="share/granted-as-reserved")
def granted_as_reserved(view: View, uid: str, name: str) -> Seen:
    pod, dialect = view.latest(uid), dialect_of(view)
    assert pod
    cards = make_cards(node_of(pod), [card.mib for card in dialect.cards(view.get(NODE, node_of(pod)) or pod)])
    try:
        due = sorted({card.index for given in card_use.placement_of(view, pod, cards) for card in given})
    except Malformed as error:
        return seen(False, str(error), name)
    values: list[str] = next(
        (each["values"] for each in view.notes("config-map-grant")[::-1] if each["uid"] == uid), []
    )
    given = sorted({index for text in values for index in dialect.read_grant({dialect.grant.cards: text}, cards).cards})
    return seen(given == due, f"cards {due} are reserved for pod {name}, and its ConfigMaps grant {given}", name)
