"""Names: one that is used again, or in another namespace, stands for another object."""

from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.objects import Template
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform_fixtures.objects import name_of


@requirement("SET-14")
def test_vms_of_one_name_make_sets_of_their_own_claims(world: World, claims: Claims) -> None:
    """Each namespace has claims a, b and c, and a VM that names two of them, one of which is Lost."""
    other = world.stage.add_namespace("other")
    n1 = claims.node(6)
    (a,), (other_c,) = claims.hold(n1, "a", count=3), claims.hold(n1, "c", count=3, namespace=other)
    world.nodes.delete(n1)
    world.given(a.is_lost & other_c.is_lost)
    b, c = claims.hold(n2 := claims.node(2), "b", "c")
    other_a, other_b = claims.hold(n3 := claims.node(2), "a", "b", namespace=other)
    with world.never(~c.is_on(n2) | ~other_b.is_on(n3)):
        vm, other_vm = claims.vm(a, b, name="vm"), claims.vm(other_a, other_c, name="vm")
        world.eventually(vm.is_lost & other_vm.is_lost)
    n4 = claims.node(8)
    world.control(vm.is_on(n4) & other_vm.is_on(n4))


@requirement("SET-14")
def test_vmis_of_one_name_use_their_own_claims(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    (other_a,) = claims.hold(n2 := claims.node(1), "a", namespace=world.stage.add_namespace("other"))
    start = claims.running(claims.vm(a, name="vm"), n1)
    with world.never(~a.is_in_phase("Attached") | ~a.is_on(n1)):
        other_start = claims.start(claims.vm(other_a, name="vm"))
        world.eventually(other_start.is_released_on(n2) & other_a.is_in_phase("Attached"))
        claims.kubevirt.run(other_start, name_of(n2))
        claims.kubevirt.end(other_start, "Succeeded")
        world.eventually(other_a.is_in_phase("Bound") & ~other_a.has_attachment)
    claims.kubevirt.end(start, "Succeeded")
    world.control(~a.has_attachment)


@requirement("SET-15", cases={"edited": False, "replaced": True})
def test_set_is_what_its_vm_names_now(world: World, claims: Claims, case: bool) -> None:
    (a,) = claims.lost("a", count=2)
    (dropped, _), (added, _) = claims.held("dropped"), claims.held("added")
    vm = claims.vm(a, dropped)
    world.given(dropped.is_lost)
    if case:
        world.stage.delete(vm.obj)
        vm = claims.vm(a, added, name=vm.name)
    else:
        vm = claims.edit(vm, a, added)
    world.settle()
    world.eventually(dropped.is_held & vm.is_lost)


@requirement("DEL-03")
def test_claim_under_a_used_name_has_its_own_count(world: World, claims: Claims) -> None:
    first, n1 = claims.held("a", room=3)
    claims.delete(first)
    world.eventually(~first.exists)
    world.eventually(claims.order("a", 3, fits=True).is_on(n1))
    extra = claims.order("one-too-many")
    with world.never(extra.is_held):
        world.settle()
    claims.resize(n1, 4)
    claims.insist(extra)
    world.control(extra.is_on(n1))


@requirement("DEL-03")
def test_class_under_a_used_name_has_its_own_resource(world: World, claims: Claims) -> None:
    a, _ = claims.held("a")
    claims.delete(a)
    world.stage.delete(claims.gpu.obj)
    world.eventually(~a.exists & claims.gpu.is_gone)
    successor = claims.add_class("gpu", resource="gpuconform.io/successor")
    n2 = claims.node(2, successor)
    world.settle()
    world.eventually(claims.order("b", gpu_class=successor, fits=True).is_on(n2))


@requirement("GATE-09")
def test_next_vmi_of_a_vm_gets_a_template_claim_of_its_own(world: World, claims: Claims) -> None:
    """The first claim's deletion is refused for a while, so that the second VMI is sure to meet it."""
    n1 = claims.node(2)
    world.settle()
    vm = claims.vm(Template(claims.gpu))
    (made,) = vm.claims
    first = claims.running(vm, n1)
    vm = claims.edit(vm, Template(claims.gpu, count=2))
    with world.refusing(claims.read(made), "delete") as fault:
        claims.kubevirt.remove(first)
        fault.await_hit()
        if second := claims.start_unless_denied(vm):
            with world.never(second.is_released, settle=False):
                claims.take_turn()
    if not second:  # admission may turn it away for as long as the first claim is there
        world.eventually(~made.exists)
        world.settle()
        second = claims.start(vm)
    world.eventually(second.is_released_on(n1) & made.is_made_for(second) & made.is_on(n1))
