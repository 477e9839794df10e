"""Device plugins that lose track of cards which come, go, fail or return."""

import threading

import pynvml

from gpuconform_reference.plugin import cards
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Aliyun
from mutants import HAMI, PFNET, mutant, replaces

FIRST, FORGOTTEN, RESTARTED = {}, set(), set()


@mutant("HAND-29", neighbour="HAND-02", cases=("comes_late",))
@replaces(Health._add)
def knows_only_the_cards_of_its_start(original, self, card):
    pass


@mutant("HAND-29", neighbour="HAND-03", cases=("comes_late",))
@replaces(Node.use)
def lists_a_new_card_that_it_cannot_grant(original, self, dialect):
    pass


@mutant("HAND-29", neighbour="HAND-22", target=HAMI, cases=("offered[last]",))
@replaces(Health._tell)
def checks_the_health_of_its_first_cards_only(original, self):
    self._away &= set(range(FIRST.setdefault("watched", len(self.cards))))
    original(self)


@mutant("HAND-29", neighbour="HAND-02", target=PFNET, cases=("before_any_card",))
@replaces(cards.discover)
def sleeps_for_ever_on_a_node_with_no_cards(original):
    try:
        if found := original():
            return found
    except pynvml.NVMLError:
        pass
    return threading.Event().wait()


@mutant("HAND-33", neighbour="HAND-22", cases=("goes_and_returns", "recovers"))
@replaces(Health._tell)
def keeps_a_card_unhealthy_for_good(original, self):
    self._faulty |= self.failed
    original(self)


@mutant("HAND-33", neighbour="HAND-29", target=PFNET, cases=("goes_and_returns",))
@replaces(cards._scan)
def takes_a_shorter_list_for_a_hiccup(original):
    found = original()
    FIRST["longest"] = max(found, FIRST.get("longest", []), key=len)
    return FIRST["longest"]


@mutant("HAND-33", neighbour="HAND-02", target=HAMI, cases=("replaced",))
@replaces(Health.look_again)
def looks_again_only_when_the_count_changes(original, self):
    if (count := pynvml.nvmlDeviceGetCount()) != FIRST.get("count"):
        FIRST["count"] = count
        original(self)


@mutant("HAND-33", neighbour="HAND-26", target=PFNET, cases=("goes_and_returns[first]",))
@replaces(Aliyun._grant)
def grants_by_an_index_that_has_shifted(original, self, card, size, total):
    return original(self, card, size, total) | {"NVIDIA_VISIBLE_DEVICES": str(card.index)}


@replaces(Health._tell)
def overlooks_forgotten_failures(original, self):
    self._away -= FORGOTTEN
    original(self)


@mutant("HAND-34", neighbour="HAND-22", also=[overlooks_forgotten_failures], cases=("[kubelet]", "node-object"))
@replaces(Server._listen)
def begins_each_registration_with_healthy_cards(original, self):
    FORGOTTEN.update(self._health.failed)
    self._health.look_again()
    original(self)


@mutant("HAND-34", neighbour="HAND-22", target=PFNET, cases=("[plugin]",))
@replaces(cards.discover)
def does_not_start_beside_a_lost_card(original):
    found = original()
    for card in found:
        pynvml.nvmlDeviceGetHandleByIndex(card.index)
    return found


@replaces(Health._tell)
def tells_nobody_once_it_was_stopped(original, self):
    if not RESTARTED:
        original(self)


@mutant("HAND-34", neighbour="HAND-22", also=[tells_nobody_once_it_was_stopped], cases=("fails_after",))
@replaces(Server._listen)
def stops_its_health_check_with_its_first_server(original, self):
    if self._registered_with:
        RESTARTED.add(self)
    original(self)
