"""The kubelet's part, and the program's, for pods that reserve a card for a group of shares.

They are in a namespace of the scheduler's, and so not among a history's objects. A `reservation` entry says that the
scheduler has made or ended one, and a `reserved` entry which card a group has. That comes before the pod says so.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from gpuconform.areas.share.card_use import request_of
from gpuconform.areas.share.cards import Card, make_cards
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform.areas.share.invariants import LOST_RESERVATION
from gpuconform.engine.fixture import Fixture
from gpuconform.engine.world import NO_SCHEDULER, World
from gpuconform_clusters.api import ApiError, ignoring
from gpuconform_clusters.kinds import CONFIG_MAP, NAMESPACE, NODE, POD, Obj
from gpuconform_fixtures.objects import is_terminating, merge_patch, name_of, namespace_of, node_of, uid_of


@dataclass
class _Held:
    pod: Obj
    group: str
    card: int | None = None
    is_refused: bool = False


class Reservations(Fixture):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._dialect = world.target.tables[ShareDialect]
        assert self._dialect.reservation
        self._table, self._api = self._dialect.reservation, world.stage.api
        if world.stage.cluster.name == "existing":
            world.not_run("The scheduler's reservation pods would be somebody else's pods on the kit's nodes.")
        self._held: dict[str, _Held] = {}
        self._silent: set[str] = set()
        self._serial = itertools.count(1)
        self._writes = ThreadPoolExecutor(1, thread_name_prefix="reservations")
        self._is_over = False
        world.cleanup.callback(self._close)
        world.premises.append(self._lost_reservation)
        with ignoring(409):
            self._api.create(NAMESPACE.new(self._table.namespace))
        world.stage.expect_guests(self._table.namespace, self._on_event)

    @contextlib.contextmanager
    def withheld(self, node: str) -> Iterator[None]:
        """Until the block ends, no reservation pod on the node starts, as if its image were being pulled."""
        with self.world.frozen():
            self._silent.add(node)
        with self.world.blocking_probes():
            yield
        with self.world.frozen():
            self._silent.remove(node)
            for each in self._on(node):
                self._start(each)

    def as_group(self, node: str, card: Card) -> Card:
        """With the name of its group for a UUID. A card that has none gets a name for `hold`."""
        with self.world.frozen():
            groups = [each.group for each in self._on(node) if each.card == card.index]
        return replace(card, uuid=groups[0] if groups else self.world.stage.name(f"group{next(self._serial)}"))

    def hold(self, node: str, card: Card) -> None:
        """Reserves a card of `as_group`. Call it once a pod names the group, or the scheduler may end it as unused."""
        group, limits = card.uuid, {self._dialect.resources.cards: 1}
        spec = {**NO_SCHEDULER, "nodeName": node, "containers": [self.world.container("main", limits)]}
        pod = POD.new(group, self._table.namespace, labels=dict(self._table.labels), spec=spec)
        pod = merge_patch(pod, {"metadata": self._dialect.with_cards_text(group)})
        with self.world.frozen():
            if any(each.group == group for each in self._on(node)):
                return
            self._held[group] = _Held(pod, group, card.index)
            self._note_card(node, group, card.index)
        self._answer(self._api.create(merge_patch(pod, {"metadata": self._naming(node, card.index)})), None)

    def follow_grant(self, pod: Obj) -> None:
        """A ConfigMap may hold a secret, so only the cards that the pod's own name are noted. Waits read them."""
        key, last = self._dialect.grant.cards, [list[str]()]

        def read() -> None:
            maps = self._api.items(CONFIG_MAP, namespace_of(pod))
            own = (
                each for each in maps if uid_of(pod) in (o["uid"] for o in each["metadata"].get("ownerReferences", ()))
            )
            if (values := [each["data"][key] for each in own if each.get("data", {}).get(key)]) != last[0]:
                last[0], text = values, f"the ConfigMaps of pod {name_of(pod)} have {key}={';'.join(values)[:200]}"
                self.world.stage.journal.note("config-map-grant", uid=uid_of(pod), values=values, text=text)

        self.world.traffic.append(read)

    def _lost_reservation(self) -> str:
        lost: str = self.world.state.memo.get(LOST_RESERVATION, "")
        return lost and f"Pod {lost} lost its reservation, which fails SHARE-39. Nothing after that can be judged."

    def _on_event(self, event: str, pod: Obj) -> None:
        name = name_of(pod)
        with self.world.frozen():
            if self._is_over:
                return
            if name not in self._held:
                self._held[name] = held = _Held(pod, self._dialect.cards_text(pod) or "")
                self._note_act(held, "made")
                self._start(held)
            if event == "DELETED":
                self._note_act(self._held.pop(name), "ended")
            elif is_terminating(pod):
                self._later(lambda: self._api.delete(pod, grace=0))

    def _start(self, held: _Held) -> None:
        """It gets the last free card, so that a scheduler which assumes the first is wrong."""
        node, state = node_of(held.pod), self.world.state
        if held.card is not None or held.is_refused or node in self._silent:
            return
        cards = self._dialect.cards(state.get(NODE, node) or {"metadata": {}})
        free = sorted({card.index for card in cards} - {each.card for each in self._on(node)})
        whole = sum(ask.cards for pod in state.pods_on(node) for ask in request_of(state, pod) if ask.whole)
        if len(free) > whole:
            held.card = free[-1]
            self._note_card(node, held.group, held.card)
            naming = self._naming(node, held.card)
            self._later(lambda: self._answer(held.pod, naming))
        else:
            held.is_refused = True
            self.world.stage.journal.note("unreserved", node=node, text=f"{node} has no card for group {held.group}")
            status = {"phase": "Failed", "reason": f"OutOf{self._dialect.resources.cards}"}
            self._later(lambda: self._api.patch(held.pod, {"status": status}, "status"))

    def _naming(self, node: str, card: int) -> Obj:
        return {"annotations": {self._table.answer: make_cards(node, [0] * (card + 1))[card].uuid}}

    def _answer(self, pod: Obj, metadata: Obj | None) -> None:
        with ignoring(404, 409, 422):  # it is gone, and another may have its name
            if metadata:
                self._api.patch(pod, {"metadata": {"uid": uid_of(pod), **metadata}})
            self._api.patch(pod, {"metadata": {"uid": uid_of(pod)}, "status": {"phase": "Running"}}, "status")

    def _on(self, node: str) -> list[_Held]:
        return [each for each in self._held.values() if node_of(each.pod) == node]

    def _note_card(self, node: str, group: str, card: int) -> None:
        text = f"card {card} of {node} is reserved for group {group}"
        self.world.stage.journal.note("reserved", node=node, group=group, card=card, text=text)

    def _note_act(self, held: _Held, action: str) -> None:
        node = node_of(held.pod)
        text = f"the reservation of group {held.group} on {node} is {action}"
        self.world.stage.journal.note("reservation", node=node, group=held.group, action=action, text=text)

    def _later(self, write: Callable[[], object]) -> None:
        def guarded() -> None:
            try:
                with ignoring(404):
                    write()
            except ApiError as error:
                self.world.stage.journal.note("trouble", message=f"A reservation pod could not be run: {error}")

        self._writes.submit(guarded)

    def _close(self) -> None:
        with self.world.frozen():
            self._is_over = True
        self._writes.shutdown(cancel_futures=True)
