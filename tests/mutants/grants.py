"""Device plugins that hand cards over, publish them or watch them in other ways than the reference, right or wrong."""

import copy
import os
import time

import pynvml

from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Aliyun
from gpuconform_reference.scheduler.cards import model
from mutants import replaces

VARIABLE = "NVIDIA_VISIBLE_DEVICES"


def without_the_variable(response, hand_over):
    for answer in response.container_responses:
        for uuid in answer.envs.pop(VARIABLE).split(","):
            hand_over(answer, uuid)
    return response


@replaces(Server.Allocate)
def grants_by_cdi(original, self, request, context):
    def hand_over(answer, uuid):
        answer.cdi_devices.add(name=f"nvidia.com/gpu={uuid}")

    return without_the_variable(original(self, request, context), hand_over)


@replaces(Server.Allocate)
def grants_by_device_file(original, self, request, context):
    def hand_over(answer, uuid):
        minor = pynvml.nvmlDeviceGetMinorNumber(pynvml.nvmlDeviceGetHandleByUUID(uuid))
        for path in ("/dev/nvidiactl", f"/dev/nvidia{minor}"):
            answer.devices.add(host_path=path, container_path=path, permissions="rw")

    return without_the_variable(original(self, request, context), hand_over)


@replaces(Server.Allocate)
def grants_by_a_cdi_file_of_its_own(original, self, request, context):
    def hand_over(answer, uuid):
        answer.cdi_devices.add(name="example.com/slice=first")

    return without_the_variable(original(self, request, context), hand_over)


@replaces(Server.Allocate)
def adds_every_card_by_cdi(original, self, request, context):
    response = original(self, request, context)
    for answer in response.container_responses:
        answer.cdi_devices.add(name="nvidia.com/gpu=all")
    return response


@replaces(Aliyun.publish)
def patches_the_count_into_capacity_alone(original, self, client, node, failed):
    def patch(path, body):
        body.get("status", {}).pop("allocatable", None)
        return client.patch(path, body)

    sparing = copy.copy(client)
    sparing.patch = patch
    original(self, sparing, node, failed)


@replaces(model.equal_cards)
def reads_the_count_from_allocatable(original, node, *, count, memory, unhealthy=""):
    """The scheduler that goes with the plugin above."""
    status = node.get("status", {})
    capacity = {**status.get("capacity", {}), count: status.get("allocatable", {}).get(count, "0")}
    return original({"status": {"capacity": capacity}}, count=count, memory=memory, unhealthy=unhealthy)


def poll(health, index):
    try:
        pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(index))
    except pynvml.NVMLError_GpuIsLost:
        if index not in health.failed:
            health._on_xid(index, 79)


@replaces(Health._watch)
def polls_for_health(original, self):
    while True:
        for index in self._indexes.values():
            poll(self, index)
        time.sleep(0.1)


@replaces(Health._on_xid)
def exits_if_the_failed_card_does_not_answer(original, self, index, xid):
    try:
        pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(index))
    except pynvml.NVMLError:
        os._exit(1)
    original(self, index, xid)


@replaces(Node._find_caller)
def refuses_a_pod_with_two_gpu_containers(original, self, resource, count):
    """As Volcano's vGPU plugin does."""
    if len((caller := original(self, resource, count)).calls) > 1:
        raise Refusal("no pod asks for that many")
    return caller
