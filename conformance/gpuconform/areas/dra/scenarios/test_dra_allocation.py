"""What a claim is given: how many devices, which, and where."""

from gpuconform import all_of, requirement
from gpuconform.areas.dra.conditions import given_twice
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.shapes import ALL, Device, Request, gpus
from gpuconform.engine.world import World

BIG, SMALL = {"size": "big"}, {"size": "small"}


@requirement("DRA-01")
def test_twelve_pods_meet_eight_devices(world: World, dra: Dra) -> None:
    dra.add_node(4)
    dra.add_node(4)
    pods = dra.submit_together([1] * 12)
    with world.never(given_twice()):
        world.given(dra.count_served(pods, 8))
        world.settle()
    bound, waiting = dra.split(pods)
    dra.delete(*bound[:4])
    world.control(dra.count_served(waiting, len(waiting)))


@requirement("DRA-02")
def test_claim_with_room_for_all_but_one_device_gets_none(world: World, dra: Dra) -> None:
    dra.add_node(3)
    pod = dra.submit(dra.claim(2, 2))
    dra.keep_waiting(pod)
    dra.add_node(4)
    world.control(pod.is_served)


@requirement("DRA-03")
def test_pod_with_room_for_one_of_its_claims_gets_neither(world: World, dra: Dra) -> None:
    dra.add_node(3)
    pod = dra.submit(2, 2)
    with world.never(pod.has_begun):
        world.settle()
        world.eventually(dra.submit(3, name="latecomer").is_served)
    dra.add_node(4)
    world.control(pod.is_served)


@requirement("DRA-04", cases={"one-claim": (3,), "two-claims": (2, 1)})
def test_devices_are_not_gathered_from_two_nodes(world: World, dra: Dra, case: tuple[int, ...]) -> None:
    dra.add_node(2)
    dra.add_node(2)
    pod = dra.submit(*case)
    dra.keep_waiting(pod)
    dra.add_node(3)
    world.control(pod.is_served)
    world.expect(pod.is_local)


@requirement("DRA-06")
def test_device_has_to_satisfy_class_and_request(world: World, dra: Dra) -> None:
    wrong = [Device("small"), Device("partition", type="mig", memory="80Gi")]
    pool = dra.add_node(wrong)
    pod, misspelt = dra.submit(Request(memory="40Gi")), dra.submit(Request(where={"nonesuch": "x"}), name="misspelt")
    dra.keep_waiting(pod, misspelt)
    pool.replace([*wrong, large := Device("large", memory="80Gi")])
    world.control(pod.is_served)
    world.expect(pod.has_devices([large]))


@requirement("DRA-08")
def test_all_waits_for_a_device_that_is_taken(world: World, dra: Dra) -> None:
    dra.add_node(0)
    dra.add_node(devices := gpus(3))
    holder = dra.hold()
    pod = dra.submit(ALL)
    dra.keep_waiting(pod)
    dra.delete(holder)
    world.control(pod.is_served)
    world.expect(pod.has_devices(devices))


@requirement("DRA-08")
def test_all_waits_for_the_rest_of_a_pool(world: World, dra: Dra) -> None:
    pool, devices = dra.add_node(None), gpus(4)
    pool.add_slice(devices[:2], of=2)
    pod = dra.submit(ALL)
    dra.keep_waiting(pod)
    pool.add_slice(devices[2:], of=2)
    world.control(pod.is_served)
    world.expect(pod.has_devices(devices))


@requirement("DRA-09")
def test_devices_match_in_an_attribute_that_all_have(world: World, dra: Dra) -> None:
    ys = gpus(2, prefix="y", root="y")
    devices = [*gpus(1, prefix="x", root="x"), ys[0], *gpus(2, prefix="rootless")]
    pool = dra.add_node(devices)
    pod = dra.submit(dra.claim(1, 1, match="root"))
    dra.keep_waiting(pod)
    pool.replace([*devices, ys[1]])
    world.control(pod.is_served)
    world.expect(pod.has_devices(ys))


@requirement("DRA-10")
def test_first_alternative_that_fits_is_taken_whole(world: World, dra: Dra) -> None:
    """The big device lies between the small ones, so that no order of devices gives the right answer."""
    big, small = gpus(1, prefix="big", **BIG), gpus(3, prefix="small", **SMALL)
    dra.add_node([*small[:2], *big, small[2]])
    wish = {"big": Request(1, where=BIG), "small": Request(2, where=SMALL)}
    first = dra.submit(dra.claim(wish))
    world.given(first.is_served)
    world.expect(first.has_devices(big, request="r1/big"))
    second = dra.submit(dra.claim(wish))
    world.eventually(second.is_served)
    world.expect(second.has_devices(small, count=2, request="r1/small"))
    third = dra.submit(dra.claim(wish))
    dra.keep_waiting(third)
    dra.delete(first)
    world.control(third.is_served)


@requirement("DRA-11", cases={"after-a-count": 1, "after-all": ALL})
def test_all_in_a_later_alternative_is_all(world: World, dra: Dra, case: int) -> None:
    dra.need("all-mode")
    dra.add_node(small := gpus(2, prefix="small", **SMALL))
    pod = dra.submit(dra.claim({"big": Request(case, where=BIG), "small": Request(ALL, where=SMALL)}))
    world.eventually(pod.is_served)
    world.expect(pod.has_devices(small, request="r1/small"))


@requirement("DRA-14")
def test_older_generation_of_a_pool_is_not_used(world: World, dra: Dra) -> None:
    pool = dra.add_node([Device("a"), Device("b")])
    world.settle()
    pool.add_slice([Device("c")], newer=True)
    pod = dra.submit(2)
    dra.keep_waiting(pod)
    pool.add_slice(newest := [Device("c"), Device("d")], newer=True)
    world.control(pod.is_served)
    world.expect(pod.has_devices(newest))


@requirement("DRA-16")
def test_admin_access_neither_needs_takes_nor_frees(world: World, dra: Dra) -> None:
    dra.add_node(devices := gpus(2))
    holder = dra.hold()
    admin = dra.submit(Request(2, admin=True), name="admin")
    world.eventually(admin.is_served)
    world.expect(all_of(admin.has_devices(devices), admin.has_repeated("adminAccess")))
    world.eventually(dra.submit(name="second").is_served)
    dra.delete(admin)
    world.given(~admin.has_allocation)
    third = dra.submit(name="third")
    dra.keep_waiting(third)
    dra.delete(holder)
    world.control(third.is_served)
