"""Who holds which card, worked out from a history. The share invariants and conditions are built on it.

A pod is charged what its spec asks for, on the cards of its first readable decision. So neither a wrong amount in an
annotation nor a decision that is later removed can hide its use.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from gpuconform.areas.share.cards import Card, Malformed, Placement, Request, charges
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.judge.conditions import Seen, seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import condition_of, is_terminating, name_of, node_of, phase_of, uid_of

T = TypeVar("T")
CardName = int | str


@dataclass(frozen=True, slots=True)
class Use:
    """MiB by card, while the init containers may still run and afterwards."""

    starting: dict[CardName, int]
    running: dict[CardName, int]
    whole: bool


def dialect_of(view: View) -> ShareDialect:
    return view.tables[ShareDialect]


def request_of(view: View, pod: Obj) -> Request:
    known: dict[str, Request] = view.memo.setdefault("share requests", {})
    if (uid := uid_of(pod)) not in known:
        known[uid] = dialect_of(view).request(pod)
    return known[uid]


def is_gpu_pod(view: View, pod: Obj) -> bool:
    """Its scheduler has to name cards for it."""
    return view.tables.get(ShareDialect) is not None and dialect_of(view).needs_decision(request_of(view, pod))


def reserved_for(view: View, pod: Obj) -> dict[str, int]:
    """The card that each group on its node was last given."""
    return {each["group"]: each["card"] for each in view.notes("reserved") if each["node"] == node_of(pod)}


def placement_of(view: View, pod: Obj, cards: Sequence[Card]) -> Placement:
    return dialect_of(view).placement(pod, cards, reserved_for(view, pod))


def under_every_inventory(view: View, node: str, objection: Callable[[Sequence[Card]], T | None]) -> T | None:
    """The objection under the node's newest inventory, unless the scheduler may be acting on one that raises none."""
    found: dict[tuple[Card, ...], T] = {}
    for version in reversed(view.node_views(node)):
        try:
            cards = dialect_of(view).cards(version)
        except Malformed:  # the fault of whoever published it, and nothing to hold a scheduler to
            return None
        if cards not in found:
            if (result := objection(cards)) is None:
                return None
            found[cards] = result
    return next(iter(found.values()), None)


def flaw(view: View, pod: Obj) -> str | None:
    """What is wrong with a bound pod's decision."""
    dialect = dialect_of(view)

    def objection(cards: Sequence[Card]) -> str | None:
        try:
            return dialect.wrong_amount(pod, placement_of(view, pod, cards), reserved_for(view, pod))
        except Malformed as error:
            return str(error)

    return under_every_inventory(view, node_of(pod), objection)


def overcommit(view: View, node: str, *, by: Obj | None = None, terminating: bool = False) -> Seen | None:
    """A card whose holders ask for more than it has. With `by`, only among the cards of that pod."""

    def objection(cards: Sequence[Card]) -> Seen | None:
        for card, holders in _holders(view, node, cards, by, terminating):
            if (used := sum(mib for _, mib, _ in holders)) > card.mib:
                parts = ", ".join(f"{_called(pod)} {mib}" for pod, mib, _ in holders)
                text = f"card {card.index} of {node} has {card.mib} MiB, and its pods ask for {used} ({parts})"
                return seen(True, text, node, *(pod for pod, _, _ in holders))
        return None

    return under_every_inventory(view, node, objection)


def unread(view: View, node: str) -> list[Obj]:
    """The pods that the scheduler has put on a node with no decision, or one that does not say which cards they use."""
    with suppress(Malformed):
        inventories = {dialect_of(view).cards(version) for version in view.node_views(node)}
        pods = [pod for pod in view.known_pods_on(node) if is_gpu_pod(view, pod) and uid_of(pod) not in view.planted]
        return [
            pod for pod in pods if not is_terminating(pod) and not any(_use(view, pod, each) for each in inventories)
        ]
    return []


def overcommit_in_total(view: View, node: str) -> Seen | None:
    """Where some pod's cards are unknown, all are charged against the sum of the node's cards, at their least."""
    unknown = unread(view, node)

    def objection(cards: Sequence[Card]) -> Seen | None:
        pods = [pod for pod in view.known_pods_on(node) if is_gpu_pod(view, pod) and not is_terminating(pod)]
        smallest = min(cards, key=lambda card: card.mib, default=Card(0, 0))
        asked = {name_of(pod): _least_use(request_of(view, pod), smallest) for pod in pods}
        if not cards or (used := sum(asked.values())) <= (room := sum(card.mib for card in cards)):
            return None
        parts = ", ".join(f"{name} {mib}" for name, mib in asked.items())
        text = f"the cards of {node} have {room} MiB together, and its pods ask for {used} ({parts})"
        return seen(True, f"{text}. The decision of {name_of(unknown[0])} cannot be read", node, *pods)

    return under_every_inventory(view, node, objection) if unknown else None


def _least_use(request: Request, card: Card) -> int:
    return sum(ask.cards * ask.of(card) for ask in request if ask.kind != "init")


def double_booking(view: View, node: str, *, by: Obj | None = None, terminating: bool = False) -> Seen | None:
    """A card that one pod has asked to have whole, and that another holds too."""

    def objection(cards: Sequence[Card]) -> Seen | None:
        for card, holders in _holders(view, node, cards, by, terminating):
            owner = next((pod for pod, _, whole in holders if whole), None)
            if owner and (others := [pod for pod, _, _ in holders if pod is not owner]):
                names = ", ".join(map(_called, others))
                text = f"card {card.index} of {node} is given whole to {_called(owner)}, and also to {names}"
                return seen(True, text, node, owner, *others)
        return None

    return under_every_inventory(view, node, objection)


def _holders(
    view: View, node: str, cards: Sequence[Card], by: Obj | None, terminating: bool
) -> Iterable[tuple[Card, list[tuple[Obj, int, bool]]]]:
    """Each card with its holders: the pod, its MiB there, and whether it asked for whole cards."""
    held: dict[CardName, list[tuple[Obj, int, bool]]] = {}
    for pod in view.known_pods_on(node):
        if (terminating or not is_terminating(pod)) and (use := _use(view, pod, cards)):
            done = use.running == use.starting or _is_initialised(pod)
            for name, mib in (use.running if done else use.starting).items():
                held.setdefault(name, []).append((pod, mib, use.whole))
    if by is not None:
        own = _use(view, by, cards)
        held = {name: holders for name, holders in held.items() if own and name in own.starting}
    return [(card, held[_name(card)]) for card in cards if _name(card) in held]


def _use(view: View, pod: Obj, cards: Sequence[Card]) -> Use | None:
    known: dict[str, Use] = view.memo.setdefault("card use", {})
    if (uid := uid_of(pod)) not in known and is_gpu_pod(view, pod):
        with suppress(Malformed):
            request, placement = request_of(view, pod), placement_of(view, pod, cards)
            names = {card.index: _name(card) for given in placement for card in given}
            starting, running = (
                {names[index]: mib for index, mib in charges(request, placement, initialised=done).items()}
                for done in (False, True)
            )
            known[uid] = Use(starting, running, all(ask.whole for ask in request if ask.cards))
    return known.get(uid)


def _is_initialised(pod: Obj) -> bool:
    return phase_of(pod) == "Running" or (condition_of(pod, "Initialized") or {}).get("status") == "True"


def _name(card: Card) -> CardName:
    return card.uuid or card.index


def _called(pod: Obj) -> str:
    return f"terminating {name_of(pod)}" if is_terminating(pod) else name_of(pod)
