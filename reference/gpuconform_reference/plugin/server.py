"""The gRPC side: one socket for each resource, registered with the kubelet, and again whenever that is lost."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.grpc_api import deviceplugin_pb2_grpc as rpc
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node

# How long the kubelet may go without a device list: after a registration, and after a list has ended.
FIRST_STREAM_WAIT = 15.0
NEXT_STREAM_WAIT = 0.3

log = logging.getLogger(__name__)


class Streams:
    """The device lists of one registration. A kubelet whose list has ended never asks for another."""

    def __init__(self) -> None:
        self.open: set[threading.Event] = set()
        """Each is set to have its list sent again."""
        self._due = time.monotonic() + FIRST_STREAM_WAIT

    def end(self, stream: threading.Event) -> None:
        self._due = time.monotonic() + NEXT_STREAM_WAIT
        self.open.discard(stream)

    @property
    def are_over(self) -> bool:
        return not self.open and time.monotonic() > self._due


class Server(rpc.DevicePluginServicer):
    def __init__(self, folder: Path, resource: str, devices: dict[str, int], node: Node, health: Health) -> None:
        self._resource, self._devices, self._node, self._health = resource, devices, node, health
        self._kubelet = folder / "kubelet.sock"
        self._socket = folder / f"ref-{resource.partition('/')[2]}.sock"
        self._server: grpc.Server | None = None
        self._registered_with: tuple[int, int] | None = None
        self._streams = Streams()
        health.listeners.append(self._list_again)

    def offer(self, devices: dict[str, int]) -> None:
        self._devices = devices
        self._list_again()

    def _list_again(self) -> None:
        for stream in list(self._streams.open):
            stream.set()

    def stay_registered(self) -> None:
        """A kubelet that restarts deletes every socket in its folder, and makes its own anew."""
        try:
            stat = self._kubelet.stat()
        except FileNotFoundError:
            return
        kubelet = (stat.st_ino, stat.st_mtime_ns)
        if kubelet == self._registered_with and self._socket.exists() and not self._streams.are_over:
            return
        request = pb.RegisterRequest(version="v1beta1", endpoint=self._socket.name, resource_name=self._resource)
        try:
            self._listen()
            self._register(request)
        except (grpc.RpcError, RuntimeError) as error:
            log.warning("registering %s: %s", self._resource, error)
            return
        log.info("registered %s with %d devices", self._resource, len(self._devices))
        self._registered_with = kubelet
        self._node.wake.set()

    def _listen(self) -> None:
        self._registered_with = None
        if self._server:
            self._server.stop(None).wait()
        self._socket.unlink(missing_ok=True)
        self._streams = Streams()
        self._server = grpc.server(ThreadPoolExecutor(8))
        rpc.add_DevicePluginServicer_to_server(self, self._server)  # type: ignore[no-untyped-call]
        self._server.add_insecure_port(f"unix:{self._socket}")
        self._server.start()

    def _register(self, request: pb.RegisterRequest) -> None:
        options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"unix:{self._kubelet}", options) as channel:
            call = rpc.RegistrationStub(channel).Register.future(request, timeout=15)  # type: ignore[no-untyped-call]
            while not call.done():
                if not self._socket.exists():  # the kubelet would go on dialling it
                    raise RuntimeError("the socket was deleted meanwhile")
                time.sleep(0.01)
            call.result()

    def GetDevicePluginOptions(self, request: pb.Empty, context: grpc.ServicerContext) -> pb.DevicePluginOptions:
        return pb.DevicePluginOptions()

    def GetPreferredAllocation(
        self, request: pb.PreferredAllocationRequest, context: grpc.ServicerContext
    ) -> pb.PreferredAllocationResponse:
        """Not asked for: the decision settles the card, whatever the ids."""
        return pb.PreferredAllocationResponse()

    def PreStartContainer(
        self, request: pb.PreStartContainerRequest, context: grpc.ServicerContext
    ) -> pb.PreStartContainerResponse:
        """Not asked for: a card needs no preparing."""
        return pb.PreStartContainerResponse()

    def ListAndWatch(self, request: pb.Empty, context: grpc.ServicerContext) -> Iterator[pb.ListAndWatchResponse]:
        streams, changed = self._streams, threading.Event()
        context.add_callback(changed.set)
        streams.open.add(changed)
        try:
            while context.is_active():
                yield self._listing(self._health.failed)
                changed.wait()
                changed.clear()
        finally:
            streams.end(changed)

    def _listing(self, failed: frozenset[int]) -> pb.ListAndWatchResponse:
        return pb.ListAndWatchResponse(
            devices=[
                pb.Device(ID=name, health="Unhealthy" if card in failed else "Healthy")
                for name, card in self._devices.items()
            ]
        )

    def Allocate(self, request: pb.AllocateRequest, context: grpc.ServicerContext) -> pb.AllocateResponse:
        response = pb.AllocateResponse()
        for container in request.container_requests:
            try:
                env = self._node.allocate(self._resource, len(container.devices_ids))
            except Refusal as refusal:
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(refusal))
            response.container_responses.add(envs=env)
        return response
