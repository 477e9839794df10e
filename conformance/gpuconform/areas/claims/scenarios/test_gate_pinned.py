"""After the gate: what becomes of a pod that is pinned to a node and not yet scheduled."""

from collections.abc import Callable

from gpuconform.areas.claims.fixture import IDLE_RECHECK, Claims
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform.judge.conditions import all_of, any_of
from gpuconform_clusters.kinds import Obj


@requirement("GATE-06")
def test_failed_release_is_retried_on_the_same_node(world: World, claims: Claims) -> None:
    a, _ = claims.held("a")
    b, _ = claims.held("b")
    claims.node(2)
    claims.node(2)
    vm = claims.vm(a, b)
    vmi = claims.attach(vm)
    world.settle()
    with claims.failing_releases():
        start = claims.launch(vmi)
        world.given(vm.is_on_one_node)
        chosen = claims.node_of(a)
        disturbed = ~vm.is_on(chosen) | start.vmi_is_deleted | start.pod_is_deleted
        with world.never(disturbed, settle=False):
            claims.take_turn()
    with world.never(disturbed):
        world.eventually(start.is_released_on(chosen))
    claims.control()


@requirement("GATE-07")
def test_cordon_ends_a_pinned_vmi_only_if_it_will_restart_elsewhere(world: World, claims: Claims) -> None:
    n1 = claims.node(4)
    strategies = ("Always", "Once", "Manual", "RerunOnFailure")
    held = claims.hold(n1, *(strategy.lower() for strategy in strategies))
    vms = [claims.vm(claim, name=claim.name, run_strategy=each) for claim, each in zip(held, strategies, strict=True)]
    always, once, manual, rerun = (claims.pinned(vm, n1).vmi_is_deleted for vm in vms)
    with world.never(any_of(always, once, manual, rerun)):
        world.nodes.cordon(n1)
    with world.never(manual | rerun):
        claims.node(4)
        world.eventually(always & once)
    claims.take_down(n1)
    world.eventually(all_of(manual, rerun))


@requirement("GATE-07")
def test_gated_vmi_is_kept_when_its_node_goes(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    b, _ = claims.held("b")
    vm = claims.vm(a, b, run_strategy="Always")
    start = claims.start(vm)
    world.settle()
    with world.never(start.vmi_is_deleted):
        world.nodes.delete(n1)
    n3 = claims.node(2)
    world.control(start.is_released_on(n3) & vm.is_on(n3))


@requirement("GATE-08")
def test_node_that_refuses_the_pod_is_avoided_for_a_while(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    vm = claims.vm(a)
    start = claims.pinned(vm, n1)
    period = world.within(claims.timing.node_rejection - 1, "the rejection")  # `until` is cut to whole seconds
    claims.kubevirt.refuse(start)
    world.eventually(a.rejects(n1))
    world.eventually(start.pod_is_deleted)
    claims.kubevirt.remove(start)
    world.given(~a.has_attachment)
    again = claims.start(vm)
    with world.never((~a.rejects(n1) | again.is_released) & period):
        world.settle()
    n2 = claims.node(1)
    world.control(again.is_released_on(n2) & a.is_on(n2))
    claims.backdate_rejections(a)
    world.eventually(~a.rejects(n1), extra=IDLE_RECHECK)


@requirement(
    "GATE-08",
    cases={
        "allocatable": lambda claims, node: claims.resize(node, 2),
        "taints": Claims.taint,
        "ready": Claims.interrupt,
    },
)
def test_change_to_the_node_ends_its_rejection(
    world: World, claims: Claims, case: Callable[[Claims, Obj], object]
) -> None:
    a, n1 = claims.held("a")
    start = claims.pinned(claims.vm(a), n1)
    period = world.within(claims.timing.node_rejection - 1, "the rejection")
    claims.kubevirt.refuse(start)
    world.given(a.rejects(n1))
    world.given(start.pod_is_deleted)
    case(claims, n1)
    world.eventually(~a.rejects(n1))
    claims.in_time(period)  # or it may only have run out
