"""Several DRA drivers in one program, which prints each call that it gets. `python scripted_driver.py KUBELET_FOLDER`

It gives no CDI id, so that a pod runs on a runtime with no CDI.
"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from gpuconform_reference.grpc_api import dra_beta_pb2_grpc, dra_pb2, dra_pb2_grpc, registration_pb2_grpc
from gpuconform_reference.grpc_api import registration_pb2 as registration

BOTH, OLDER, UNKNOWN, MISTYPED, HIDDEN = (f"{each}.test" for each in ("both", "older", "unknown", "mistyped", "hidden"))
DRIVERS = {
    BOTH: ("both.sock", "DRAPlugin", ["v2.DRAPlugin", "v1.DRAPlugin", "v1beta1.DRAPlugin"]),
    OLDER: ("below/older.sock", "DRAPlugin", ["v1beta1.DRAPlugin", "v1.DRAPlugin"]),
    UNKNOWN: ("unknown.sock", "DRAPlugin", ["v1"]),
    MISTYPED: ("mistyped.sock", "dra", ["v1.DRAPlugin"]),
    HIDDEN: (".hidden.sock", "DRAPlugin", ["v1.DRAPlugin"]),
}
REFUSED = "refused"
"""A claim of this name is not prepared."""


class Driver:
    def __init__(self, name, endpoint="", version=""):
        self.name, self.endpoint, self.version = name, endpoint, version

    def tell(self, call, **details):
        os.write(1, (json.dumps({"driver": self.name, "call": call, **details}) + "\n").encode())

    def GetInfo(self, request, context):
        _, type_, versions = DRIVERS[self.name]
        self.tell("info")
        return registration.PluginInfo(type=type_, name=self.name, endpoint=self.endpoint, supported_versions=versions)

    def NotifyRegistrationStatus(self, request, context):
        self.tell("registered" if request.plugin_registered else "rejected")
        return registration.RegistrationStatusResponse()

    def NodePrepareResources(self, request, context):
        self.tell("prepare", version=self.version, claims=named(request))
        answer = dra_pb2.NodePrepareResourceResponse
        claims = {each.uid: answer(error="no" * (each.name == REFUSED)) for each in request.claims}
        return dra_pb2.NodePrepareResourcesResponse(claims=claims)

    def NodeUnprepareResources(self, request, context):
        self.tell("unprepare", version=self.version, claims=named(request))
        claims = {each.uid: dra_pb2.NodeUnprepareResourceResponse() for each in request.claims}
        return dra_pb2.NodeUnprepareResourcesResponse(claims=claims)


def named(request):
    return sorted([each.namespace, each.name, each.uid] for each in request.claims)


def serve(name, socket, *, endpoint=None, takes_calls=True):
    server = grpc.server(ThreadPoolExecutor(4))
    if endpoint is not None:
        registration_pb2_grpc.add_RegistrationServicer_to_server(Driver(name, endpoint), server)
    if takes_calls:
        dra_pb2_grpc.add_DRAPluginServicer_to_server(Driver(name, version="v1"), server)
        dra_beta_pb2_grpc.add_DRAPluginServicer_to_server(Driver(name, version="v1beta1"), server)
    socket.parent.mkdir(parents=True, exist_ok=True)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


if __name__ == "__main__":
    kubelet = Path(sys.argv[1])
    apart = kubelet / "plugins" / BOTH / "dra.sock"
    servers = [serve(BOTH, apart)]
    for name, (socket, *_) in reversed(DRIVERS.items()):
        where = {"endpoint": str(apart), "takes_calls": False} if name == BOTH else {"endpoint": ""}
        servers.append(serve(name, kubelet / "plugins_registry" / socket, **where))
    threading.Event().wait()
