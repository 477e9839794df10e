"""`recording_plugin.py FOLDER`: a device plugin that asks for every optional call, and prints each call."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.grpc_api import deviceplugin_pb2_grpc as rpc

RESOURCE, DEVICES, REFUSED = "example.com/card", 8, 5
OPTIONS = pb.DevicePluginOptions(pre_start_required=True, get_preferred_allocation_available=True)


def note(call, ids=(), **counts):
    print(json.dumps({"call": call, "ids": list(ids), **counts}), flush=True)


class Plugin(rpc.DevicePluginServicer):
    def GetDevicePluginOptions(self, request, context):
        note("GetDevicePluginOptions")
        return OPTIONS

    def ListAndWatch(self, request, context):
        note("ListAndWatch")
        over = threading.Event()
        context.add_callback(over.set)
        yield pb.ListAndWatchResponse(devices=[{"ID": str(n), "health": "Healthy"} for n in range(DEVICES)])
        over.wait()

    def GetPreferredAllocation(self, request, context):
        (asked,) = request.container_requests
        needed, available = list(asked.must_include_deviceIDs), sorted(asked.available_deviceIDs)
        note("GetPreferredAllocation", needed, available=len(available), size=asked.allocation_size)
        chosen = list(dict.fromkeys(needed + available))[: asked.allocation_size]
        return pb.PreferredAllocationResponse(container_responses=[{"deviceIDs": chosen}])

    def Allocate(self, request, context):
        (asked,) = request.container_requests
        note("Allocate", asked.devices_ids)
        if len(asked.devices_ids) == REFUSED:
            context.abort(grpc.StatusCode.UNKNOWN, "refused")
        return pb.AllocateResponse(container_responses=[{}])

    def PreStartContainer(self, request, context):
        note("PreStartContainer", request.devices_ids)
        return pb.PreStartContainerResponse()


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4))
    rpc.add_DevicePluginServicer_to_server(Plugin(), server)
    server.add_insecure_port(f"unix:{sys.argv[1]}/recording.sock")
    server.start()
    with grpc.insecure_channel(
        f"unix:{sys.argv[1]}/kubelet.sock", [("grpc.default_authority", "localhost")]
    ) as channel:
        request = pb.RegisterRequest(version="v1beta1", endpoint="recording.sock", resource_name=RESOURCE)
        rpc.RegistrationStub(channel).Register(request, wait_for_ready=True, timeout=60)
    server.wait_for_termination()
