"""Parts of a card: partitions that share its counters, shares of its memory, and devices that are tainted."""

import dataclasses

from gpuconform import is_evicted, requirement
from gpuconform.areas.common.pods import is_in_phase
from gpuconform.areas.dra.conditions import overlap
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.shapes import Device, Request, card, gpus, partitions
from gpuconform.engine.world import World

SHAREABLE = Device("gpu-0", shareable=True)


@requirement("DRA-23")
def test_partition_rules_out_those_that_overlap_it(world: World, dra: Dra) -> None:
    dra.add_node(card("card"))
    quarter = dra.hold(partitions("quarter"), name="quarter")
    whole = dra.submit(partitions("whole"), name="whole")
    dra.keep_waiting(whole)
    half = dra.hold(partitions("half"), name="half")
    other_half = dra.submit(partitions("half"), name="other-half")
    dra.keep_waiting(whole, other_half)
    dra.delete(other_half)
    dra.delete(quarter, half)
    world.control(whole.is_served)


@requirement("DRA-23")
def test_partitions_of_one_claim_do_not_overlap(world: World, dra: Dra) -> None:
    dra.add_node(card("card"))
    pod = dra.submit(dra.claim(partitions("half"), partitions("quarter", 3)))
    dra.keep_waiting(pod)
    dra.delete(pod)
    world.control(dra.submit(dra.claim(partitions("half"), partitions("quarter", 2))).is_served)


@requirement("DRA-23")
def test_burst_of_mixed_partitions(world: World, dra: Dra) -> None:
    dra.add_node([each for n in range(4) for each in card(f"card-{n}")])
    profiles = world.random.sample(["whole", "half", "quarter"], 24, counts=[4, 8, 12])
    pods = dra.submit_together([partitions(each) for each in profiles])
    with world.never(overlap()):
        world.given(dra.count_served(pods, 4))
        world.settle()
    bound, waiting = dra.split(pods)
    dra.delete(*waiting)
    dra.delete(*bound)
    world.control(dra.submit(partitions("whole"), name="whole").is_served)


@requirement("DRA-24", cases={"first-card": ("a", "b"), "second-card": ("b", "a")})
def test_halves_are_found_beside_a_card_that_is_half_taken(world: World, dra: Dra, case: tuple[str, str]) -> None:
    dra.need("constraints")
    taken, free = case
    dra.add_node([*card("a"), *card("b")])
    dra.hold(partitions("half", parentUUID=taken))
    pod = dra.submit(dra.claim(partitions("half", 2), match="parentUUID"))
    world.eventually(pod.is_served)
    world.expect(pod.has_devices([each for each in card(free) if each.attributes["profile"] == "half"]))


@requirement("DRA-25")
def test_eight_shares_meet_room_for_four(world: World, dra: Dra) -> None:
    dra.add_node([SHAREABLE])
    pods = dra.submit_together([Request(share="4Gi")] * 8)
    with world.never(dra.count_served(pods, 5)):
        world.given(dra.count_served(pods, 4))
        world.settle()
    dra.delete(dra.split(pods)[0][0])
    world.control(dra.count_served(pods, 4))


@requirement("DRA-25")
def test_share_is_rounded_up_by_the_policy(world: World, dra: Dra) -> None:
    policy = {"default": "8Gi", "validRange": {"min": "4Gi", "step": "4Gi"}}
    dra.add_node([dataclasses.replace(SHAREABLE, policy=policy)])
    odd, silent = dra.hold(Request(share="5Gi"), name="odd"), dra.hold(name="silent")
    world.expect(odd.has_share("8Gi") & silent.has_share("8Gi"))
    small = dra.submit(Request(share="1Gi"), name="small")
    dra.keep_waiting(small)
    dra.delete(odd)
    world.control(small.is_served)


@requirement("DRA-25")
def test_shared_half_rules_out_a_share_of_the_whole_card(world: World, dra: Dra) -> None:
    dra.need("partitions")
    dra.add_node(card("card", shareable=True))
    holder = dra.hold(partitions("half", share="4Gi"))
    pod = dra.submit(partitions("whole", share="4Gi"))
    dra.keep_waiting(pod)
    dra.delete(holder)
    world.control(pod.is_served)


@requirement("DRA-26")
def test_share_goes_to_the_next_device_when_one_is_full(world: World, dra: Dra) -> None:
    dra.add_node([SHAREABLE, dataclasses.replace(SHAREABLE, name="gpu-1")])
    pods = dra.submit_together([Request(share="10Gi")] * 3)
    with world.never(dra.count_served(pods, 3)):
        world.eventually(dra.count_served(pods, 2))
    bound, waiting = dra.split(pods)
    dra.delete(bound[0])
    world.control(waiting[0].is_served)


@requirement("DRA-26")
def test_claim_spans_the_slices_of_a_pool(world: World, dra: Dra) -> None:
    pool, devices = dra.add_node(None), gpus(2)
    for device in devices:
        pool.add_slice([device], of=2)
    pod = dra.submit(2)
    world.eventually(pod.is_served)
    world.expect(pod.has_devices(devices))


@requirement("DRA-27", cases={"no-schedule": "NoSchedule", "no-execute": "NoExecute"})
def test_tainted_device_goes_only_to_who_tolerates_it(world: World, dra: Dra, case: str) -> None:
    pool = dra.add_node([dataclasses.replace(each, taint=case) for each in gpus(2)])
    plain = dra.submit(name="plain")
    tolerant = dra.submit(Request(tolerates=True), name="tolerant")
    with world.never(plain.has_begun | is_evicted(tolerant.pod)):
        world.eventually(tolerant.is_served)
        world.expect(tolerant.has_repeated("tolerations"))
        world.given(is_in_phase(tolerant.pod, "Running"))
    pool.replace(gpus(2))
    world.control(plain.is_served)
