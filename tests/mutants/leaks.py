"""Parts that several broken schedulers share: room that stays charged although no pod has it."""

from gpuconform_reference import resources
from gpuconform_reference.scheduler.cluster import Cluster
from mutants import replaces

LEAKED = {}
"""By the UID of the pod that had it: a node, and what stays charged there."""


def leak(assignment):
    LEAKED[assignment.pod.uid] = assignment.node, assignment.charge


def leak_cards(assignment):
    cards = {name: amount for name, amount in assignment.charge.items() if name not in assignment.pod.requests}
    LEAKED[assignment.pod.uid] = assignment.node, cards


def charge(cluster, node, amounts):
    if info := cluster.ledger.nodes.get(node):
        resources.add(info.now, amounts)
        resources.add(info.later, amounts)


@replaces(Cluster.__init__)
def keeps_leaks(original, self, snapshot, memory, settings):
    original(self, snapshot, memory, settings)
    for node, amounts in list(LEAKED.values()):  # a watch's thread may add to it
        charge(self, node, amounts)
