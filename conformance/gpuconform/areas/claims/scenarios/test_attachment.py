"""Attachment: a claim follows the life of the VMI that uses it."""

import contextlib

from gpuconform.areas.claims.fixture import Claims
from gpuconform.areas.claims.table import ClaimsTiming
from gpuconform.engine.scenario import requirement
from gpuconform.engine.world import World
from gpuconform_fixtures.objects import name_of


@requirement("ATT-01", cases={"succeeded": "Succeeded", "removed": ""})
def test_claim_is_attached_while_its_vmi_lives(world: World, claims: Claims, case: str) -> None:
    a, n1 = claims.held("a")
    claims.node(1)
    vmi = claims.kubevirt.create_vmi(claims.vm(a))
    world.eventually(a.is_in_phase("Attached") & a.is_on(n1))
    start = claims.launch(vmi)
    world.given(start.is_released_on(n1))
    claims.kubevirt.run(start, name_of(n1))
    world.expect(a.is_in_phase("Attached"))
    if case:
        claims.kubevirt.end(start, case)
    else:
        claims.kubevirt.remove(start)
    world.at_rest(a.is_in_phase("Bound") & a.is_on(n1) & ~a.has_attachment)


@requirement("ATT-02")
def test_claim_of_a_running_vmi_keeps_its_node_and_its_vmi(world: World, claims: Claims) -> None:
    a, n1 = claims.held("a")
    n2 = claims.node(1)
    vm = claims.vm(a)
    second = claims.vm(a)
    has_admission = claims.has_admission(vm)
    start = claims.running(vm, n1)
    world.settle()
    with world.never(~a.records(n1) | ~a.is_attached_to(vm)):
        rival = claims.start_unless_denied(second)
        if has_admission:
            world.expect(second.vmi_is_denied)
        with world.never(rival.is_released) if rival else contextlib.nullcontext():
            world.settle()
            world.nodes.cordon(n1)
            claims.kubevirt.begin_shutdown(start)
            world.settle()
            claims.take_down(n1)
    if rival:
        claims.kubevirt.remove(rival)
    claims.kubevirt.end(start, "Failed")
    world.control(a.is_on(n2))


@requirement("ATT-03", cases={"node-returns": True, "vmi-fails": False})
def test_attached_claim_on_a_down_node_is_lost_and_recovers(world: World, claims: Claims, case: bool) -> None:
    a, n1 = claims.held("a")
    n2 = claims.node(1)
    vm = claims.vm(a)
    start = claims.running(vm, n1)
    world.settle()
    claims.take_down(n1)
    world.eventually(a.is_lost & a.is_attached_to(vm))
    if case:
        world.nodes.set_ready(n1, True)
        world.at_rest(a.is_in_phase("Attached") & a.is_on(n1))
    else:
        claims.kubevirt.end(start, "Failed")
        world.at_rest(a.is_in_phase("Bound") & a.is_on(n2))


@requirement("ATT-04", outlasts=lambda target: target.timing.of(ClaimsTiming).attachment_grace)
def test_attachment_without_a_vmi_is_cleared_after_the_grace(world: World, claims: Claims) -> None:
    extra = claims.allow_for(claims.timing.attachment_grace, "the attachment grace")
    a, n1 = claims.held("a")
    vm = claims.vm(a)
    world.settle()  # so that the one within the grace has less to prove, and is short
    grace = world.within(claims.timing.attachment_grace, "the attachment grace")
    claims.kubevirt.attach(vm)
    with world.never(~a.has_attachment & grace):
        world.settle()
        world.at_rest(~a.has_attachment & a.is_in_phase("Bound") & a.is_on(n1), extra=extra)
    claims.control()
