"""`scripted_plugin.py FOLDER`: a device plugin that asks for every optional call, prints each, and follows orders.

They are a JSON file beside the fake NVML's, since both kinds of node show that folder to a plugin. It may say that the
plugin is `down`, how many devices are `unhealthy`, and under a resource's name, the answer to Allocate.
"""

import contextlib
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.grpc_api import deviceplugin_pb2_grpc as rpc

CARD, CORE = "example.com/card", "example.com/core"
DEVICES, REFUSED = 8, 5
ORDERS = "orders.json"


def orders():
    try:
        return json.loads(Path(os.environ.get("GPUCONFORM_NVML_DIR", "/etc/gpuconform/nvml"), ORDERS).read_text())
    except FileNotFoundError:
        return {}


class Plugin(rpc.DevicePluginServicer):
    def __init__(self, folder, resource):
        self.resource, self.server, self.registered_with = resource, None, None
        self.kubelet, self.socket = folder / "kubelet.sock", folder / f"{resource.partition('/')[2]}.sock"

    def note(self, call, ids=(), **counts):
        if self.resource == CARD:
            print(json.dumps({"call": call, "ids": list(ids), **counts}), flush=True)

    def follow_orders(self):
        kubelet = None if orders().get("down") else self.kubelet.stat().st_mtime_ns
        if kubelet != self.registered_with:
            if self.server:
                self.server.stop(None).wait()
            self.server = self.registered_with = None
            if kubelet:
                self.register()
            self.registered_with = kubelet

    def register(self):
        self.server = grpc.server(ThreadPoolExecutor(4))
        rpc.add_DevicePluginServicer_to_server(self, self.server)
        self.server.add_insecure_port(f"unix:{self.socket}")
        self.server.start()
        options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"unix:{self.kubelet}", options) as channel:
            request = pb.RegisterRequest(version="v1beta1", endpoint=self.socket.name, resource_name=self.resource)
            rpc.RegistrationStub(channel).Register(request, timeout=60)

    def GetDevicePluginOptions(self, request, context):
        self.note("GetDevicePluginOptions")
        return pb.DevicePluginOptions(pre_start_required=True, get_preferred_allocation_available=True)

    def ListAndWatch(self, request, context):
        self.note("ListAndWatch")
        sent = None
        while context.is_active():
            if (unhealthy := orders().get("unhealthy", 0)) != sent:
                health = ["Unhealthy"] * unhealthy + ["Healthy"] * (DEVICES - unhealthy)
                yield pb.ListAndWatchResponse(devices=[{"ID": str(n), "health": each} for n, each in enumerate(health)])
                sent = unhealthy
            time.sleep(0.05)

    def GetPreferredAllocation(self, request, context):
        (asked,) = request.container_requests
        needed, available = list(asked.must_include_deviceIDs), sorted(asked.available_deviceIDs)
        self.note("GetPreferredAllocation", needed, available=len(available), size=asked.allocation_size)
        chosen = list(dict.fromkeys(needed + available))[: asked.allocation_size]
        return pb.PreferredAllocationResponse(container_responses=[{"deviceIDs": chosen}])

    def Allocate(self, request, context):
        (asked,) = request.container_requests
        self.note("Allocate", asked.devices_ids)
        if len(asked.devices_ids) == REFUSED:
            context.abort(grpc.StatusCode.UNKNOWN, "refused")
        return pb.AllocateResponse(container_responses=[orders().get(self.resource, {})])

    def PreStartContainer(self, request, context):
        self.note("PreStartContainer", request.devices_ids)
        return pb.PreStartContainerResponse()


if __name__ == "__main__":
    plugins = [Plugin(Path(sys.argv[1]), resource) for resource in (CARD, CORE)]
    while True:
        for plugin in plugins:
            with contextlib.suppress(FileNotFoundError, grpc.RpcError):  # the kubelet is restarting
                plugin.follow_orders()
        time.sleep(0.05)
