"""A pod takes several writes, and any of them can be refused, lose its reply, or be the scheduler's last."""

import contextlib

from gpuconform import requirement
from gpuconform.areas.dra import kinds
from gpuconform.areas.dra.conditions import given_twice
from gpuconform.areas.dra.fixture import Dra
from gpuconform.areas.dra.kinds import CLAIM
from gpuconform.areas.dra.objects import Consumer
from gpuconform.engine.world import World
from gpuconform_fixtures.faults.rules import Request, Rule

FINALIZER, STATUS, BINDING = f"update {CLAIM.plural}", f"update {CLAIM.plural}/status", "bind pods"


def at(write: str, status: int = 0, *, lands: bool = False, skip: int = 0, times: int = 1) -> Rule:
    """For the writes that are about the pod `first` or its claims."""
    return Rule(lambda r: r.what == write and r.name.startswith("first"), status, lands, skip=skip, times=times)


def expect_to_keep_its_devices(world: World, dra: Dra, pod: Consumer) -> None:
    """For a pod that has all the devices."""
    second = dra.submit(name="second")
    dra.keep_waiting(second)
    dra.delete(pod)
    world.control(second.is_served)


@requirement("DRA-05")
def test_pod_is_not_bound_while_its_claim_cannot_be_written(world: World, dra: Dra) -> None:
    dra.add_node(1)
    claim = dra.claim()
    world.settle()
    with world.refusing(claim, "status") as fault:
        pod = dra.submit(claim)
        with world.never(pod.is_bound):
            fault.await_hit()
    world.control(pod.is_bound)
    world.at_rest(pod.is_backed)


@requirement(
    "DRA-17",
    cases={"first-finalizer": (FINALIZER, 0), "first-status": (STATUS, 0), "second-status": (STATUS, 1)},
    proxy=True,
    needs=["restart"],
)
def test_scheduler_is_killed_between_two_writes(world: World, dra: Dra, case: tuple[str, int]) -> None:
    dra.add_node(2)
    claims = [dra.claim(name=f"first-{n}") for n in "ab"]
    world.settle()
    rule = at(case[0], lands=True, skip=case[1])
    rule.then = lambda request: world.implementation.stop_role(request.role)
    # A write that is sent alongside, or as soon as a watch shows this one, would otherwise be quicker than the kill.
    too_late = Rule(lambda request: bool(rule.hits) and request.name.startswith("first"), times=None)
    with world.failing(rule, "kill it once a write has landed") as fault, world.proxy.applying(too_late):
        pod = dra.submit(*claims, name="first")
        fault.await_hit(unless=pod.is_served)
        world.proxy.wait_for_writes(world.timing.kit)
    if not rule.hits:
        world.unsupported("The scheduler binds a pod without this write.")
    world.restart(rule.hits[0].role)
    world.eventually(pod.is_served, extra=world.timing.startup)
    world.at_rest(pod.is_backed)
    expect_to_keep_its_devices(world, dra, pod)


@requirement(
    "DRA-18",
    cases={
        "finalizer": (FINALIZER, 500, 2),
        "status": (STATUS, 500, 2),
        "binding": (BINDING, 500, 2),
        "conflicts": (STATUS, 409, 6),
    },
    proxy=True,
)
def test_refused_write_is_tried_again(world: World, dra: Dra, case: tuple[str, int, int]) -> None:
    write, status, times = case
    dra.add_node(1)
    claim = dra.claim(name="first-claim")
    world.settle()
    rule = at(write, status, times=times)
    with world.failing(rule, f"answer {status} to {write}, {times} times") as fault:
        pod = dra.submit(claim, name="first")
        fault.await_hit(unless=pod.is_served)
        if not rule.hits:
            world.unsupported("The scheduler binds a pod without this write.")
        world.eventually(pod.is_served, extra=2**times if status == 409 else 0)
    expect_to_keep_its_devices(world, dra, pod)


@requirement("DRA-18")
def test_pod_whose_node_closes_during_a_refusal_binds_where_its_device_is(world: World, dra: Dra) -> None:
    pool, claim = dra.add_node(1), dra.claim()
    world.settle()
    with world.refusing(world.pod("first"), "bind") as fault:
        pod = dra.submit(claim, name="first")
        fault.await_hit()
        world.nodes.cordon(pool.node)
        dra.add_node(1)
        world.settle()
    world.eventually(pod.is_served)
    world.at_rest(pod.is_local)


@requirement("DRA-19", cases={"500": 500, "504": 504, "no-answer": 0}, proxy=True)
def test_allocation_lands_unseen(world: World, dra: Dra, case: int) -> None:
    """A scheduler may also read the claim back, clear it, and give the device to the other pod."""
    dra.add_node(1)
    claims = [dra.claim(name=f"{name}-claim") for name in ("first", "second")]
    # Or a scheduler that waits for its watch to show the finalizer could not get as far as a second allocation.
    world.stage.patch(claims[1], {"metadata": {"finalizers": [kinds.FINALIZER]}})
    world.settle()
    with contextlib.ExitStack() as lag, world.blocking_probes():

        def hold_the_watch(_: Request) -> None:
            lag.enter_context(world.proxy.delayed_watches(CLAIM.plural))

        rule = at(STATUS, case, lands=True)
        rule.first = hold_the_watch
        with world.failing(rule, "lose the reply to an allocation"):
            first = dra.submit(claims[0], name="first")
        world.given(first.has_allocation)
        world.wait_for_quiet()
        # While the first is tried in every cycle, it would otherwise take the device before the second has a turn.
        second = dra.submit(claims[1], name="second", priority=0 if world.holds(first.is_bound) else 90)
        with world.never(given_twice() | (first.is_bound & second.is_bound)):
            world.settle()
    world.given(dra.count_served([first, second], 1))
    (winner,), (loser,) = dra.split([first, second])
    dra.delete(winner)
    world.control(loser.is_served)


@requirement("DRA-20")
def test_pod_whose_second_claim_failed_does_not_keep_its_first(world: World, dra: Dra) -> None:
    dra.add_node(2)
    claims = [dra.claim(name=f"first-{n}") for n in "ab"]
    world.settle()
    with world.refusing(claims[1], "status") as fault:
        pod = dra.submit(*claims, name="first")
        fault.await_hit()
        rival = dra.submit(name="rival")
        world.happens(rival.is_served, deadline=world.patience)
    world.at_rest(pod.is_served | ~pod.has_allocation)
    dra.delete(rival)
    world.control(pod.is_served)


@requirement("DRA-20")
def test_claim_of_a_pod_that_never_bound_does_not_keep_its_device(world: World, dra: Dra) -> None:
    """The claim controller clears a claim that has an entry, so the node is closed, or a retry could add one."""
    pool, claim = dra.add_node(1), dra.claim(name="first-claim")
    world.settle()
    with world.refusing(world.pod("first"), "bind") as fault:
        pod = dra.submit(claim, name="first")
        fault.await_hit()
        world.nodes.cordon(pool.node)
        world.settle()
        world.happens(~pod.is_reserved, deadline=world.patience)
        dra.delete(pod, keep_claims=True)
    world.nodes.cordon(pool.node, False)
    world.eventually(dra.submit(name="second").is_served)
