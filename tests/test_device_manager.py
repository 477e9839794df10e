"""The kubelet stand-in's device manager, against a scripted plugin on real gRPC."""

import queue
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from gpuconform_fixtures.devices import DeviceManager
from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.grpc_api import deviceplugin_pb2_grpc as rpc

GPU = "example.com/gpu"


class Plugin(rpc.DevicePluginServicer):
    def __init__(self, folder):
        self.folder, self.lists, self.calls = folder, queue.Queue(), []
        self.options, self.preferred, self.responses = {}, [], [{"envs": {"A": "1"}}, {"envs": {"A": "2"}}]
        self.server = grpc.server(ThreadPoolExecutor(4))
        rpc.add_DevicePluginServicer_to_server(self, self.server)
        self.server.add_insecure_port(f"unix:{folder}/plugin.sock")
        self.server.start()

    def register(self, **fields):
        request = {"version": "v1beta1", "endpoint": "plugin.sock", "resource_name": GPU} | fields
        with grpc.insecure_channel(f"unix:{self.folder}/kubelet.sock") as channel:
            rpc.RegistrationStub(channel).Register(pb.RegisterRequest(**request))

    def list(self, healthy, unhealthy=()):
        devices = [{"ID": name, "health": "Healthy"} for name in healthy] + [{"ID": name} for name in unhealthy]
        self.lists.put(pb.ListAndWatchResponse(devices=devices))

    def GetDevicePluginOptions(self, request, context):
        return pb.DevicePluginOptions(**self.options)

    def ListAndWatch(self, request, context):
        context.add_callback(lambda: self.lists.put(None))
        yield from iter(self.lists.get, None)

    def GetPreferredAllocation(self, request, context):
        (asked,) = request.container_requests
        self.calls.append(("prefer", sorted(asked.available_deviceIDs), list(asked.must_include_deviceIDs)))
        return pb.PreferredAllocationResponse(container_responses=[{"deviceIDs": self.preferred}])

    def Allocate(self, request, context):
        (asked,) = request.container_requests
        self.calls.append("".join(sorted(asked.devices_ids)))
        if self.responses is None:
            context.abort(grpc.StatusCode.UNKNOWN, "no pod")
        return pb.AllocateResponse(container_responses=self.responses)

    def PreStartContainer(self, request, context):
        self.calls.append(("pre-start", list(request.devices_ids)))
        return pb.PreStartContainerResponse()


class Kubelet(DeviceManager):
    def __init__(self, folder):
        self.notes, self.changes = [], threading.Condition()
        super().__init__(folder, note=lambda name, details: self.notes.append((name, details)), changed=self.notify)
        self.choose = sorted

    def notify(self):
        with self.changes:
            self.changes.notify_all()

    def reaches(self, capacity, allocatable):
        wanted = {"capacity": {GPU: str(capacity)}, "allocatable": {GPU: str(allocatable)}}
        with self.changes:
            return self.changes.wait_for(lambda: self.status() == wanted, 30)


@pytest.fixture
def kubelet():
    with tempfile.TemporaryDirectory() as folder:
        manager = Kubelet(Path(folder))
        manager.start()
        yield manager
        manager.close()


@pytest.fixture
def plugin(kubelet):
    plugin = Plugin(kubelet.folder)
    yield plugin
    plugin.server.stop(None).wait()


def serve(kubelet, plugin, ids="abcdef", **options):
    plugin.options = options
    plugin.register(options={"pre_start_required": True})
    plugin.list(ids)
    assert kubelet.reaches(len(ids), len(ids))


def container(count, resource=GPU, **fields):
    return {"name": f"c{count}", "resources": {"limits": {resource: str(count), "cpu": "100m"}}, **fields}


def pod(name, *apps, init=()):
    return {"metadata": {"name": name, "uid": name}, "spec": {"containers": apps, "initContainers": init}}


@pytest.mark.parametrize("wrong", [{"version": "v1alpha"}, {"resource_name": "gpu"}])
def test_a_bad_registration_is_refused(kubelet, plugin, wrong):
    with pytest.raises(grpc.RpcError):
        plugin.register(**wrong)
    assert [name for name, _ in kubelet.notes] == ["registration-refused"]


