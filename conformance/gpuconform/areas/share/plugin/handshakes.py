"""Conditions on what a device plugin gives to pods: grants, refusals, acknowledgements and the node lock.

A `gpu-node` entry has a node's real cards, and an `nvml` entry those that it has from then on. A `decided` entry has
what the kit decided for a pod, and an `allocate` entry the plugin's answer for one container: its variables in `env`,
and in `handed` any cards that it gives in other ways.
"""

import collections
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuconform.areas.share.cards import Ask, Card, Grant, Malformed, charges
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.table import ShareSection
from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.objects import annotations_of, is_terminating, name_of, node_of, phase_of, uid_of


def dialect_of(view: View) -> ShareDialect:
    return view.tables[ShareDialect]


def notes_on(view: View, type_: str, node: str) -> list[Entry]:
    return [entry for entry in view.notes(type_) if entry["node"] == node]


def real_cards(view: View, node: str) -> list[Card]:
    """As NVML lists them now."""
    entries = notes_on(view, "nvml", node) or notes_on(view, "gpu-node", node)
    return [Card(**card) for entry in entries[-1:] for card in entry["cards"]]


def offered_mib(view: View, card: Card) -> int:
    """The most of a card that the target may hand out."""
    return int(card.mib * view.tables[ShareSection].memory_ratio)


@dataclass(frozen=True)
class Answer:
    """One GPU container's side of a handshake."""

    pod: str
    container: str
    ask: Ask
    decided: tuple[Card, ...]
    call: Entry | None
    grant: Grant
    variable: str
    """The one that names the cards."""

    @property
    def on_wrong_card(self) -> bool:
        return not self.grant.refused and set(self.grant.cards) != {card.index for card in self.decided}

    def __str__(self) -> str:
        who = f"container {self.container} of pod {self.pod}"
        if self.call is None:
            return f"{who} has had no answer"
        if "error" in self.call:
            return f"{who} was refused ({self.call['error'][:300]})"
        if self.grant.refused:
            value = self.call["env"].get(self.variable, "")[:200]
            return f"{who} got a reply that has no error and names no card of its node ({self.variable}={value})"
        decided = f"was decided for {_cards([card.index for card in self.decided])}" if self.decided else ""
        given = _cards(list(self.grant.cards))
        ways = "; ".join(f"{_cards(indexes)} by {way}" for way, indexes in _handed(self.call).items())
        return f"{who} {decided or 'has no usable decision'} and was granted {given}" + (f" ({ways})" if ways else "")


def _handed(call: Entry | None) -> dict[str, list[int]]:
    return dict((call or {}).get("handed", {}))


def _cards(indexes: list[int]) -> str:
    return f"card{'s' if len(indexes) > 1 else ''} {', '.join(map(str, indexes))}"


def _answers(view: View, uid: str) -> Iterator[Answer]:
    pod, dialect = view.latest(uid), dialect_of(view)
    assert pod
    cards = real_cards(view, node_of(pod))
    own = (entry for entry in view.notes("allocate") if entry["uid"] == uid)
    # A call for a further resource of the inventory grants nothing, but it can fail the pod.
    calls = {e["container"]: e for e in own if "error" in e or e.get("resource") not in dialect.inventory.totals}
    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    decision = dict(enumerate(_decision(view, pod, cards)))
    for position, (container, ask) in enumerate(zip(containers, dialect.request(pod), strict=True)):
        if ask.cards:
            call = calls.get(container["name"])
            handed = [index for indexes in _handed(call).values() for index in indexes]
            grant = dialect.read_grant(call and call.get("env"), cards, handed)
            yield Answer(
                name_of(pod), container["name"], ask, decision.get(position, ()), call, grant, dialect.grant.cards
            )


def _decision(view: View, pod: Obj, cards: list[Card]) -> tuple[tuple[Card, ...], ...]:
    """The kit's own decision comes from its note, so that a plugin cannot make a grant right by rewriting the pod."""
    for entry in view.notes("decided"):
        if entry["uid"] == uid_of(pod) and cards:
            return tuple(tuple(cards[index] for index in indexes) for indexes in entry["cards"])
    try:
        return dialect_of(view).placement(pod, cards)
    except Malformed:
        return ()


