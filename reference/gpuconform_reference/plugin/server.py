"""The gRPC side: one socket for each resource, registered with the kubelet, and again whenever it restarts."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.grpc_api import deviceplugin_pb2_grpc as rpc
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node

log = logging.getLogger(__name__)


class Server(rpc.DevicePluginServicer):
    def __init__(self, folder: Path, resource: str, devices: dict[str, int], node: Node, health: Health) -> None:
        self._resource, self._devices, self._node, self._health = resource, devices, node, health
        self._kubelet = folder / "kubelet.sock"
        self._socket = folder / f"ref-{resource.partition('/')[2]}.sock"
        self._server: grpc.Server | None = None
        self._registered_with: tuple[int, int] | None = None

    def stay_registered(self) -> None:
        """A kubelet that restarts deletes every socket in its folder, and makes its own anew."""
        try:
            stat = self._kubelet.stat()
        except FileNotFoundError:
            return
        kubelet = (stat.st_ino, stat.st_mtime_ns)
        if kubelet == self._registered_with and self._socket.exists():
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
        self._server = grpc.server(ThreadPoolExecutor(8))
        rpc.add_DevicePluginServicer_to_server(self, self._server)  # type: ignore[no-untyped-call]
        self._server.add_insecure_port(f"unix:{self._socket}")
        self._server.start()

    def _register(self, request: pb.RegisterRequest) -> None:
        options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"unix:{self._kubelet}", options) as channel:
            rpc.RegistrationStub(channel).Register(request, timeout=15)  # type: ignore[no-untyped-call]

    def GetDevicePluginOptions(self, request: pb.Empty, context: grpc.ServicerContext) -> pb.DevicePluginOptions:
        return pb.DevicePluginOptions()

    def ListAndWatch(self, request: pb.Empty, context: grpc.ServicerContext) -> Iterator[pb.ListAndWatchResponse]:
        changed = threading.Event()
        context.add_callback(changed.set)
        self._health.listeners.append(changed.set)
        try:
            while context.is_active():
                yield self._listing(self._health.failed)
                changed.wait()
                changed.clear()
        finally:
            self._health.listeners.remove(changed.set)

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
