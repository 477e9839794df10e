"""Device plugins that meet a change or a fault in other ways than the reference, and break no rule."""

import contextlib
import os
import time

import grpc
import pynvml

from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.kube import ApiError
from gpuconform_reference.plugin import cards
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Aliyun
from mutants import replaces

FIRST = {}


@replaces(Health.look_again)
def exits_when_its_cards_change(original, self):
    """So a card that has gone is left out, and the others are numbered as NVML does."""
    if (found := cards._scan()) != FIRST.setdefault("cards", found):
        os._exit(0)
    original(self)


@replaces(Aliyun._grant)
def grants_by_nvmls_index(original, self, card, size, total):
    index = card.index
    with contextlib.suppress(pynvml.NVMLError):
        index = pynvml.nvmlDeviceGetIndex(pynvml.nvmlDeviceGetHandleByUUID(card.uuid))
    return original(self, card, size, total) | {"NVIDIA_VISIBLE_DEVICES": str(index)}


@replaces(Aliyun._publish_health)
def tells_only_the_kubelet_of_a_failed_card(original, self, client, node, failed):
    pass


@replaces(Server._listen)
def exits_when_its_registration_is_lost(original, self):
    if self._server:
        os._exit(1)
    original(self)


@replaces(Server._register)
def backs_off_after_a_refusal(original, self, request):
    try:
        original(self, request)
    except grpc.RpcError:
        FIRST["pause"] = 4 * FIRST.get("pause", 0.125)
        time.sleep(FIRST["pause"])
        raise


@replaces(Node.allocate)
def registers_anew_as_a_call_comes(original, self, resource, count):
    """As a plugin does that gets to a kubelet's restart late, once it has registered with that kubelet anyway."""
    server = FIRST["server"]
    if len(FIRST["kubelets"]) > 1 and FIRST.setdefault("interrupted", call := object()) is call:
        server._server.stop(None)
        server._socket.unlink(missing_ok=True)
        raise RuntimeError("the server was stopped")
    return original(self, resource, count)


@replaces(Server.stay_registered)
def counts_its_kubelets(original, self):
    original(self)
    FIRST.update(server=self, kubelets=FIRST.get("kubelets", set()) | {self._registered_with} - {None})


LATE_FOR_A_RESTART = [counts_its_kubelets, registers_anew_as_a_call_comes]


@replaces(Node._record)
def grants_though_it_cannot_acknowledge(original, self, handshake):
    """The pod's start time then shows that it has had its call."""
    with contextlib.suppress(ApiError):
        original(self, handshake)


@replaces(Server.GetDevicePluginOptions)
def asks_for_both_optional_calls(original, self, request, context):
    return pb.DevicePluginOptions(pre_start_required=True, get_preferred_allocation_available=True)


OPTIONAL_CALLS = [asks_for_both_optional_calls]
