"""From when, and until when, a claim holds its devices."""

import time

from gpuconform import all_of, is_bound, requirement
from gpuconform.areas.common.pods import is_in_phase
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.shapes import Request, gpus
from gpuconform.engine.world import World


@requirement("DRA-07")
def test_pod_wakes_when_its_claim_comes(world: World, dra: Dra) -> None:
    dra.add_node(1)
    world.settle()
    pod = dra.submit(claim := dra.new_claim())
    dra.keep_waiting(pod)
    world.stage.create(claim)
    world.eventually(pod.is_served)


@requirement("DRA-07")
def test_pod_wakes_when_its_class_comes(world: World, dra: Dra) -> None:
    dra.add_node(1)
    pod = dra.submit(Request(of="late"))
    dra.keep_waiting(pod)
    dra.add_class("late", type="gpu")
    world.eventually(pod.is_served)


@requirement("DRA-07")
def test_pod_wakes_when_its_slice_comes(world: World, dra: Dra) -> None:
    pool = dra.add_node(None)
    pod = dra.submit()
    dra.keep_waiting(pod)
    pool.add_slice(gpus(1))
    world.eventually(pod.is_served)


@requirement("DRA-07")
def test_pod_wakes_when_its_template_comes(world: World, dra: Dra) -> None:
    dra.add_node(1)
    world.settle()
    pod, submitted = dra.submit(template := dra.new_claim(template=True)), time.monotonic()
    dra.keep_waiting(pod)
    world.stage.create(template)
    world.given(pod.has_claims, extra=time.monotonic() - submitted)  # the claim controller doubles its back-off
    world.eventually(pod.is_served)


@requirement("DRA-12")
def test_shared_claim_stays_until_its_last_pod_goes(world: World, dra: Dra) -> None:
    pools = [dra.add_node(1), dra.add_node(1)]
    claim = dra.claim(name="shared")
    world.settle()
    *early, last = pods = [dra.submit(claim) for _ in range(3)]
    world.eventually(dra.count_served(pods, 3))
    world.at_rest(all_of(*(each.is_backed & each.is_local for each in pods)))
    own, other = pools if world.holds(is_bound(last.pod, pools[0].node)) else reversed(pools)
    world.eventually(is_bound(world.submit(world.pod("claimless", patch=dra.selecting(own)))))
    stranger = dra.submit(claim, name="stranger", on=other)
    with world.never(stranger.is_bound | ~last.has_allocation | ~last.is_local):
        world.settle()
        dra.delete(*early, keep_claims=True)
    dra.delete(last, keep_claims=True)
    world.control(stranger.is_served)


@requirement("DRA-13", cases={"named": False, "from-a-template": True})
def test_device_is_used_again_after_its_release(world: World, dra: Dra, case: bool) -> None:
    dra.add_node(1)
    claims = [dra.claim(template=case) for _ in range(3)]
    world.settle()
    first = dra.hold(claims[0], name="first")
    with world.kubelet.lingering(first.pod):
        world.stage.delete(first.pod)
        world.settle()
        second = dra.submit(claims[1], name="second")
        dra.await_claims([second.pod])
        dra.keep_waiting(second)
    world.eventually(second.is_served)
    world.given(is_in_phase(second.pod, "Running"))
    world.kubelet.finish(second.pod)
    world.eventually(dra.submit(claims[2], name="third").is_served)


@requirement("DRA-15")
def test_allocation_by_somebody_else_holds_its_device(world: World, dra: Dra) -> None:
    pool = dra.add_node(devices := gpus(1))
    world.settle()
    planted = dra.plant(pool, devices[0])
    pod = dra.submit()
    dra.keep_waiting(pod)
    world.stage.delete(planted)
    world.control(pod.is_served)


@requirement("DRA-15")
def test_allocation_outlives_its_slice(world: World, dra: Dra) -> None:
    pool = dra.add_node(1)
    holder = dra.hold()
    pool.withdraw()
    world.settle()
    pool.add_slice(gpus(1))
    pod = dra.submit()
    dra.keep_waiting(pod)
    dra.delete(holder)
    world.control(pod.is_served)
