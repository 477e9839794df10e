"""Bugs that their requirement's fixed scenarios pass. `test_hidden.py` says how `sweep` or `explore` finds each."""

import threading
from dataclasses import replace

from gpuconform_reference.claims import placement, sets
from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.plugin.units import SERVED, Units, Volcano
from gpuconform_reference.scheduler import objects, rounds
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.writer import Writer
from gpuconform_reference.scheduler.writes import Bind
from mutants import replaces
from mutants.gangs import GPU
from mutants.shares import first_snapshot

LARGEST, WAS_CORDONED, FREED = {}, {}, set()


def without_requests(snapshot, uids):
    return snapshot._replace(pods=[p._replace(requests={}) if p.node and p.uid in uids else p for p in snapshot.pods])


@replaces(Writer._bind)
def takes_a_conflict_for_a_bind_that_landed(original, self, bind):
    try:
        original(self, bind)
    except ApiError as error:
        if error.status != 409:
            raise


@replaces(Client.delete)
def takes_a_server_error_for_a_finished_eviction(original, self, path, preconditions):
    try:
        self.request_once("DELETE", path, {"preconditions": preconditions})
    except ApiError as error:
        if error.status != 500:
            original(self, path, preconditions)


@replaces(Writer._is_bound)
def never_reads_a_pod_back(original, self, pod):
    return False


@replaces(rounds.decide)
def frees_the_room_of_a_bind_whose_reply_was_lost(original, snapshot, memory, settings):
    failed = {write.pod.uid for write in snapshot.failed if isinstance(write, Bind)}
    FREED.update(pod.uid for pod in snapshot.pods if pod.node and pod.uid in failed)
    return original(without_requests(snapshot, FREED), memory, settings)


@replaces(rounds.decide)
def rebuilds_only_the_cards_after_a_restart(original, snapshot, memory, settings):
    overlooked = {pod.uid for pod in first_snapshot(snapshot).pods if pod.node and not pod.decision}
    return original(without_requests(snapshot, overlooked), memory, settings)


@replaces(objects.node)
def never_lowers_a_nodes_allocatable(original, obj, settings):
    node = original(obj, settings)
    before = LARGEST.get(node.name, {})
    LARGEST[node.name] = {name: max(amount, before.get(name, 0)) for name, amount in node.allocatable.items()}
    return node._replace(allocatable=LARGEST[node.name])


@replaces(objects.Pod.finished)
def keeps_the_gpus_of_a_pod_that_succeeded(original, self):
    return original(self) and (self.phase == "Failed" or bool(self.ask))


@replaces(objects.node)
def misses_a_cordon_of_a_node_that_it_knows(original, obj, settings):
    name, is_cordoned = obj["metadata"]["name"], obj["spec"].get("unschedulable")
    WAS_CORDONED[name] = obj["spec"]["unschedulable"] = WAS_CORDONED.get(name, True) and is_cordoned
    return original(obj, settings)


@replaces(objects.pod)
def rounds_a_request_up_to_a_power_of_two(original, obj, settings):
    pod = original(obj, settings)
    if gpus := pod.requests.get(GPU):
        pod.requests[GPU] = 1000 << (gpus // 1000 - 1).bit_length()
    return pod


@replaces(model.equal_cards)
def rounds_a_cards_size_up_to_an_even_number(original, node, *, count, memory, unhealthy=""):
    cards = original(node, count=count, memory=memory, unhealthy=unhealthy)
    return tuple(card._replace(memory=card.memory + card.memory % 2) for card in cards)


@replaces(Informer._watch)
def gives_up_a_custom_resources_watch_once_it_has_expired(original, self):
    try:
        original(self)
    except ApiError as error:
        if error.status == 410 and self._path.startswith("/apis/"):
            threading.Event().wait()
        raise


@replaces(sets._gather_or_lose)
def takes_the_members_of_a_set_for_equal_in_size(original, draft, claims):
    most = max(claim.count for claim in claims)
    if node := placement.choose(draft, [replace(claim, count=most) for claim in claims]):
        placement.gather(draft, claims, node)
    else:
        sets._lose(draft, claims)


@replaces(Units.progress)
def notes_only_that_a_first_container_was_served(original, self, handshake):
    return {SERVED: "1"} if len(handshake.remaining) > 1 else original(self, handshake)


@replaces(Volcano._grant)
def grants_a_fraction_of_the_cards_true_size(original, self, cards, size):
    return original(self, cards, size) | {"VOLCANO_GPU_ALLOCATED": str(size * cards[0].mib // self.size)}
