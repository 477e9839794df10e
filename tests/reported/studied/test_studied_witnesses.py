"""For each studied bug, the reported input: the plain reference does right on it, and the bug does wrong."""

import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuconform_reference.grpc_api import deviceplugin_pb2 as pb
from gpuconform_reference.informer import Informer
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.scheduler import objects
from gpuconform_reference.scheduler.cards import hami
from gpuconform_reference.scheduler.writes import Patch
from reported import studied_bugs, witnesses
from reported.witnesses import CRASHED, GPU, GPUMEM, MEMORY, NUMBER, REFUSED

WITNESSES = witnesses.Witnesses()
BUGS = studied_bugs()


@WITNESSES.add(right=[], wrong=["pod"])
def misses_a_cordon(world):
    world.node("node", {GPU: 1})
    world.change("node", spec={"unschedulable": True})
    world.pod("pod")
    return world.bound()


@WITNESSES.add(right=["gang0", "gang1"], wrong=[])
def keeps_a_groups_first_spec(world):
    world.node("node", {"cpu": 2})
    world.gang("gang", 3, asks={"cpu": 1})
    world.bound()
    world.change("gang", spec={"minMember": 2})
    return world.bound()


@WITNESSES.add(right=[], wrong=CRASHED)
def crashes_when_a_member_outlives_its_group(world):
    world.node("node", {"cpu": 2})
    world.gang("gang", 2, asks={"cpu": 1})
    world.bound()
    world.remove("gang")
    world.bound()
    world.terminate("gang0")
    world.bound()
    world.remove("gang0")
    return world.bound()


@WITNESSES.add(right=[], wrong=["second"])
def forgets_the_pods_of_a_node_that_is_made_again(world):
    world.node("node", {GPU: 1})
    world.pod("first", on="node")
    world.bound()
    world.remove("node")
    world.node("node", {GPU: 1})
    world.pod("second")
    return world.bound()


@WITNESSES.add(right=["next"], wrong=[])
def keeps_a_pod_whose_name_was_taken_over_unseen(world):
    world.node("node", {GPU: 2})
    lists = []
    for _ in range(2):
        world.pod("same", on="node")
        lists.append({"metadata": {"resourceVersion": "1"}, "items": [world.objects["same"][1]]})

    class Unwatched(Informer):
        def _run(self):
            """The witness lists in its stead: at the start, and again as after a watch that has expired."""

    client = SimpleNamespace(get=lambda _: lists.pop(0))
    informer = Unwatched(client, "/api/v1/pods", threading.Event(), lambda obj: objects.pod(obj, world.settings))
    while lists:
        informer._list()
    world.pods = informer.objects()
    world.pod("next")
    return world.bound()


@WITNESSES.add(right=["next"], wrong=[])
def holds_room_for_a_preemptor_deleted_in_mid_attempt(world):
    world.node("node", {GPU: 1})
    world.pod("victim", on="node")
    world.pod("preemptor", priority=10)
    world.evicted()
    nomination = [write for write in world.writes(Patch) if "preemptor" in write.path]
    world.remove("preemptor")
    world.remove("victim")
    world.pod("next")
    return world.bound(failed=nomination)


@WITNESSES.add(right=["large0"], wrong=["large0", "small0"])
def reclaims_on_nodes_that_it_then_passes_over(world):
    world.node("first", {GPU: 1})
    world.node("second", {GPU: 3})
    world.gang("small", 1, queue="over", on="first")
    world.gang("large", 1, asks={GPU: 3}, queue="over", on="second")
    world.gang("claimant", 1, asks={GPU: 2}, queue="under")
    return world.evicted()


@WITNESSES.add(right=1, wrong=2)
def reclaims_as_if_nothing_were_idle(world):
    world.node("node", {GPU: 4})
    world.node("other", {GPU: 4})
    world.gang("many", 3, 1, queue="over", on="node")
    world.gang("one", 1, asks={GPU: 4}, queue="over", on="other", priority=5)
    world.gang("later", 1, asks={GPU: 5}, queue="under")
    world.gang("claimant", 1, asks={GPU: 2}, queue="under")
    return len(world.evicted())


