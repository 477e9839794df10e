"""The shell around `plan`: it wakes on a change or when a grace runs out, reads, and writes.

The informers say whether there is anything to decide. If there is, it is planned again from a fresh read, so neither
a lagging watch nor a write whose reply was lost can make the controller give a unit away twice.
"""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NoReturn

from gpuconform_reference.claims import reading, volumes, writes, writing
from gpuconform_reference.claims.draft import Draft, Timers
from gpuconform_reference.claims.model import Graces
from gpuconform_reference.claims.names import Names
from gpuconform_reference.claims.plan import plan
from gpuconform_reference.fields import Obj
from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError, Client

# In the order of reading. Admission attaches a claim before its VMI exists, so VMIs are read after claims.
PLURALS = ("gpuclaims", "nodes", "gpuclasses", "virtualmachines", "virtualmachineinstances", "pods")
RETRY_PAUSE = 0.2
IDLE_RECHECK = 30.0
DEBOUNCE = 0.02
"""Changes come in bursts, the echoes of its own writes among them, and one pass serves a whole burst."""

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, client: Client, names: Names, graces: Graces) -> None:
        self._client, self._names, self._graces = client, names, graces
        self._changed = threading.Event()
        self._timers: Timers = {}
        self._informers = {
            each: Informer(client, writing.collection(names, each), self._changed)
            for each in (*PLURALS, *volumes.PLURALS)
        }

    def run(self) -> NoReturn:
        log.info("serving %s", self._names.api_version)
        while True:
            self._changed.clear()
            self._changed.wait(min(self._one_pass(), IDLE_RECHECK))
            time.sleep(DEBOUNCE)

    def _one_pass(self) -> float:
        """Returns how long the controller may sleep if nothing changes."""
        known = {plural: list(informer.objects().values()) for plural, informer in self._informers.items()}
        if not (known["gpuclaims"] or known["gpuclasses"] or known["virtualmachineinstances"]):
            return IDLE_RECHECK
        draft = self._plan(known)
        if not all(map(writes.is_harmless_if_stale, draft.writes)):
            try:
                known = self._read()
            except ApiError as error:
                log.warning("reading failed: %s", error)
                return RETRY_PAUSE
            draft = self._plan(known)
        if writing.Writer(self._client, self._names, known).apply(draft.writes):
            return RETRY_PAUSE
        return IDLE_RECHECK if draft.wake_at is None else draft.wake_at - time.time()

    def _plan(self, objects: Mapping[str, Sequence[Obj]]) -> Draft:
        draft = plan(reading.snapshot(self._names, objects), graces=self._graces, timers=self._timers, now=time.time())
        self._timers = draft.timers
        return draft

    def _read(self) -> dict[str, list[Obj]]:
        fresh = {plural: self._list(plural) for plural in PLURALS}
        has_volumes = any(any(volumes.claim_names(vmi)) for vmi in fresh["virtualmachineinstances"])
        return fresh | {plural: self._list(plural) if has_volumes else [] for plural in volumes.PLURALS}

    def _list(self, plural: str) -> list[Obj]:
        listed = self._client.find(writing.collection(self._names, plural))  # a cluster may have no KubeVirt
        return list(listed["items"] or ()) if listed else []