def _rejection(view: View, uid: str) -> str:
    pod = view.latest(uid) or {}
    status = pod.get("status", {})
    rejected = phase_of(pod) == "Failed" and status.get("reason", "").startswith(("UnexpectedAdmissionError", "OutOf"))
    return f"pod {name_of(pod)} failed: {status.get('message', '')[:400]}" if rejected else ""


def _told(view: View, uid: str, answers: list[Answer]) -> str:
    pod = view.latest(uid)
    assert pod
    if not node_of(pod):
        return f"pod {name_of(pod)} is not bound"
    explained = any(each.call and "error" in each.call for each in answers)
    told = (f"{each}{_whose(view, uid, each)}" for each in answers)
    return "; ".join(filter(None, [*told, "" if explained else _rejection(view, uid)]))


def _whose(view: View, uid: str, answer: Answer) -> str:
    """For a wrong grant: the other pods of the node for which just that was decided."""
    node = node_of(view.latest(uid) or {})
    others = (
        [each for each in view.all(POD) if uid_of(each) != uid and node_of(each) in ("", node)]
        if answer.on_wrong_card
        else []
    )
    owners = [
        name_of(pod)
        for pod in others
        if any(
            {card.index for card in cards} == set(answer.grant.cards)
            for cards in _decision(view, pod, real_cards(view, node))
        )
    ]
    return f", which is what was decided for pod {' and pod '.join(owners[:3])}" if owners else ""


@condition(
    "the device plugin has answered for pod {name}",
    opposite="the device plugin has not answered for pod {name}",
    name="handshake/answered",
)
def answered(view: View, uid: str, name: str) -> Seen:
    answers = list(_answers(view, uid))
    done = all(each.call and "env" in each.call for each in answers) or _rejection(view, uid)
    return seen(done, _told(view, uid, answers), name)


@condition(
    "every GPU container of pod {name} is granted a card",
    opposite="pod {name} is not granted its cards",
    name="handshake/granted",
)
def granted(view: View, uid: str, name: str) -> Seen:
    answers = list(_answers(view, uid))
    return seen(not any(each.grant.refused for each in answers), _told(view, uid, answers), name)


@condition(
    "container {container} of pod {name} is granted a card",
    opposite="container {container} of pod {name} is granted no card",
    name="handshake/container-granted",
)
def container_granted(view: View, uid: str, name: str, container: str) -> Seen:
    answers = [each for each in _answers(view, uid) if each.container == container]
    return seen(answers and not answers[0].grant.refused, _told(view, uid, answers), name)


@condition("pod {name} is granted no card but what was decided for it", name="handshake/only-own-cards")
def only_own_cards(view: View, uid: str, name: str) -> Seen:
    answers = list(_answers(view, uid))
    wrong = [each for each in answers if each.on_wrong_card]
    return seen(not wrong, _told(view, uid, wrong or answers), name)


@condition("the pods decided for different cards are granted one each", name="handshake/on-distinct-cards")
def on_distinct_cards(view: View, uids: list[str]) -> Seen:
    """For indexes that the plugin may count in its own way."""
    answers = [each for uid in uids for each in _answers(view, uid)]
    given = {each.grant.cards for each in answers}
    text = "; ".join(f"pod {each.pod} was granted NVML's {_cards(list(each.grant.cards))}" for each in answers)
    apart = len(given) == len(uids) and all(len(cards) == 1 for cards in given)
    return seen(apart, text, *(each.pod for each in answers))


@condition("the grants of pod {name} name the amounts that its containers asked for", name="handshake/right-amounts")
def right_amounts(view: View, uid: str, name: str) -> Seen:
    return _amounts(view, uid, name)


