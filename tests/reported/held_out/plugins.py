"""Reported bugs in device plugins."""

import atexit
import dataclasses
import math

import pynvml

from gpuconform_reference.fields import annotations
from gpuconform_reference.plugin import node as node_module
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.hami import PHASE, Hami
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node, persistent
from gpuconform_reference.plugin.server import Server
from mutants import HAMI, replaces
from reported import PLUGIN, reported

_without_events = set()


@replaces(pynvml.nvmlDeviceRegisterEvents)
def notes_cards_without_events(original, handle, *rest):
    try:
        return original(handle, *rest)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_NOT_SUPPORTED:
            _without_events.add(bytes(handle))
        raise


@reported("NVIDIA/k8s-device-plugin@8cd14472a", role=PLUGIN, also=[notes_cards_without_events])
@replaces(Health._subscribe)
def calls_a_card_without_health_events_unhealthy(original, health, card):
    """A sound card that is too old to report health events is offered as unhealthy."""
    _without_events.clear()
    original(health, card)
    if _without_events:
        health._faulty.add(card.index)


@reported("NVIDIA/k8s-device-plugin@f74a958a2", role=PLUGIN)
@replaces(Health._on_xid)
def fails_a_card_for_a_context_switch_timeout(original, health, index, xid):
    """Xid 109, which a program causes, takes a sound card out of service."""
    double_bit_error = 48
    return original(health, index, double_bit_error if xid == 109 else xid)


@reported("NVIDIA/k8s-device-plugin@996654a1b", role=PLUGIN)
@replaces(Server._listen)
def cannot_listen_where_a_killed_plugin_left_its_socket(original, server):
    """After SIGKILL, which leaves its socket behind, the plugin never serves again."""
    if server._server is None:
        if server._socket.exists():
            raise RuntimeError(f"{server._socket} is in use")
        atexit.register(server._socket.unlink, missing_ok=True)
    original(server)


def _decided_at(handshake):
    stamp = annotations(handshake.pod).get("volcano.sh/predicate-time", "")
    return int(stamp) if stamp.isdecimal() else math.inf


@reported("Project-HAMi/volcano-vgpu-device-plugin@24ab2f1", role=PLUGIN)
@replaces(Node._find_caller)
def serves_an_older_pod_of_another_node(original, node, resource, count):
    """While an older pod waits for its card on another node, a pod here is answered with that pod's decision."""
    own = original(node, resource, count)
    pods = persistent(node._client.get)("/api/v1/pods")["items"] or []
    elsewhere = [node._dialect.read(pod) for pod in pods if pod["spec"].get("nodeName") not in (None, node._name)]
    oldest = min([own, *(each for each in elsewhere if each.waiting and each.decided)], key=_decided_at)
    call = oldest.remaining[0]
    if oldest is not own and ((call.resource, call.count) != (resource, count) or call.env is None):
        raise Refusal("the oldest waiting pod asks for something else")
    return oldest


@reported("Project-HAMi/volcano-vgpu-device-plugin@94b5494", role=PLUGIN)
@replaces(node_module._is_spent)
def keeps_the_lock_after_refusing_a_decision(original, lock, handshakes, finished, *rest):
    """The node stays locked after a pod is refused because its decision names no card of the node."""
    refused = {each.uid for each in handshakes if each.ended and each.remaining and each.remaining[0].env is None}
    return original(lock, handshakes, finished - refused, *rest)


@replaces(Hami.read)
def passes_over_a_pod_that_has_succeeded(original, dialect, pod):
    read = original(dialect, pod)
    return dataclasses.replace(read, served=len(read.calls)) if annotations(pod).get(PHASE) == "success" else read


@reported("Project-HAMi/HAMi@20687544", role=PLUGIN, target=HAMI, also=[passes_over_a_pod_that_has_succeeded])
@replaces(Hami.progress)
def ends_the_handshake_after_the_first_container(original, *arguments):
    """A pod is marked as served after its first GPU container, and its second is refused."""
    return original(*arguments) | {PHASE: "success"}
