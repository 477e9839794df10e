"""Claim controllers that differ from the reference and break no MUST."""

import queue
import threading
import time

from gpuconform_reference.claims import main
from gpuconform_reference.claims.shell import Controller
from gpuconform_reference.claims.writes import SetStatus
from gpuconform_reference.claims.writing import Writer
from gpuconform_reference.informer import Informer
from mutants import replaces
from mutants.claims import serves_the_youngest_claim_first, takes_the_emptiest_node

LAG = 0.6
"""Longer than a settle would take if its probes did not wait for the lagging kind."""
LAGGING, TRIES_AT_A_LOAN = {}, []


OTHER_POLICY = [takes_the_emptiest_node, serves_the_youngest_claim_first]


@replaces(main.run)
def speaks_the_later_names(original, options):
    options.names = "cozystack-next"
    original(options)


@replaces(main.run)
def has_a_long_lost_grace(original, options):
    options.lost_grace = 300
    original(options)


@replaces(Writer.apply)
def writes_late(original, self, planned):
    """So a settle, which waits for two probes in turn, takes at least twice `LAG`."""
    time.sleep(LAG)
    return original(self, planned)


@replaces(Controller._list)
def reads_the_nodes_long_before_the_classes(original, self, plural):
    """Once it has been refused borrowed room, one pass stands still after the nodes until a class is added."""
    listed = original(self, plural)
    if plural == "nodes" and len(TRIES_AT_A_LOAN) == 1 and "-loan-" in str(listed):
        classes, until = len(original(self, "gpuclasses")), time.monotonic() + 5
        while len(original(self, "gpuclasses")) == classes and time.monotonic() < until:
            time.sleep(0.05)
    return listed


@replaces(Writer._send)
def writes_a_claims_status_late(original, self, write):
    """With the one above, a pass that answers a new class still acts on nodes that have gone, and long after."""
    if isinstance(write, SetStatus) and "-loan-" in write.claim.node:
        TRIES_AT_A_LOAN.append(write)
        time.sleep(3 * LAG * (len(TRIES_AT_A_LOAN) == 2))
    original(self, write)


def store_late(store, informer, key, new, plural):
    """Every event of this kind reaches the informer's copy `LAG` late, and in order."""

    def deliver(events):
        for due, *event in iter(events.get, None):
            time.sleep(max(0, due - time.monotonic()))
            store(informer, *event)

    if not informer._path.endswith(f"/{plural}"):
        store(informer, key, new)
        return
    if plural not in LAGGING:
        LAGGING[plural] = queue.SimpleQueue()
        threading.Thread(target=deliver, args=(LAGGING[plural],), daemon=True).start()
    LAGGING[plural].put((time.monotonic() + LAG, key, new))


@replaces(Informer._store)
def sees_vms_late(original, self, key, new):
    store_late(original, self, key, new, "virtualmachines")


@replaces(Informer._store)
def sees_pods_late(original, self, key, new):
    store_late(original, self, key, new, "pods")


@replaces(Controller._list)
def acts_on_its_copy_of_the_late_kind(original, self, plural):
    return list(self._informers[plural].objects().values()) if plural in LAGGING else original(self, plural)