@WITNESSES.add(right=["high", "low"], wrong=["high", "middle"])
def spares_the_lowest_victim_first(world):
    world.node("node", {GPU: 4})
    world.pod("low", on="node", priority=1)
    world.pod("middle", on="node", priority=2)
    world.pod("high", {GPU: 2}, on="node", priority=3)
    world.pod("urgent", {GPU: 3}, priority=10)
    return world.evicted()


@WITNESSES.add(right=["victim"], wrong=[])
def leaves_a_spared_victim_marked_as_going(world):
    world.node("node", {GPU: 1})
    world.pod("victim", on="node")
    world.gang("hopeless", 2, priority=20)
    world.pod("urgent", priority=10)
    return world.evicted()


@WITNESSES.add(right=2, wrong=0)
def takes_from_an_elastic_gang_only_once(world):
    world.node("node", {GPU: 3})
    world.gang("elastic", 3, 1, on="node")
    world.gang("urgent", 2, priority=10)
    return len(world.evicted())


@WITNESSES.add(right=["elastic0"], wrong=CRASHED)
def crashes_on_reclaiming_fewer_than_a_gangs_minimum(world):
    world.node("node", {GPU: 3})
    world.gang("elastic", 3, 2, queue="over", on="node")
    world.gang("claimant", 1, queue="under")
    return world.evicted()


@WITNESSES.add(right=["share"], wrong=[])
def sees_no_card_freed_by_evicting_memory_shares(world):
    world.card_node("node", 16)
    world.pod("share", {MEMORY: 8})
    world.bound()
    world.pod("urgent", {NUMBER: 1}, priority=10)
    return world.evicted()


@WITNESSES.add(right=["share"], wrong=[])
def counts_up_to_the_number_of_healthy_cards(world):
    world.node("node", {NUMBER: 2, MEMORY: 32}, {"volcano.sh/gpu-unhealthy-ids": "0"})
    world.pod("share", {MEMORY: 4})
    return world.bound()


@WITNESSES.add(right=[], wrong=["share"])
def gives_a_share_the_cpu_of_terminating_pods(world):
    world.card_node("node", 16)
    world.pod("going", {"cpu": 8}, on="node")
    world.terminate("going")
    world.pod("share", {MEMORY: 4, "cpu": 4})
    return world.bound()


@WITNESSES.add(right=[], wrong=["second"])
def drops_the_share_of_a_pod_seen_before_its_nodes_cards(world):
    decided = {"annotations": {hami.ALLOCATED: "GPU-0,NVIDIA,12000,0:;"}}
    world.pod("first", {GPU: 1, GPUMEM: 12000}, on="node", metadata=decided)
    world.card_node("node", 16000)
    world.pod("second", {GPU: 1, GPUMEM: 12000})
    return world.bound()


@WITNESSES.add(right=REFUSED, wrong=CRASHED)
def crashes_on_a_call_with_no_decided_pod(machine):
    machine.decided("stranger", [0])
    machine.pods["stranger"]["metadata"]["annotations"] = {}
    return machine.allocate()


@WITNESSES.add(right="GPU-0", wrong=REFUSED)
def knows_cards_by_their_device_files_number(machine):
    machine.nvml["nvmlDeviceGetMinorNumber"] = lambda handle: handle[0] + 2
    machine.decided("pod", [0])
    return machine.allocate()


@WITNESSES.add(right=["GPU-0", "GPU-1"], wrong=["GPU-0", "GPU-0"])
def answers_every_container_of_a_call_like_the_first(machine):
    machine.decided("pair", [0, 1])
    server = Server(Path(), machine.resource, {}, machine.plugin, machine.health())
    request = pb.AllocateRequest(container_requests=[{"devices_ids": ["GPU-0-0"]}, {"devices_ids": ["GPU-0-1"]}])
    return [each.envs["NVIDIA_VISIBLE_DEVICES"] for each in server.Allocate(request, None).container_responses]


@WITNESSES.add(right=True, wrong=False)
def releases_the_lock_of_another_pod(machine):
    machine.decided("late", [0])
    machine.lock("another")
    machine.allocate()
    return machine.is_locked()


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_bug_shows_on_its_reported_input_and_otherwise_works(bug):
    witnesses.check_that_it_otherwise_works(bug)
    witnesses.check(bug, WITNESSES[bug.name])


def test_the_twenty_studied_bugs_launch():
    assert len(BUGS) == 20
    witnesses.check_that_they_launch(BUGS)
