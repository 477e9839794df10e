"""For each held-out bug, the reported input: the plain reference does right on it, and the bug does wrong."""

import socket
import tempfile
from pathlib import Path

import pynvml
import pytest

from gpuconform_reference.plugin.server import Server
from gpuconform_reference.scheduler.cards import hami
from gpuconform_reference.scheduler.writes import Bind
from reported import held_out_bugs, witnesses
from reported.witnesses import CRASHED, GPU, GPUMEM, INDEX, NUMBER, REFUSED

WITNESSES = witnesses.Witnesses()
BUGS = held_out_bugs()


@WITNESSES.add(right=["small"], wrong=[])
def stops_at_the_first_gang_without_room(world):
    world.node("node", {GPU: 2})
    world.gang("large", 3, priority=10)
    world.pod("small")
    return world.bound()


@WITNESSES.add(right=[], wrong=CRASHED)
def crashes_when_a_node_loses_a_gpu_in_use(world):
    world.node("node", {GPU: 2})
    world.pod("pod", {GPU: 2})
    world.bound()
    world.change("node", status={"allocatable": {GPU: 1}})
    return world.bound()


@WITNESSES.add(right=["pod"], wrong=[])
def does_not_retry_a_pod_that_comes_to_tolerate_a_cordon(world):
    world.node("node", {GPU: 1}, unschedulable=True)
    world.pod("pod")
    world.bound()
    world.change("pod", spec={"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]})
    return world.bound()


@WITNESSES.add(right=3, wrong=2)
def asks_of_each_victim_alone_whether_its_gang_can_spare_it(world):
    world.node("node", {GPU: 3})
    world.gang("gang", 3, 2, on="node")
    world.pod("urgent", {GPU: 2}, priority=10)
    return len(world.evicted())


@WITNESSES.add(right=["low"], wrong=[])
def cannot_preempt_on_a_node_at_its_pod_limit(world):
    world.node("node", {GPU: 4, "pods": 2})
    world.pod("low", on="node")
    world.pod("high", on="node", priority=20)
    world.pod("urgent", priority=10)
    return world.evicted()


@WITNESSES.add(right=1, wrong=0)
def cannot_reclaim_with_a_request_of_zero(world):
    world.node("node", {GPU: 2, "cpu": 8})
    world.gang("borrower", 2, 1, queue="over", on="node")
    world.gang("computing", 1, asks={"cpu": 4}, queue="under", on="node")
    world.gang("claimant", 1, asks={GPU: 1, "cpu": 0}, queue="under")
    return len(world.evicted())


@WITNESSES.add(right=["low0"], wrong=[])
def does_not_preempt_behind_a_waiting_gang_of_another_queue(world):
    world.node("node", {GPU: 2})
    world.gang("settled", 1, queue="one", on="node", priority=10)
    world.gang("low", 1, queue="two", on="node")
    world.gang("stuck", 1, queue="one", priority=10)
    world.gang("urgent", 1, queue="two", priority=10)
    return world.evicted()


@WITNESSES.add(right=[["one"], []], wrong=[["one"], ["two"]])
def evicts_a_victims_twin_while_the_victim_lingers(world):
    world.node("node", {GPU: 2})
    for name in ("one", "two"):
        world.pod(name, on="node", metadata={"creationTimestamp": "2001-01-01T00:00:00Z"})
    world.pod("urgent", priority=10)
    return [world.evicted(), world.evicted()]


@WITNESSES.add(right=["0", "1"], wrong=["0", "0"])
def forgets_which_whole_cards_bound_pods_have(world):
    world.card_node("node", 16, 16)
    for name in ("first", "second"):
        world.pod(name, {NUMBER: 1})
        world.bound()
    return [world.annotation(name, INDEX) for name in ("first", "second")]


@WITNESSES.add(right="GPU-1,NVIDIA,4000,0:GPU-0,NVIDIA,8000,0:;", wrong="GPU-1,NVIDIA,4000,0:GPU-0,NVIDIA,4000,0:;")
def takes_a_percentage_of_the_first_card_it_looks_at(world):
    world.card_node("node", 16000, 8000)
    world.pod("half", {GPU: 2, "nvidia.com/gpumem-percentage": 50})
    world.bound()
    return world.annotation("half", hami.ALLOCATED)


@WITNESSES.add(right=[], wrong=["third"])
def charges_one_slot_for_all_of_a_pods_containers(world):
    world.card_node("node", 32000, 8000, slots=2)
    world.pod("pair", {GPU: 1, GPUMEM: 10000}, {GPU: 1, GPUMEM: 10000})
    world.bound()
    world.pod("third", {GPU: 1, GPUMEM: 10000})
    return world.bound()


@WITNESSES.add(right=[], wrong=["share"])
def reads_the_register_again_only_when_the_count_changes(world):
    world.card_node("node", 16000)
    world.change("node", metadata={"annotations": world.register(8000)})
    world.pod("share", {GPU: 1, GPUMEM: 12000})
    return world.bound()


@WITNESSES.add(right=["next"], wrong=[])
def keeps_the_share_of_a_pod_deleted_before_its_bind(world):
    world.card_node("node", 16000)
    world.pod("deleted", {GPU: 1, GPUMEM: 12000})
    binds = world.writes(Bind)
    world.remove("deleted")
    world.pod("next", {GPU: 1, GPUMEM: 12000})
    return world.bound(failed=binds)


@WITNESSES.add(right="GPU-0,NVIDIA,1,0:;GPU-0,NVIDIA,2,0:;", wrong="GPU-0,NVIDIA,1,0:GPU-0,NVIDIA,2,0:;")
def writes_all_containers_cards_as_one_entry(world):
    world.card_node("node", 16000)
    world.pod("pair", {GPU: 1, GPUMEM: 1}, {GPU: 1, GPUMEM: 2})
    world.bound()
    return world.annotation("pair", hami.ALLOCATED)


@WITNESSES.add(right=set(), wrong={1})
def calls_a_card_without_health_events_unhealthy(machine):
    def register(handle, *_):
        if handle[0] == 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    machine.nvml["nvmlDeviceRegisterEvents"] = register
    return machine.health().failed


@WITNESSES.add(right=set(), wrong={1})
def fails_a_card_for_a_context_switch_timeout(machine):
    health = machine.health()
    health._on_xid(0, 43)
    health._on_xid(1, 109)
    health.look_again()
    return health.failed


@WITNESSES.add(right="serving", wrong="not serving")
def cannot_listen_where_a_killed_plugin_left_its_socket(machine):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), machine.resource, {}, machine.plugin, machine.health())
        with socket.socket(socket.AF_UNIX) as killed:
            killed.bind(str(server._socket))
        try:
            server._listen()
        except RuntimeError:
            return "not serving"
        server._server.stop(None).wait()
        return "serving"


@WITNESSES.add(right="GPU-1", wrong="GPU-0")
def serves_an_older_pod_of_another_node(machine):
    machine.decided("far", [0])
    machine.decided("near", [1])
    machine.pods["far"]["spec"]["nodeName"] = "there"
    return machine.allocate()


@WITNESSES.add(right=(REFUSED, False), wrong=(REFUSED, True))
def keeps_the_lock_after_refusing_a_decision(machine):
    machine.decided("pod", [7])
    machine.lock("pod")
    answer = machine.allocate()
    machine.pods["pod"]["status"] = {"phase": "Failed"}
    return answer, machine.is_locked()


@WITNESSES.add(right=["GPU-0", "GPU-1"], wrong=["GPU-0", REFUSED])
def ends_the_handshake_after_the_first_container(machine):
    machine.decided("pair", [0, 1])
    return [machine.allocate(), machine.allocate()]


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_held_out_bug_shows_on_its_reported_input_and_otherwise_works(bug):
    witnesses.check_that_it_otherwise_works(bug)
    witnesses.check(bug, WITNESSES[bug.name])


def test_the_twenty_held_out_bugs_launch():
    assert len(BUGS) == 20
    witnesses.check_that_they_launch(BUGS)
