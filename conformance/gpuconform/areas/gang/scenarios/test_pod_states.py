"""A pod holds its room from its bind to its end, whatever state it is in, and at no other time."""

from collections.abc import Callable
from typing import Any

from gpuconform import is_bound, requirement
from gpuconform.areas.common.pods import is_evicted
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.gang import GATED, Gang, lift_gate
from gpuconform.engine.world import NO_SCHEDULER, World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of


def running_holder(gangs: Gangs, **shape: Any) -> Gang:
    holder = gangs.singles(1, name="holder", **shape)
    gangs.running(holder)
    return holder


def never_starts(world: World, gangs: Gangs, node: Obj) -> None:
    world.kubelet.pause(name_of(node))
    world.given(gangs.singles(1, name="holder").has_bound(1))


def phase_is_unknown(world: World, gangs: Gangs, node: Obj) -> None:
    world.stage.patch(running_holder(gangs).members[0], {"status": {"phase": "Unknown"}}, "status")


def is_created_on_its_node(world: World, gangs: Gangs, node: Obj) -> None:
    spec = {**NO_SCHEDULER, "nodeName": name_of(node)}
    world.stage.create(world.pod("holder", {world.gpu_resource: 1}, patch={"spec": spec}))


def outlives_its_grace(world: World, gangs: Gangs, node: Obj) -> None:
    holder = running_holder(gangs)
    world.cleanup.enter_context(world.kubelet.lingering(*holder.members))
    holder.delete_member(holder.members[0], grace=1)
    world.outlast(1, "the holder's grace period")


def loses_its_namesake(world: World, gangs: Gangs, node: Obj) -> None:
    running_holder(gangs)
    [other] = gangs.add_room([1])
    twin = running_holder(gangs, namespace=world.stage.add_namespace("other"))
    world.nodes.cordon(other)
    world.settle()
    twin.delete_member(twin.members[0], grace=0)


Holding = Callable[[World, Gangs, Obj], None]
HOLDINGS: dict[str, Holding] = {
    "never-starts": never_starts,
    "phase-unknown": phase_is_unknown,
    "created-on-its-node": is_created_on_its_node,
    "past-its-grace": outlives_its_grace,
    "namesake-deleted": loses_its_namesake,
}


@requirement("GANG-37", cases=HOLDINGS)
def test_unfinished_pod_holds_its_gpu(world: World, gangs: Gangs, case: Holding) -> None:
    case(world, gangs, *gangs.add_room([1]))
    world.settle()
    gangs.keep_waiting(gangs.singles(1, name="next"))
    gangs.control_with_a_new_pod()


@requirement("GANG-37")
def test_pod_that_was_resized_holds_its_new_size(world: World, gangs: Gangs) -> None:
    limits = {world.gpu_resource: 1, "cpu": 4}
    gangs.add_node({"cpu": 10})
    [holder] = running_holder(gangs, limits=limits).members
    more = {"requests": {"cpu": "8"}, "limits": {"cpu": "8"}}
    with world.if_allowed("to resize a pod in place"):
        world.kubelet.resize(holder, more)
    gangs.let_it_try()
    if world.holds(is_evicted(holder)):
        world.unsupported("The target removes a pod that was resized, so none holds a new size.")
    gangs.keep_waiting(gangs.singles(1, name="next", limits=limits))
    gangs.add_node({"cpu": 10})
    world.settle()
    world.control(gangs.singles(1, limits=limits).has_bound(1))


def ends(phase: str) -> Callable[[World, Gangs, Obj], Obj]:
    def end(world: World, gangs: Gangs, node: Obj) -> Obj:
        [pod] = running_holder(gangs).members
        world.kubelet.finish(pod, phase)
        return pod

    return end


def is_rejected(world: World, gangs: Gangs, node: Obj) -> Obj:
    """It goes from Pending to Failed, and no container of it ever has a status."""
    world.kubelet.pause(name_of(node))
    [pod] = gangs.singles(1, name="holder").members
    world.given(is_bound(pod))
    world.settle()
    world.stage.patch(pod, {"status": {"phase": "Failed", "reason": "UnexpectedAdmissionError"}}, "status")
    world.kubelet.resume(name_of(node))
    return pod


def another_schedulers_pod_succeeds(world: World, gangs: Gangs, node: Obj) -> Obj:
    pod = world.plant(world.pod("holder", {world.gpu_resource: 1}), node)
    world.settle()
    world.kubelet.finish(pod)
    return pod


Ending = Callable[[World, Gangs, Obj], Obj]
ENDINGS: dict[str, Ending] = {
    "succeeded": ends("Succeeded"),
    "failed": ends("Failed"),
    "rejected": is_rejected,
    "another-schedulers": another_schedulers_pod_succeeds,
}


@requirement("GANG-38", cases=ENDINGS)
def test_pod_that_has_ended_frees_its_gpu_once(world: World, gangs: Gangs, case: Ending) -> None:
    ended = case(world, gangs, *gangs.add_room([1]))
    world.settle()
    world.eventually(gangs.singles(1, name="next").has_bound(1))
    world.stage.delete(ended)
    world.settle()
    gangs.keep_waiting(gangs.singles(1, name="one-more"))
    gangs.control_with_a_new_pod()


@requirement("GANG-34")
def test_gated_pod_holds_no_room_and_is_bound_once_it_is_free(world: World, gangs: Gangs) -> None:
    """There are several, so that one comes first also in a queue whose order is by chance, such as by UID."""
    gangs.need_admission_by_binding()
    gangs.add_room([1])
    world.settle()
    gated = gangs.singles(1 if world.probes_may_block else 7, name="gated", patch=GATED)
    gangs.let_it_try()
    if not world.probes_may_block:
        world.eventually(gangs.singles(1, name="next").has_bound(1))
    gangs.add_room([1])
    world.settle()
    lift_gate(world, gated.members[0])
    world.eventually(gated.has_bound(1))
