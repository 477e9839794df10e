"""Defects of real schedulers that `sweep` or `explore` found and `run` does not. docs/peers.md has their causes."""

from gpuconform import requirement
from gpuconform.steps import ShareSteps


@requirement("SHARE-11", proxy=True)
def test_a_pod_keeps_its_card_when_the_reply_to_its_binding_is_lost(world, shares):
    """KAI 0.17.0 takes the bind for failed, and takes the group off the pod."""
    with ShareSteps(world) as do:
        do.node("n1", 16)
        do.fault("lose", at="bind pods")
        do.pods("p1", 3)
