"""Claim controllers that are wrong in a general way, and that go on serving probes for as long as they can."""

import threading
from dataclasses import replace

from gpuconform_reference.claims import reading, writes
from gpuconform_reference.claims.draft import Draft
from gpuconform_reference.claims.writing import Writer
from gpuconform_reference.kube import ApiError
from mutants import replaces

ABANDONED = set()


def is_probe(obj):
    return obj.name.startswith("claim-probe-")


@replaces(Writer.apply)
def hangs_once_a_claim_waits_or_is_lost(original, self, planned):
    """It finishes the pass, so that all looks right. The mark of a move that is under way is no wait."""
    errors = original(self, planned)
    written = {write.claim.uid: write.claim for write in planned if isinstance(write, writes.SetStatus)}
    if any((claim.lost or claim.waiting) and not is_probe(claim) for claim in written.values()):
        threading.Event().wait()
    return errors


@replaces(Writer._send)
def never_writes_again_what_was_refused(original, self, write):
    """A write that another one overtook was not refused. To count those would leave the outcome to chance."""
    if isinstance(write, writes.CreateClaim):
        original(self, write)
    elif (subject := write[0]).uid not in ABANDONED:
        version = self._version(subject)
        try:
            original(self, write)
        except ApiError:
            now = self._client.find(self._path(subject))
            if now and version.items() <= now["metadata"].items():
                ABANDONED.add(subject.uid)
            raise


@replaces(Draft.update)
def never_takes_a_claim_off_its_node(original, self, claim, **changes):
    before = self.claims[claim.key]
    after = replace(before, **changes)
    if is_probe(claim) or not before.held or (after.held and after.node == before.node):
        original(self, claim, **changes)


@replaces(reading.snapshot)
def reads_no_vms(original, names, objects):
    snapshot = original(names, objects)
    return replace(snapshot, vms=tuple(filter(is_probe, snapshot.vms)))


HANGS = [hangs_once_a_claim_waits_or_is_lost]
GIVES_UP = [never_writes_again_what_was_refused]
NEVER_MOVES = [never_takes_a_claim_off_its_node]
KNOWS_NO_SETS = [reads_no_vms]
