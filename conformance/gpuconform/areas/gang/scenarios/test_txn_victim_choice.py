"""Which victims are taken, and that a preemptor which can have some gets them."""

from gpuconform import requirement
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.quotas import MAIN_QUEUE
from gpuconform.areas.gang.scenarios.test_txn_preemption import HIGH, HIGHER, LOW, nodes_full_of_victims
from gpuconform.engine.world import World


@requirement("TXN-27")
def test_victim_that_can_be_spared_is_the_one_of_higher_priority(world: World, gangs: Gangs) -> None:
    """One GPU is idle. The large victim has to go, and then either of the small ones is enough."""
    gangs.add_room([5])
    world.priority_class(HIGHER)
    lowest, middle, large = (
        gangs.singles(1, name=name, priority=priority, gpus=gpus)
        for name, priority, gpus in (("lowest", -LOW, 1), ("middle", LOW, 1), ("large", HIGH, 2))
    )
    gangs.running(lowest, middle, large)
    with world.never(middle.has_evicted_member):
        world.given(gangs.singles(1, name="preemptor", priority=HIGHER, gpus=4).has_bound(1), extra=gangs.bearable_hold)
    gangs.control_with_a_new_pod()


@requirement("TXN-28")
def test_pod_preempts_behind_a_gang_that_cannot(world: World, gangs: Gangs) -> None:
    world.need_no_strict_queue()
    world.priority_class(HIGHER)
    victims = nodes_full_of_victims(gangs, [2])
    gangs.submit(size=3, name="too-large", priority=HIGHER, short_timeout=True)
    gangs.let_it_try()
    if world.holds(victims.has_evicted_member):
        world.unsupported(
            "The target evicts for a gang that cannot fit, which TXN-04 judges. No attempt is called off."
        )
    gangs.eventually(gangs.singles(1, name="preemptor", priority=HIGH).has_bound(1))


@requirement("TXN-29", cases={"preemption": False, "reclaim": True})
def test_gang_takes_what_a_gang_above_its_minimum_can_spare(world: World, gangs: Gangs, case: bool) -> None:
    gangs.need("reclaim" if case else "preemption")
    gangs.add_room([3, 3])
    queue = gangs.add_queue("other") if case else MAIN_QUEUE
    world.priority_class(HIGH)
    world.settle()
    elastic = gangs.submit(size=6, quorum=3, name="elastic", priority=LOW, queue=queue)
    world.given(elastic.is_admitted, extra=gangs.bearable_hold)
    if not world.happens(elastic.has_bound(6)):
        world.unsupported("The target binds no member beyond a gang's minimum.")
    gangs.running(elastic)
    gangs.eventually(gangs.submit(size=2, priority=HIGH).has_bound(2))


@requirement("TXN-28")
def test_pod_preempts_behind_work_of_another_queue_that_cannot(world: World, gangs: Gangs) -> None:
    """Each queue has its share, and only this one has a victim."""
    gangs.need("reclaim")
    world.need_no_strict_queue()
    gangs.add_room([4])
    other = gangs.add_queue("other")
    victim = gangs.singles(2, name="low-priority", priority=LOW)
    gangs.running(victim, gangs.singles(2, name="settled", priority=HIGHER, queue=other))
    gangs.singles(1, name="stuck", priority=HIGHER, queue=other)
    gangs.let_it_try()
    if world.holds(victim.has_evicted_member):
        world.unsupported("The target preempts across queues, so the other queue's work does not wait.")
    gangs.singles(1, name="preemptor", priority=HIGH)
    gangs.eventually(victim.has_evicted_member)


LACKS = {"cpu": ("cpu", "14", "4"), "memory": ("memory", "14Gi", "4Gi"), "pods": ("pods", "3", "")}
"""A resource, how much of it a node has, and how much each pod asks for. Three pods fit."""


@requirement("TXN-30", cases=LACKS)
def test_pod_preempts_for_what_it_lacks_though_gpus_are_free(
    world: World, gangs: Gangs, case: tuple[str, str, str]
) -> None:
    gangs.need_admission_by_binding()
    resource, room, each = case
    limits = {world.gpu_resource: "1"} | ({resource: each} if each else {})
    gangs.add_node({resource: room})
    world.priority_class(HIGH)
    victims = gangs.singles(3, name="low-priority", priority=LOW, limits=limits)
    gangs.running(victims)
    preemptor = gangs.singles(1, name="preemptor", priority=HIGH, limits=limits)
    gangs.eventually(victims.has_evicted_member & preemptor.has_bound(1))
