"""Defects of real schedulers that `sweep` or `explore` found and `run` does not. docs/peers.md has their causes."""

from gpuconform import requirement
from gpuconform.steps import DraSteps, GangSteps, PluginSteps, ShareSteps


@requirement("SHARE-11", proxy=True)
def test_a_pod_keeps_its_card_when_the_reply_to_its_binding_is_lost(world, shares):
    """KAI 0.17.0 takes the bind for failed, and takes the group off the pod."""
    with ShareSteps(world) as do:
        do.node("n1", 16)
        do.fault("lose", at="bind pods")
        do.pods("p1", 3)


@requirement("SHARE-01", proxy=True)
def test_a_pod_that_fills_over_half_a_card_is_bound_after_one_refused_binding(world, shares):
    """Volcano 1.15.1 charges the card for the pod's own earlier decision, and then finds no room for it."""
    with ShareSteps(world) as do:
        do.node("n1", 11, 11)
        do.fault("refuse", at="bind pods")
        do.pods("p", 7, count=2)


@requirement("DRA-18", proxy=True)
def test_a_pod_with_two_claims_is_bound_after_one_refused_write(world, dra):
    """Volcano 1.15.1 takes the second claim for one that is being allocated, until it is restarted."""
    with DraSteps(world) as do:
        do.node("n1", 2)
        do.claim("a")
        do.claim("b")
        do.fault("refuse", at="update resourceclaims")
        do.pod("p", "a", "b")


@requirement("HAND-27", proxy=True)
def test_a_pod_gets_its_card_after_one_refused_write(world, plugin):
    """HAMi 2.10.0 refuses the call, and the kubelet fails the pod."""
    with PluginSteps(world) as do:
        do.node("n1")
        do.fault("refuse", at="update pods")
        do.pod("a", 4, card=1)


@requirement("GANG-07", proxy=True)
def test_a_gpu_goes_to_one_pod_when_the_reply_to_its_bind_request_is_lost(world, gangs):
    """KAI 0.17.0 takes the GPU for free again, and gives it to the next pod of the same cycle."""
    with GangSteps(world) as do:
        do.pods("p", 2)
        do.fault("lose", at="create bindrequests")
        do.node("n1", 1)


@requirement("SHARE-02", proxy=True)
def test_a_pod_is_bound_with_its_card_after_a_lost_reply_and_a_late_watch(world, shares):
    """KAI 0.17.0 takes the group off the pod, and its second try believes the cached pod, which still has it."""
    with ShareSteps(world) as do:
        do.node("n1", 16)
        do.fault("lose-lag", at="update pods", nth=2)
        do.pods("p1", 3)
