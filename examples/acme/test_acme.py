"""Promises that Acme makes beyond the kit's requirements."""

from gpuconform import condition, requirement, seen


@requirement("ACME-01", summary="A gang waits while its only room is on a cordoned node.", area="gang")
def test_cordoned_node_is_not_used(world, gangs):
    [node] = gangs.add_room([2])
    world.nodes.cordon(node)
    world.settle()  # the scheduler has now seen the cordon
    gang = gangs.declare(2)
    with world.never(gang.has_admitted_member):
        gang.add(2)
    world.nodes.cordon(node, False)
    gangs.control(gang)  # it was waiting, not dead


@condition("the members are on one node")
def together(view, uids):
    pods = [view.latest(uid) for uid in uids]
    nodes = {pod["spec"].get("nodeName", "no node") for pod in pods}
    return seen(len(nodes) == 1 and "no node" not in nodes, f"the members are on {' and '.join(sorted(nodes))}", *pods)


@requirement("ACME-02", summary="A gang that fits one node is not spread.", level="SHOULD", area="gang")
def test_gang_is_packed(world, gangs):
    gangs.add_room([1, 3, 1])
    world.settle()
    gang = gangs.submit(size=3)
    world.given(gang.has_bound(3))
    world.expect(together([pod["metadata"]["uid"] for pod in gang.members]))
