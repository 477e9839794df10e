"""The driver's two sockets: one by which the kubelet finds it, and one for the kubelet's calls."""
# mypy: allow-untyped-calls

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from gpuconform_reference.driver.cards import DRIVER
from gpuconform_reference.driver.claims import Claims, Refusal
from gpuconform_reference.grpc_api import dra_beta_pb2_grpc, dra_pb2_grpc, registration_pb2_grpc
from gpuconform_reference.grpc_api import dra_pb2 as pb
from gpuconform_reference.grpc_api import registration_pb2 as registration
from gpuconform_reference.kube import ApiError, ConfigError

log = logging.getLogger(__name__)


class Server:
    def __init__(self, kubelet: Path, claims: Claims) -> None:
        self._claims = claims
        self._endpoint = kubelet / "plugins" / DRIVER / "dra.sock"
        self._registration = kubelet / "plugins_registry" / f"{DRIVER}-reg.sock"
        self._calls, self._registrar = (grpc.server(ThreadPoolExecutor(8)) for _ in range(2))

    def start(self) -> None:
        """The endpoint is first, since the kubelet may call as soon as it has seen the other socket."""
        self.add_services(self._calls)
        self.listen(self._calls, self._endpoint)
        registration_pb2_grpc.add_RegistrationServicer_to_server(self, self._registrar)
        self.listen(self._registrar, self._registration)

    def add_services(self, server: grpc.Server) -> None:
        dra_pb2_grpc.add_DRAPluginServicer_to_server(self, server)
        dra_beta_pb2_grpc.add_DRAPluginServicer_to_server(self, server)

    def listen(self, server: grpc.Server, socket: Path) -> None:
        try:
            socket.unlink(missing_ok=True)
            server.add_insecure_port(f"unix:{socket}")
        except (OSError, RuntimeError) as error:
            raise ConfigError(f"cannot listen on {socket}: {error}") from None
        server.start()

    def GetInfo(self, request: object, context: object) -> registration.PluginInfo:
        versions = ["v1.DRAPlugin", "v1beta1.DRAPlugin"]
        return registration.PluginInfo(
            type="DRAPlugin", name=DRIVER, endpoint=str(self._endpoint), supported_versions=versions
        )

    def NotifyRegistrationStatus(
        self, request: registration.RegistrationStatus, context: object
    ) -> registration.RegistrationStatusResponse:
        log.info("the kubelet says: %s", "registered" if request.plugin_registered else request.error)
        return registration.RegistrationStatusResponse()

    def NodePrepareResources(
        self, request: pb.NodePrepareResourcesRequest, context: object
    ) -> pb.NodePrepareResourcesResponse:
        return pb.NodePrepareResourcesResponse(claims={each.uid: self.prepare(each) for each in request.claims})

    def NodeUnprepareResources(
        self, request: pb.NodeUnprepareResourcesRequest, context: object
    ) -> pb.NodeUnprepareResourcesResponse:
        return pb.NodeUnprepareResourcesResponse(claims={each.uid: self.unprepare(each) for each in request.claims})

    def prepare(self, claim: pb.Claim) -> pb.NodePrepareResourceResponse:
        try:
            return pb.NodePrepareResourceResponse(devices=self._claims.prepare(claim))
        except (ApiError, OSError, Refusal) as error:
            log.warning("preparing %s: %s", claim.name, error)
            return pb.NodePrepareResourceResponse(error=str(error))

    def unprepare(self, claim: pb.Claim) -> pb.NodeUnprepareResourceResponse:
        try:
            self._claims.unprepare(claim)
        except OSError as error:
            log.warning("unpreparing %s: %s", claim.name, error)
            return pb.NodeUnprepareResourceResponse(error=str(error))
        return pb.NodeUnprepareResourceResponse()
