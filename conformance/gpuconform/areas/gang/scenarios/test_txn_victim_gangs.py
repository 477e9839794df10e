"""Whether a pod may be evicted depends on the rest of its gang, which can change on another node."""

from gpuconform import requirement
from gpuconform.areas.common.pods import is_evicted
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, HIGHER, LOW
from gpuconform.engine.world import World
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import name_of, node_of, uid_of


def victim_and_protector(world: World, gangs: Gangs, name: str, nodes: list[Obj]) -> tuple[Obj, Obj]:
    """A gang of two, one on each node. Only the victim's priority is low, and only its node takes new pods."""
    world.settle()
    gang = gangs.declare(2, name=name)
    [victim], [protector] = (
        gang.add(patch={"spec": {"priorityClassName": world.priority_class(n)}}) for n in (LOW, HIGHER)
    )
    if not world.happens(gang.has_bound(2)):
        world.unsupported("The target does not admit a gang whose members differ in priority.")
    gangs.running(gang)
    with world.frozen():
        protectors_node = node_of(world.state.latest(uid_of(protector)) or protector)
    world.nodes.cordon(next(node for node in nodes if name_of(node) == protectors_node))
    world.settle()
    return victim, protector


@requirement("TXN-03")
def test_gang_evicts_a_victim_whose_protector_has_failed(world: World, gangs: Gangs) -> None:
    """The victim's gang has to go whole or not at all, and its other member outranks the preemptor until it fails.

    Sparing what is left of a gang is allowed. So the protector first fails before the preemptor comes, to learn whether
    the target evicts then. If it does, it also has to when the preemptor came first.
    """
    if not gangs.claims("victim-gang-integrity"):
        world.unsupported("The target does not claim the feature victim-gang-integrity, so no member protects another.")
    for priority in (LOW, HIGH, HIGHER):
        world.priority_class(priority)

    nodes = gangs.add_room([1, 1])
    victim, protector = victim_and_protector(world, gangs, "first", nodes)
    world.kubelet.finish(protector, "Failed")
    world.settle()
    if not world.happens(gangs.singles(1, name="late", priority=HIGH).has_bound(1) & is_evicted(victim)):
        world.unsupported("The target does not evict what is left of a gang.")
    for node in nodes:
        world.nodes.cordon(node)

    victim, protector = victim_and_protector(world, gangs, "second", gangs.add_room([1, 1]))
    preemptor = gangs.singles(1, name="early", priority=HIGH)
    gangs.let_it_try()
    if world.holds(is_evicted(victim)):
        world.unsupported("On this target, a member of higher priority does not protect its gang.")
    world.kubelet.finish(protector, "Failed")
    gangs.eventually(is_evicted(victim) & preemptor.has_bound(1))
