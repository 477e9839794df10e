"""Leader election on a Lease.

A replica starts its watches only once it leads, so it sees every bind of the leader before it. A leader that could not
renew in time holds back every write, retries included. If the Lease then turns out to be another's, the program starts
over as a follower. The official client's leader election does not stop writes.
"""

import logging
import math
import os
import socket
import sys
import threading
import time
import uuid
from datetime import UTC, datetime

from gpuconform_reference.fields import Obj
from gpuconform_reference.kube import ApiError, Client

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, seconds: float) -> None:
        self._client, self._name, self._seconds = client, name, seconds
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._identity = f"{socket.gethostname()}_{os.getpid()}_{uuid.uuid4().hex[:8]}"
        self._safe_until = 0.0
        self._seen = ("", 0.0)

    def acquire(self) -> None:
        """Block until this replica leads, then keep renewing in the background."""
        while not self._safe_until:
            self._acquire_or_renew()
            time.sleep(0 if self._safe_until else self._seconds / 10)
        log.info("leading as %s", self._identity)
        threading.Thread(target=self._keep_renewing, name="lease", daemon=True).start()

    def wait_until_safe(self) -> None:
        while time.monotonic() >= self._safe_until:
            time.sleep(0.02)

    def _keep_renewing(self) -> None:
        while True:
            time.sleep(self._seconds / 5)
            self._acquire_or_renew()

    def _acquire_or_renew(self) -> None:
        started, path = time.monotonic(), f"{self._collection}/{self._name}"
        try:
            lease = self._client.find(path)
            holder = lease["spec"].get("holderIdentity") if lease else None
            if self._safe_until and holder != self._identity:
                log.warning("no longer the leader; starting over")
                os.execv(sys.executable, sys.orig_argv)
            if lease is None:
                self._client.request("POST", self._collection, {"metadata": {"name": self._name}, "spec": self._spec()})
            elif not holder or holder == self._identity or self._has_lapsed(lease):
                self._client.request("PUT", path, lease | {"spec": self._spec()})
            else:
                return
        except ApiError as error:
            log.warning("lease %s: %s", self._name, error)
        else:
            self._safe_until = started + self._seconds * 2 / 3  # the last third lets writes in flight land

    def _has_lapsed(self, lease: Obj) -> bool:
        """Judged by how long the Lease has been seen unchanged, since two machines' clocks need not agree."""
        version = lease["metadata"]["resourceVersion"]
        if version != self._seen[0]:
            self._seen = version, time.monotonic()
        return bool(time.monotonic() - self._seen[1] > lease["spec"].get("leaseDurationSeconds", self._seconds))

    def _spec(self) -> Obj:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {"holderIdentity": self._identity, "leaseDurationSeconds": math.ceil(self._seconds), "renewTime": now}
