"""Device plugins that stay unregistered or unpublished, or ask the kubelet for calls that they cannot answer."""

import collections
import contextlib
import time

import grpc

from gpuconform_reference.plugin.hami import Hami
from gpuconform_reference.plugin.server import Server, Streams
from gpuconform_reference.plugin.units import Aliyun
from mutants import HAMI, PFNET, mutant, replaces
from mutants.legal_plugins import OPTIONAL_CALLS

FAILURES, KUBELETS, ENDED, PUBLISHED, GAVE_UP = collections.Counter(), {}, set(), set(), set()


def kubelet_of(server):
    with contextlib.suppress(FileNotFoundError):
        stat = server._kubelet.stat()
        return stat.st_ino, stat.st_mtime_ns
    return None


@mutant("HAND-31", neighbour="HAND-15", cases=("ends_the_device_list",))
@replaces(Server.stay_registered)
def watches_nothing_but_the_kubelets_socket(original, self):
    if kubelet_of(self) != self._registered_with:
        original(self)


@mutant("HAND-31", neighbour="HAND-15", target=PFNET, cases=("socket-stays",))
@replaces(Streams.are_over)
def notices_only_the_first_stream_that_ends(original, self):
    if not ENDED and original(self):
        ENDED.add(self)
    return self in ENDED


@mutant("HAND-31", neighbour="HAND-15", target=PFNET, cases=("refused",))
@replaces(Server._register)
def gives_up_after_three_refusals(original, self, request):
    if FAILURES[self] >= 3:
        raise RuntimeError("no tries are left")
    try:
        original(self, request)
    except grpc.RpcError as error:
        FAILURES[self] += error.code() == grpc.StatusCode.UNKNOWN
        raise


@mutant("HAND-32", neighbour="HAND-15", target=PFNET, cases=("succession",))
@replaces(Server.stay_registered)
def drops_a_restart_that_follows_another_too_soon(original, self):
    if len(KUBELETS) < 2 or time.monotonic() > max(KUBELETS.values()) + 600:
        original(self)
        if self._registered_with:
            KUBELETS.setdefault(self._registered_with, time.monotonic())


@mutant("HAND-32", neighbour="HAND-15", target=PFNET, cases=("is_down",))
@replaces(Server.stay_registered)
def watches_the_kubelets_socket_only_if_it_is_there(original, self):
    if not (self._server or kubelet_of(self)):
        GAVE_UP.add(self)
        self._listen()
    if self not in GAVE_UP:
        original(self)


@mutant("HAND-36", neighbour="HAND-15", target=HAMI)
@replaces(Hami.publish)
def compares_its_cards_with_its_memory(original, self, client, node, failed):
    if (self, failed) not in PUBLISHED:
        original(self, client, node, failed)
        PUBLISHED.add((self, failed))


@mutant("HAND-36", neighbour="HAND-15", target=PFNET)
@replaces(Aliyun.publish)
def restores_only_a_count_that_is_there(original, self, client, node, failed):
    if self not in PUBLISHED or self.count in node["status"]["capacity"]:
        original(self, client, node, failed)
        PUBLISHED.add(self)


@mutant("HAND-39", neighbour="HAND-03", target=PFNET, also=OPTIONAL_CALLS)
@replaces(Server.PreStartContainer)
def asks_for_a_call_that_it_lacks(original, self, request, context):
    context.abort(grpc.StatusCode.UNIMPLEMENTED, "method PreStartContainer not implemented")


@mutant("HAND-39", neighbour="HAND-04", target=PFNET, also=OPTIONAL_CALLS)
@replaces(Server.GetPreferredAllocation)
def cannot_prefer_around_ids_that_it_has_to_include(original, self, request, context):
    if any(each.must_include_deviceIDs for each in request.container_requests):
        context.abort(grpc.StatusCode.UNKNOWN, "no allocation holds the required devices")
    return original(self, request, context)
