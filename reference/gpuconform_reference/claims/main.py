"""The shell around `plan`: it wakes on a change or when a grace runs out, reads, and writes.

The caches say whether there is anything to do, and are good enough for upkeep. Anything else is planned again from a
fresh read, so neither a lagging watch nor a write whose reply was lost can make the controller give a unit away twice.
"""

import argparse
import logging
import math
import threading
import time
from collections.abc import Mapping, Sequence

from gpuconform_reference import kube
from gpuconform_reference.claims import reading, writing
from gpuconform_reference.claims.draft import Timers
from gpuconform_reference.claims.model import Graces, Json
from gpuconform_reference.claims.names import NAMES, Names
from gpuconform_reference.claims.plan import Plan, plan
from gpuconform_reference.claims.writes import SetClassStatus, SetFinalizer, Write

# In the order of reading. Admission attaches a claim before its VMI exists, so VMIs are read after claims.
PLURALS = ("gpuclaims", "nodes", "gpuclasses", "virtualmachines", "virtualmachineinstances", "pods")
OWN_WORK = ("gpuclaims", "gpuclasses", "virtualmachineinstances")
FIRST_RETRY = 0.05
LAST_RETRY = 1.0
IDLE_RECHECK = 30.0
GATHER = 0.02
"""Changes come in bursts, the echoes of its own writes among them, and one pass serves a whole burst."""

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, client: kube.Client, names: Names, graces: Graces) -> None:
        self._client, self._names, self._graces = client, names, graces
        self._changed = threading.Event()
        self._timers: Timers = {}
        self._retry = FIRST_RETRY
        self._caches = {
            plural: kube.Cache(client, writing.collection(names, plural), self._wake, optional=True)
            for plural in PLURALS
        }

    def _wake(self, _old: Json | None, _new: Json | None) -> None:
        self._changed.set()

    def run(self) -> None:
        self._watch(*(plural for plural in PLURALS if plural != "pods"))
        log.info("serving %s", self._names.api_version)
        while self._is_idle():  # a cluster that uses no claims does not pay for a copy of every pod
            self._changed.wait()
            self._changed.clear()
        self._watch("pods")
        while True:
            self._changed.clear()
            self._changed.wait(min(self._one_pass(), IDLE_RECHECK))
            time.sleep(GATHER)

    def _watch(self, *plurals: str) -> None:
        for cache in [self._caches[plural].start() for plural in plurals]:
            cache.synced.wait()

    def _is_idle(self) -> bool:
        return not any(self._caches[plural].values() for plural in OWN_WORK)

    def _one_pass(self) -> float:
        """Returns how long the controller may sleep if nothing changes."""
        if self._is_idle():
            return IDLE_RECHECK
        cached = {plural: cache.values() for plural, cache in self._caches.items()}
        decided = self._plan(cached)
        if decided.writes:
            known = cached
            if not all(map(_is_upkeep, decided.writes)):
                try:
                    known = {plural: self._list(plural) for plural in PLURALS}
                except kube.ApiError as error:
                    log.warning("reading failed: %s", error)
                    return self._back_off()
                decided = self._plan(known)
            if errors := writing.Writer(self._client, self._names, known).apply(decided.writes):
                return FIRST_RETRY if all(error.status == 409 for error in errors) else self._back_off()
        self._retry = FIRST_RETRY
        return IDLE_RECHECK if decided.wake_at is None else decided.wake_at - time.time()

    def _back_off(self) -> float:
        self._retry = min(self._retry * 1.5, LAST_RETRY)
        return self._retry

    def _plan(self, objects: Mapping[str, Sequence[Json]]) -> Plan:
        snapshot = reading.snapshot(self._names, objects)
        decided = plan(snapshot, graces=self._graces, timers=self._timers, now=time.time())
        self._timers = decided.timers
        return decided

    def _list(self, plural: str) -> list[Json]:
        listed = self._client.find(writing.collection(self._names, plural))  # a cluster may have no KubeVirt
        return list(listed["items"] or ()) if listed else []


def _is_upkeep(write: Write) -> bool:
    """Harmless if it rests on an old picture, since the next pass puts it right."""
    return isinstance(write, SetClassStatus) or (isinstance(write, SetFinalizer) and write.present)


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="gpuconform-reference claims",
        description="The reference claim controller.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--kubeconfig", help="else KUBECONFIG, else the pod's service account")
    parser.add_argument("--names", choices=NAMES, default="cozystack", help="the spelling of the API")
    for flag, default, meaning in (
        ("--lost-grace", Graces.lost, "a node may be down or short before it loses its claims"),
        ("--attach-grace", Graces.attach, "an attachment waits for its VMI to appear"),
        ("--rejection-period", Graces.rejection, "a claim avoids a node that refused its pod"),
    ):
        parser.add_argument(flag, type=seconds, default=default, metavar="SECONDS", help=f"how long {meaning}")
    options = parser.parse_args(argv)
    graces = Graces(lost=options.lost_grace, attach=options.attach_grace, rejection=options.rejection_period)
    Controller(kube.connect(options.kubeconfig), NAMES[options.names], graces).run()
    return 0
