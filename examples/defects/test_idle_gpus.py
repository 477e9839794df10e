"""GPUs that YuniKorn 1.8.0 leaves idle, which `explore` found and `run` does not. docs/peers.md has the causes."""

from gpuconform import requirement
from gpuconform.steps import GangSteps


@requirement("GANG-03")
def test_a_free_gpu_is_given_out_after_another_node_has_lost_one_in_use(world, gangs):
    with GangSteps(world) as do:
        do.node("n1", 2)
        do.node("n2", 1)
        do.pods("holder", gpus=2, on="n1")
        do.check()
        do.resize("n1", 1)
        do.pods("p")


@requirement("GANG-09")
def test_a_gang_that_fits_no_node_keeps_no_pod_off_them(world, gangs):
    with GangSteps(world) as do:
        for node in ("n1", "n2"):
            do.node(node, 3)
            do.pods(f"on{node}", gpus=2, on=node)
        do.check()
        do.gang("g", 2, gpus=2)
        world.sleep(5)  # YuniKorn reserves a node for a pod that has waited 2 s
        do.pods("p", 2)