@condition("each GPU container of pod {name} is granted what was decided", name="handshake/served")
def served(view: View, uid: str, name: str) -> Seen:
    answers = list(_answers(view, uid))
    if any(each.grant.refused or each.on_wrong_card for each in answers):
        return seen(False, _told(view, uid, answers), name)
    return _amounts(view, uid, name)


def _amounts(view: View, uid: str, name: str) -> Seen:
    for each in _answers(view, uid):
        if each.ask.mib is None or each.grant.refused or not dialect_of(view).grant.amount:
            continue
        if set(each.grant.mib) != {each.ask.mib}:
            given = f"{', '.join(map(str, each.grant.mib))} MiB" if each.grant.mib else "no amount that can be read"
            text = f"container {each.container} of pod {name} asked for {each.ask.mib} MiB, and its grant has {given}"
            return seen(False, text, name)
    return seen(True, f"no grant of pod {name} has a wrong amount", name)


@condition("Allocate returns an error for pod {name}, so that it fails", name="handshake/failed-visibly")
def failed_visibly(view: View, uid: str, name: str) -> Seen:
    return seen(_rejection(view, uid), _told(view, uid, list(_answers(view, uid))), name)


@condition("pod {name} is acknowledged", opposite="pod {name} is not acknowledged", name="handshake/acknowledged")
def acknowledged(view: View, uid: str, name: str) -> Seen:
    pod, dialect = view.latest(uid), dialect_of(view)
    assert pod
    key = dialect.acknowledgement.key
    value = annotations_of(pod).get(key, "absent")
    gave_up = value == dialect.acknowledgement.failed
    text = f"on pod {name}, {key} is {value}" + ", by which the plugin says that it gave up" * gave_up
    return seen(dialect.is_acknowledged(pod), text, name, hopeless=gave_up)


@condition(
    "the handshake of pod {name} is altered",
    opposite="the handshake of pod {name} is left alone",
    name="handshake/altered",
)
def altered(view: View, uid: str, name: str, before: dict[str, str]) -> Seen:
    pod, dialect = view.latest(uid), dialect_of(view)
    assert pod
    now, keys = annotations_of(pod), (dialect.decision.cards, dialect.acknowledgement.key)
    changes = [
        f"{key} became {now.get(key, 'absent')}"
        for key in (*keys, dialect.acknowledgement.remaining)
        if now.get(key) != before.get(key)
    ]
    return seen(
        changes, f"on pod {name}, which was not being admitted, {', '.join(changes) or 'nothing changed'}", name
    )


@condition("the lock on node {node} is released", opposite="the lock on node {node} is held", name="handshake/unlocked")
def unlocked(view: View, node: str) -> Seen:
    text = dialect_of(view).lock_text(view.get(NODE, node) or {"metadata": {}})
    return seen(not text, f"the lock on node {node} " + (f"is still {text}" if text else "was released"), node)


@condition(
    "the grants on a card of node {node} add up to more than its size",
    opposite="the grants on each card of node {node} fit it",
    name="handshake/overcommitted",
)
def overcommitted(view: View, node: str) -> Seen:
    """A pod stops counting when its deletion begins: whether its share is kept longer is the scheduler's concern."""
    cards = real_cards(view, node)
    holders: dict[int, dict[str, int]] = collections.defaultdict(dict)
    for pod in view.pods_on(node):
        if not is_terminating(pod) and uid_of(pod) not in view.deleted_by_kit:
            answers = list(_answers(view, uid_of(pod)))
            request = tuple(replace(each.ask, mib=each.ask.mib or offered_mib(view, cards[0])) for each in answers)
            given = tuple(tuple(cards[index] for index in each.grant.cards) for each in answers)
            for index, mib in charges(request, given).items():
                holders[index][name_of(pod)] = mib
    for index, pods in holders.items():
        if (used := sum(pods.values())) > (room := offered_mib(view, cards[index])):
            text = f"pods {', '.join(pods)} were granted {used} MiB of card {index} of node {node}, which has {room}"
            return seen(True, text, *pods)
    return seen(False, f"the grants on node {node} fit its cards")
