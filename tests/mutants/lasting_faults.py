"""Device plugins that do not get over a write which keeps failing."""

import contextlib
import time

from gpuconform_reference.fields import annotations
from gpuconform_reference.kube import ApiError
from gpuconform_reference.plugin.hami import Hami
from gpuconform_reference.plugin.node import Node
from mutants import HAMI, PFNET, mutant, replaces

UNWRITTEN, TRIED = set(), set()


@replaces(Node._record)
def notes_a_failed_write(original, self, handshake):
    try:
        original(self, handshake)
    except ApiError:
        UNWRITTEN.add(handshake.uid)
        raise


@mutant("HAND-30", neighbour="HAND-20", target=HAMI, also=[notes_a_failed_write])
@replaces(Node._release_spent_lock)
def unlocks_only_after_a_write_to_the_pod(original, self, node, key, handshakes):
    original(self, node, key, [each for each in handshakes if each.uid not in UNWRITTEN])


@mutant("HAND-30", neighbour="HAND-27")
@mutant("HAND-35", neighbour="HAND-27", target=PFNET, cases=("one_pod",))
@replaces(Node._record)
def tries_a_write_until_it_lands(original, self, handshake):
    while True:
        with contextlib.suppress(ApiError):
            return original(self, handshake)
        time.sleep(0.2)


@mutant("HAND-35", neighbour="HAND-27", target=HAMI, cases=("inventory",))
@replaces(Hami.publish)
def remembers_its_inventory_before_it_is_written(original, self, client, node, failed):
    if (self, failed) not in TRIED:
        TRIED.add((self, failed))
        try:
            original(self, client, node, failed)
        except ApiError as error:
            if error.status == 409:  # only a conflict makes it start over
                TRIED.clear()
            raise


@mutant("HAND-35", neighbour="HAND-20", target=HAMI, cases=("lock",))
@replaces(Node._release_spent_lock)
def leaves_a_lock_that_it_once_failed_to_release(original, self, node, key, handshakes):
    lock = annotations(node).get(key)
    try:
        if lock not in TRIED:
            original(self, node, key, handshakes)
    except ApiError as error:
        if error.status != 409:
            TRIED.add(lock)
        raise
