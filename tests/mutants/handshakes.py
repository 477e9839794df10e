"""Device plugins that break a rule of the handshake. A few need a scheduler that binds in haste to show it."""

import dataclasses
import time

import pynvml

from gpuconform_reference.fields import annotations
from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.plugin import handshake as matching
from gpuconform_reference.plugin import node
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.hami import RESOURCE, Hami
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Units, Volcano
from gpuconform_reference.scheduler import binding
from mutants import HAMI, PFNET, card_changes, lasting_faults, mutant, registrations, replaces  # noqa: F401
from mutants.shares import accounts_by_node_only

BOUND_BEFORE, LISTED, DECISIONS, REFUSED_NAMES = set(), {}, {}, set()


def with_annotations(pod, notes):
    return {**pod, "metadata": {**pod["metadata"], "annotations": notes}}


@mutant("HAND-14", neighbour="HAND-11", target=PFNET, cases=("busy-kubelet",))
@replaces(binding._is_handshake_open)
def binds_faster_than_the_plugin_can_tell_pods_apart(original, cluster, info):
    return False


IN_HASTE = [binds_faster_than_the_plugin_can_tell_pods_apart]


@mutant("HAND-11", neighbour="HAND-10", target=PFNET, also=IN_HASTE, cases=("order-of-creation",))
@mutant("HAND-13", neighbour="HAND-03", target=PFNET, also=IN_HASTE, cases=("reordered",))
@replaces(matching._choose)
def tells_equal_pods_apart_by_time(original, callers, unsure, *, last_try):
    return min(callers, key=lambda each: annotations(each.pod).get("ALIYUN_COM_GPU_MEM_ASSUME_TIME", "9"))


OLDEST_FIRST = [tells_equal_pods_apart_by_time]


@mutant("HAND-11", neighbour="HAND-10", target=PFNET, also=IN_HASTE, cases=("order-of-binds",))
@replaces(matching._choose)
def takes_the_first_pod_of_the_list(original, callers, unsure, *, last_try):
    return callers[0]


mutant("HAND-13", neighbour="HAND-03", target=PFNET, cases=("burst",))(accounts_by_node_only)


@mutant("HAND-01", neighbour="SHARE-01", target=PFNET)
@replaces(Server._register)
def offers_an_api_version_that_does_not_exist(original, self, request):
    request.version = "v1"
    original(self, request)