def test_each_list_replaces_the_last_and_counts_distinct_ids(kubelet, plugin):
    serve(kubelet, plugin)
    plugin.list("aab", unhealthy="x")
    assert kubelet.reaches(3, 2)


def test_a_lost_stream_turns_devices_unhealthy_and_then_drops_them(kubelet, plugin):
    serve(kubelet, plugin)
    plugin.lists.put(None)
    assert kubelet.reaches(6, 0)
    assert "no healthy devices" in kubelet.admit(pod("p", container(1))).rejection.message
    kubelet._grace = 0
    assert kubelet.reaches(0, 0)


def test_a_list_over_4_mib_ends_the_stream(kubelet, plugin):
    serve(kubelet, plugin)
    plugin.list(["x" * 4 * 2**20])
    assert kubelet.reaches(6, 0)
    with kubelet.changes:
        assert kubelet.changes.wait_for(lambda: kubelet.notes[-1][1].get("too-large"), 30)


def test_init_ids_are_reused_and_a_sidecars_are_not(kubelet, plugin):
    serve(kubelet, plugin)
    init = [container(3), container(1, restartPolicy="Always")]
    admission = kubelet.admit(pod("p", container(4), container(0), container(1), init=init))
    assert plugin.calls == ["abc", "a", "bcde", "f"]
    assert [grant.env for grant in admission.grants] == [{"A": "1"}] * 4


def test_ids_come_back_only_when_their_pod_has_ended(kubelet, plugin):
    serve(kubelet, plugin)
    first = pod("first", container(4))
    kubelet.admit(first)
    assert "Requested: 3, Available: 2" in kubelet.admit(pod("second", container(3)), [first]).rejection.message
    assert kubelet.admit(pod("third", container(3))).rejection is None


def test_preference_is_advice_and_is_not_asked_when_reuse_fills_the_request(kubelet, plugin):
    serve(kubelet, plugin, "abc", get_preferred_allocation_available=True)
    plugin.preferred = ["unknown", "c"]
    kubelet.admit(pod("p", container(2), init=[container(1), container(1)]))
    assert plugin.calls == [("prefer", ["a", "b", "c"], []), "c", "c", ("prefer", ["a", "b", "c"], ["c"]), "ac"]


def test_pre_start_is_called_when_the_options_ask_for_it(kubelet, plugin):
    serve(kubelet, plugin, pre_start_required=True)
    kubelet.admit(pod("p", container(1)))
    assert plugin.calls == ["a", ("pre-start", ["a"])]


@pytest.mark.parametrize("responses", [None, []], ids=["error", "empty"])
def test_a_failed_call_rejects_the_pod_with_no_retry(kubelet, plugin, responses):
    serve(kubelet, plugin)
    plugin.responses = responses
    rejection = kubelet.admit(pod("p", container(1), container(2))).rejection
    assert (rejection.reason, plugin.calls) == ("UnexpectedAdmissionError", ["a"])
    assert "Allocate failed due to" in rejection.message


def test_resources_without_a_plugin_are_checked_only_if_the_node_lists_them(kubelet):
    asking = pod("p", container("1k", "example.com/mem"))
    assert kubelet.admit(asking, allocatable={"example.com/mem": "999"}).rejection.reason == "OutOfexample.com/mem"
    assert kubelet.admit(asking, allocatable={}).rejection is None


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_restart_removes_sockets_and_keeps_grants_in_the_checkpoint(kubelet, plugin, checkpoint):
    serve(kubelet, plugin)
    held = pod("p", container(2))
    before = kubelet.admit(held)
    kubelet.restart(checkpoint=checkpoint)
    assert [path.name for path in kubelet.folder.iterdir()] == ["kubelet.sock"]
    assert kubelet.reaches(0, 0)
    assert (kubelet.admit(held) == before) is checkpoint
    assert plugin.calls == ["ab"]
