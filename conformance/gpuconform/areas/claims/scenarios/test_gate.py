"""The gate: a launcher pod leaves it only for a node that holds everything its VMI names."""

from collections.abc import Callable

from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.objects import Template
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Condition
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of

ZONE = "gpuconform.io/zone"
WEST_OR_EAST = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [each]}]} for each in ("west", "east")]


@requirement("GATE-01")
def test_pod_stays_gated_until_its_set_is_written(world: World, claims: Claims) -> None:
    a, _ = claims.held("a")
    b, n2 = claims.held("b", room=2)
    vm = claims.vm(a, b)
    vmi = claims.attach(vm)
    with claims.failing(a):
        start = claims.launch(vmi)
        with world.never(start.is_released | start.is_half_released, settle=False):
            claims.take_turn()
    world.expect(~start.is_half_released)
    with world.never(start.is_half_released, settle=False):
        world.control(start.is_released & vm.is_on(n2))
    world.expect(start.is_released_on(n2))
    claims.control()


@requirement("GATE-02")
def test_set_of_two_classes_is_gathered_on_the_node_that_has_both(world: World, claims: Claims) -> None:
    other = claims.add_class("other")
    a, _ = claims.held("a")
    b, _ = claims.held("b", gpu_class=other)
    both = claims.node(1, claims.gpu, other)
    vm = claims.vm(a, b)
    world.at_rest(claims.start(vm).is_released_on(both) & vm.is_on(both))


@requirement("GATE-02", cases={"tainted": Claims.taint, "not-ready": Claims.interrupt})
def test_set_starts_away_from_a_troubled_node(
    world: World, claims: Claims, case: Callable[[Claims, Obj], Condition | None]
) -> None:
    a, n1 = claims.held("a")
    n2 = claims.node(1)
    vmi = claims.attach(claims.vm(a))
    world.settle()  # so that the one within the grace has less to prove, and is short
    grace = case(claims, n1)
    world.settle()
    has_left = claims.launch(vmi).is_released_on(n2) & a.is_on(n2)
    world.eventually(has_left)
    if grace is not None:
        claims.in_time(grace)  # after it, the claim has to leave anyway
    world.at_rest(has_left)


@requirement("GATE-02")
def test_set_is_gathered_within_the_pods_own_affinity(world: World, claims: Claims) -> None:
    a, _ = claims.held("a")
    claims.node(1)
    wanted = claims.node(2, labels={ZONE: "east"})
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": WEST_OR_EAST}}
    start = claims.start(claims.vm(a), patch={"spec": {"affinity": {"nodeAffinity": required}}})
    world.at_rest(start.is_released_on(wanted) & a.is_on(wanted))


@requirement("GATE-02")
def test_set_is_gathered_where_its_bound_volume_is(world: World, claims: Claims) -> None:
    disk = claims.volume("disk", WEST_OR_EAST)  # first, since no probe shows that a volume has been seen
    a, _ = claims.held("a")
    claims.node(1)
    wanted = claims.node(2, labels={ZONE: "east"})
    vm = claims.vm(a, volumes=[disk])
    world.settle()
    world.at_rest(claims.start(vm).is_released_on(wanted) & a.is_on(wanted))


@requirement("GATE-03")
def test_set_that_fits_nowhere_stays_gated_and_unmoved(world: World, claims: Claims) -> None:
    other = claims.add_class("other")
    a, n1 = claims.held("a")
    b, n2 = claims.held("b", gpu_class=other)
    vm = claims.vm(a, b)
    start = claims.start(vm)
    with world.never(start.is_released | ~a.is_on(n1) | ~b.is_on(n2)):
        world.eventually(vm.is_waiting())
    both = claims.node(1, claims.gpu, other)
    world.control(start.is_released_on(both) & vm.is_on(both))


@requirement("GATE-03")
def test_set_whose_only_problem_is_a_cordon_is_pinned_there(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    world.nodes.cordon(n1)
    world.settle()
    world.eventually(claims.start(claims.vm(a)).is_released_on(n1) & a.is_on(n1))


@requirement("GATE-04")
def test_stay_set_starts_on_its_cordoned_node(world: World, claims: Claims) -> None:
    stay = claims.add_class("stay", stay=True)
    n1 = claims.node(1, stay, claims.gpu)
    vm = claims.vm(*claims.hold(n1, "a-stay", gpu_class=stay), *claims.hold(n1, "b-move"))
    claims.node(1, stay, claims.gpu)
    vmi = claims.attach(vm)
    world.nodes.cordon(n1)
    world.settle()
    with world.never(~vm.is_on(n1)):
        world.eventually(claims.launch(vmi).is_released_on(n1))
    claims.control()


@requirement("GATE-04", cases={"member-elsewhere": False, "template-entry": True})
def test_stay_pin_keeps_an_incomplete_set_gated(world: World, claims: Claims, case: bool) -> None:
    stay = claims.add_class("stay", stay=True)
    a, n1 = claims.held("a-stay", gpu_class=stay)
    vm = claims.vm(a, Template(claims.gpu) if case else claims.held("b-move")[0])
    claims.node(1, stay, claims.gpu)
    world.nodes.cordon(n1)
    world.settle()
    start = claims.start(vm)
    with world.never(start.is_released | ~a.is_on(n1)):
        world.eventually(vm.is_waiting("Cordoned"))
    world.nodes.cordon(n1, False)
    world.control(start.is_released & vm.is_on_one_node)


@requirement("GATE-05")
def test_template_claim_lives_and_ends_with_its_vmi(world: World, claims: Claims) -> None:
    a, _ = claims.held("a")
    claims.node(2)
    n3 = claims.node(3)
    world.settle()
    vm = claims.vm(a, Template(claims.gpu, count=2))
    made = vm.claims[1]
    start = claims.start(vm)
    with world.never(start.has_more_claims_made_than(1) | ~a.exists):
        world.eventually(start.is_released_on(n3) & vm.is_on(n3) & made.is_made_for(start))
        claims.kubevirt.run(start, name_of(n3))
        world.expect(made.is_on(n3))
        claims.kubevirt.end(start, "Succeeded")
        world.eventually(~made.exists)
    claims.control()


@requirement("GATE-05")
def test_users_claim_with_a_templates_name_is_not_taken(world: World, claims: Claims) -> None:
    n1 = claims.node(3)
    users, a = claims.hold(n1, claims.template_name("vm", 0), "a")
    start = claims.start(claims.vm(Template(claims.gpu), a, name="vm"))
    with world.never(start.is_released | ~users.is_on(n1) | users.has_attachment):
        world.eventually(a.is_waiting("NameTaken"))
    claims.delete(users)
    world.control(start.is_released_on(n1))


@requirement("GATE-10")
def test_release_leaves_another_gate_on_the_pod(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    gate = "gpuconform.io/users-own"
    start = claims.start(claims.vm(a), patch={"spec": {"schedulingGates": [{"name": gate}]}})
    with world.never(~start.has_gate(gate)):
        world.eventually(start.is_released_on(n1))
    claims.control()