@mutant("HAND-02", neighbour="HAND-03", target=PFNET)
@replaces(Units.__init__)
def rounds_a_cards_size_up(original, self, cards, unit_mib):
    original(self, cards, unit_mib)
    self.size = -(-min(card.mib for card in cards) // unit_mib)


@mutant("HAND-03", neighbour="HAND-05", target=PFNET)
@replaces(Units.progress)
def misspells_the_acknowledgement(original, self, handshake):
    return {key: "True" if value == "true" else value for key, value in original(self, handshake).items()}


@mutant("HAND-04", neighbour="HAND-05", target=PFNET)
@replaces(Server.Allocate)
def grants_the_card_of_the_first_id(original, self, request, context):
    response = original(self, request, context)
    for asked, answer in zip(request.container_requests, response.container_responses, strict=True):
        answer.envs["NVIDIA_VISIBLE_DEVICES"] = asked.devices_ids[0].split("-_-")[0]
    return response


@mutant("HAND-05", neighbour="HAND-04")
@replaces(Volcano._grant)
def grants_units_where_mib_are_due(original, self, cards, size):
    return original(self, cards, size) | {"VOLCANO_GPU_ALLOCATED": str(size)}


@mutant("HAND-06", neighbour="HAND-07", target=PFNET)
@replaces(Node._handshakes)
def matches_any_pending_pod_with_a_decision(original, self):
    return [
        dataclasses.replace(each, served=0, pod={**each.pod, "status": {}})
        for each in original(self)
        if each.decided and each.pod["status"]["phase"] == "Pending"
    ]


@mutant("HAND-07", neighbour="HAND-04", target=PFNET, cases=("[none]",))
@replaces(Units._decided_cards)
def reads_a_missing_index_as_zero(original, self, pod):
    return original(self, with_annotations(pod, {self.index: "0", **annotations(pod)}))


@mutant("HAND-07", neighbour="HAND-04", target=PFNET, cases=("unknown-card", "malformed"))
@replaces(Units._decided_cards)
def falls_back_to_the_first_card(original, self, pod):
    return original(self, pod) or (self.cards[:1] if self.index in annotations(pod) else [])


@mutant("HAND-08", neighbour="HAND-07", target=PFNET)
@replaces(Node.allocate)
def reports_a_refusal_as_success(original, self, resource, count):
    try:
        return original(self, resource, count)
    except Refusal:
        return {"NVIDIA_VISIBLE_DEVICES": "none"}


@mutant("HAND-09", neighbour="HAND-10", target=PFNET, also=OLDEST_FIRST, cases=("other-node",))
@replaces(Node._handshakes)
def lists_the_pods_of_every_node(original, self):
    pods = self._client.get("/api/v1/pods")["items"]
    return [self._dialect.read(pod) for pod in pods if pod["spec"].get("nodeName")]


@mutant("HAND-09", neighbour="HAND-10", target=PFNET, also=OLDEST_FIRST, cases=("Succeeded", "Failed"))
@replaces(Node._handshakes)
def does_not_look_at_a_pods_phase(original, self):
    return [dataclasses.replace(each, pod={**each.pod, "status": {}}) for each in original(self)]


@mutant("HAND-09", neighbour="HAND-03", target=HAMI, cases=("Succeeded", "Failed"))
@replaces(Node._find_caller)
def serves_the_oldest_decision_even_of_an_ended_pod(original, self, resource, count):
    """As Volcano's vGPU plugin does. Its times are whole seconds, and among equals the last of the list wins."""
    read = [self._dialect.read({**each.pod, "status": {}}) for each in reversed(self._handshakes())]
    waiting = [each for each in read if each.waiting and each.decided]
    return min(waiting, key=lambda each: annotations(each.pod)["hami.io/vgpu-time"])


@mutant("HAND-10", neighbour="HAND-04", target=PFNET, also=OLDEST_FIRST)
@replaces(matching._could_be_calling)
def ignores_the_size_of_the_call(original, handshake, resource, count):
    return handshake.waiting


@mutant("HAND-12", neighbour="HAND-07", target=PFNET, cases=("directly_bound",))
@replaces(matching._could_be_calling)
def overlooks_pods_with_no_decision(original, handshake, resource, count):
    return handshake.decided and original(handshake, resource, count)


@mutant("HAND-12", neighbour="HAND-07", target=PFNET, cases=("terminating",))
@replaces(matching._could_be_calling)
def expects_no_call_for_a_terminating_pod(original, handshake, resource, count):
    return "deletionTimestamp" not in handshake.pod["metadata"] and original(handshake, resource, count)


@replaces(Node._record)
def strikes_a_served_pod_off_its_list(original, self, handshake):
    original(self, handshake)
    LISTED["handshakes"].remove(handshake)


@mutant("HAND-14", neighbour="HAND-03", target=PFNET, also=[strikes_a_served_pod_off_its_list])
@replaces(Node._handshakes)
def keeps_its_list_of_pods_for_a_minute(original, self):
    if not LISTED or time.monotonic() > LISTED["at"] + 60:
        LISTED.update(at=time.monotonic(), handshakes=original(self))
    return LISTED["handshakes"]


@mutant("HAND-15", neighbour="HAND-16", target=PFNET)
@replaces(Server.stay_registered)
def registers_once(original, self):
    if not self._registered_with:
        original(self)


@replaces(Node.__init__)
def notes_the_pods_that_are_bound_at_its_start(original, self, client, name, dialect, health):
    original(self, client, name, dialect, health)
    BOUND_BEFORE.update([each.uid for each in self._handshakes()])


@mutant("HAND-16", neighbour="HAND-15", target=PFNET, also=[notes_the_pods_that_are_bound_at_its_start])
@replaces(Node._handshakes)
def knows_only_pods_bound_since_it_started(original, self):
    return [each for each in original(self) if each.uid not in BOUND_BEFORE]


@mutant("HAND-17", neighbour="HAND-03", target=PFNET)
@replaces(Units.progress)
def acknowledges_at_the_first_container(original, self, handshake):
    return {self.assigned: "true"}


@mutant("HAND-18", neighbour="HAND-17", target=PFNET)
@replaces(matching.containers)
def ignores_init_containers(original, pod):
    return pod["spec"]["containers"]


@mutant("HAND-19", neighbour="HAND-10", target=PFNET)
@replaces(matching._could_be_calling)
def overlooks_pods_with_several_containers(original, handshake, resource, count):
    return len(handshake.calls) == 1 and original(handshake, resource, count)


@mutant("HAND-20", neighbour="HAND-21", target=HAMI, cases=("after-refusal",))
@replaces(node._is_spent)
def keeps_the_lock_after_a_refusal(original, lock, handshakes, finished):
    return original(lock, [each for each in handshakes if not each.remaining], finished)


@mutant("HAND-20", neighbour="HAND-21", target=HAMI, cases=("after-grant",))
@replaces(node._is_spent)
def unlocks_only_when_something_went_wrong(original, lock, handshakes, finished):
    return original(lock, [each for each in handshakes if each.remaining], finished)


@mutant("HAND-21", neighbour="HAND-20", target=HAMI, cases=("last_container",))
@replaces(node._is_spent)
def unlocks_at_the_first_container(original, lock, handshakes, finished):
    def as_if_done(each):
        return dataclasses.replace(each, served=len(each.calls)) if each.served else each

    return original(lock, list(map(as_if_done, handshakes)), finished)


@mutant("HAND-21", neighbour="HAND-20", target=HAMI)
@replaces(Node.allocate)
def unlocks_after_any_call(original, self, resource, count):
    try:
        return original(self, resource, count)
    finally:
        self._client.patch(f"/api/v1/nodes/{self._name}", {"metadata": {"annotations": {self._dialect.lock: None}}})


@mutant("HAND-22", neighbour="HAND-02")
@replaces(Health._on_xid)
def fails_every_card_at_an_xid(original, self, index, xid):
    for each in self._indexes.values():
        original(self, each, 48 if xid == 79 else xid)


@mutant("HAND-23", neighbour="HAND-22")
@replaces(Health._on_xid)
def takes_xid_45_for_a_fault_of_the_card(original, self, index, xid):
    original(self, index, 48 if xid == 45 else xid)


@mutant("HAND-24", neighbour="HAND-03", target=HAMI)
@replaces(Hami.devices)
def lists_a_device_for_each_mib(original, self):
    return {RESOURCE: {f"{card.uuid}-{n}": card.index for card in self.cards for n in range(card.mib)}}


@mutant("HAND-25", neighbour="HAND-02", target=PFNET, cases=("large-first",))
@replaces(Units.__init__)
def gives_every_card_the_size_of_the_first(original, self, cards, unit_mib):
    original(self, cards, unit_mib)
    self.size = cards[0].mib // unit_mib


@mutant("HAND-25", neighbour="HAND-02", target=PFNET)
@replaces(Units.__init__)
def publishes_the_sum_of_unequal_cards(original, self, cards, unit_mib):
    original(self, cards, unit_mib)
    self.size = sum(card.mib for card in cards) // len(cards) // unit_mib


@mutant("HAND-26", neighbour="HAND-04", target=PFNET)
@replaces(Units._decided_cards)
def reads_the_index_as_a_minor_number(original, self, pod):
    def minor(card):
        return pynvml.nvmlDeviceGetMinorNumber(pynvml.nvmlDeviceGetHandleByIndex(card.index))

    return [card for card in self.cards if str(minor(card)) == annotations(pod).get(self.index)]


@replaces(Client.request)
def sends_each_request_once(original, self, method, path, body=None, media="application/json"):
    return self.request_once(method, path, body, media)


@mutant("HAND-27", neighbour="HAND-03", target=PFNET, also=[sends_each_request_once])
@replaces(Node._record)
def gives_up_after_a_failed_write(original, self, handshake):
    try:
        original(self, handshake)
    except ApiError as error:
        raise Refusal(str(error)) from error


@mutant("HAND-28", neighbour="HAND-20", target=HAMI)
@replaces(Node._find_caller)
def serves_every_call_from_the_lock_holder(original, self, resource, count):
    lock = annotations(self._client.get(f"/api/v1/nodes/{self._name}")).get(self._dialect.lock, "")
    holders = [each for each in self._handshakes() if lock.endswith("," + each.pod["metadata"]["name"])]
    return matching.match(holders, resource, count, last_try=True)


@mutant("HAND-37", neighbour="HAND-04", target=PFNET, cases=("granted-before",))
@replaces(Units._decided_cards)
def keeps_each_decision_under_the_pods_name(original, self, pod):
    name = pod["metadata"]["name"]
    DECISIONS[name] = DECISIONS.get(name) or original(self, pod)
    return DECISIONS[name]


@mutant("HAND-37", neighbour="HAND-07", target=PFNET, cases=("refused-before",))
@replaces(matching.match)
def passes_over_a_name_that_had_a_bad_decision(original, handshakes, resource, count, *, last_try):
    REFUSED_NAMES.update(each.pod["metadata"]["name"] for each in handshakes if each.calls and not each.calls[0].env)
    others = [each for each in handshakes if each.pod["metadata"]["name"] not in REFUSED_NAMES]
    return original(others, resource, count, last_try=last_try)


@mutant("HAND-38", neighbour="HAND-05", target=HAMI)
@replaces(Hami._grant)
def rounds_a_limit_up_to_its_allocators_blocks(original, self, entry, count):
    def rounded(limit):
        return f"{-(-int(limit[:-1]) // 256) * 256}m"

    grant = original(self, entry, count)
    return grant and {name: rounded(value) if "MEMORY_LIMIT" in name else value for name, value in grant.items()}


@mutant("HAND-38", neighbour="HAND-25", target=HAMI, cases=("unequal",))
@replaces(Hami._grant)
def caps_a_limit_at_the_first_cards_size(original, self, entry, count):
    def capped(limit):
        return f"{min(int(limit[:-1]), self.cards[0].mib)}m"

    grant = original(self, entry, count)
    return grant and {name: capped(value) if "MEMORY_LIMIT" in name else value for name, value in grant.items()}


@replaces(Node._handshakes)
def takes_any_pending_pod_for_waiting(original, self):
    pending = [each for each in original(self) if each.pod["status"]["phase"] == "Pending"]
    return [dataclasses.replace(each, pod={**each.pod, "status": {}}) for each in pending]


@mutant(
    "HAND-35",
    neighbour="HAND-06",
    target=PFNET,
    also=[takes_any_pending_pod_for_waiting, *OLDEST_FIRST],
    cases=("one_pod",),
)
@replaces(Node._record)
def only_logs_a_failed_acknowledgement(original, self, handshake):
    try:
        original(self, handshake)
    except ApiError as error:
        node.log.warning("not acknowledged: %s", error)
